runtime_sources += files(
  'confinement.c',
  'wire.c',
)
