runtime_sources += files(
  'pid_set.c',
  'spawn.c',
)
