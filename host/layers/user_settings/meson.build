host_sources += files(
  'carried.c',
  'entries.c',
  'git_settings.c',
  'layer.c',
  'logins.c',
  'maven.c',
  'outer_repository.c',
  'outer_workspace.c',
  'private_files.c',
  'registries.c',
  'shell.c',
  'stand_in.c',
)
