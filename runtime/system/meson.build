runtime_sources += files(
  'census.c',
  'spawn.c',
)
