host_sources += files(
  'driver.c',
  'lifecycle_check.c',
  'loan.c',
  'process_snapshot.c',
  'symbols.c',
)
