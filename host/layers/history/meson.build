host_sources += files(
  'helper.c',
  'history_tools.c',
  'layer.c',
  'project.c',
  'project_encoding.c',
  'recorder.c',
)
