host_sources += files(
  'footprint.c',
  'symbols.c',
  'trial.c',
)
