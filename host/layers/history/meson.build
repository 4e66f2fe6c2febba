host_sources += files(
  'git_check.c',
  'helper.c',
  'history_tools.c',
  'layer.c',
  'project.c',
  'project_encoding.c',
  'recorder.c',
)
