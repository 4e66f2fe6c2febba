runtime_sources += files(
  'pid_set.c',
  'spawn.c',
  'stamps.c',
)
