host_sources += files(
  'envelope.c',
  'exchange.c',
  'methods.c',
  'progress.c',
  'request.c',
  'revision.c',
  'session.c',
)
