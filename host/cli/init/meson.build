host_sources += files(
  'dotenv.c',
  'install.c',
  'repository.c',
  'scaffold.c',
  'starter.c',
  'suggest_settings.c',
)
