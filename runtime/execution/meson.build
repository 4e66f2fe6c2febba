runtime_sources += files(
  'capture.c',
  'execution.c',
  'pool.c',
  'sweep.c',
)
