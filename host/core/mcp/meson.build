host_sources += files(
  'answer.c',
  'elicitation.c',
  'envelope.c',
  'exchange.c',
  'instructions.c',
  'methods.c',
  'progress.c',
  'request.c',
  'revision.c',
  'session.c',
  'suspension.c',
)
