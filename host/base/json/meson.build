host_sources += files(
  'value.c',
)
