runtime_sources += files(
  'wire.c',
)
