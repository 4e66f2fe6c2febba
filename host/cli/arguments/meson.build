host_sources += files(
  'choice.c',
  'command.c',
  'help.c',
  'project.c',
)
