runtime_sources += files(
  'sandbox_spec.c',
  'wire.c',
)
