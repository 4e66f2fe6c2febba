host_sources += files(
  'scan.c',
  'value.c',
)
