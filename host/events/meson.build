host_sources += files(
  'events.c',
  'journal.c',
  'layer.c',
  'quote.c',
  'redact.c',
)
