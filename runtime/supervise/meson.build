runtime_sources += files(
  'main_process.c',
  'supervise.c',
  'tree.c',
)
