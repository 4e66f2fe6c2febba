runtime_sources += files(
  'keeper.c',
  'payload.c',
  'supervise.c',
  'tree.c',
  'wire.c',
)
