runtime_sources += files(
  'keeper.c',
)
