host_sources += files(
  'edit_file.c',
  'list_directory.c',
  'project_tools.c',
  'run_command.c',
  'write_file.c',
)
