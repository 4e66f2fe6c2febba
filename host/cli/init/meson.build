host_sources += files(
  'dotenv.c',
  'install.c',
  'offer.c',
  'repository.c',
  'scaffold.c',
  'starter.c',
)
