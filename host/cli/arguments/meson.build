host_sources += files(
  'command.c',
  'connector_flags.c',
  'help.c',
  'project.c',
)
