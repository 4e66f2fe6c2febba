runtime_sources += files(
  'payload.c',
  'supervise.c',
  'tree.c',
)
