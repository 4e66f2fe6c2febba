runtime_sources += files(
  'capture.c',
  'cgroup.c',
  'execution.c',
  'input_pipe.c',
  'input_source.c',
  'parking.c',
  'pool.c',
  'pump.c',
  'sweep.c',
)
