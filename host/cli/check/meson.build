host_sources += files(
  'lifecycle_check.c',
  'process_snapshot.c',
  'symbols.c',
)
