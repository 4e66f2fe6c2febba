host_sources += files(
  'edit_file.c',
  'list_directory.c',
  'run_command.c',
  'write_file.c',
)
