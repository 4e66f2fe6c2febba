host_sources += files(
  'events.c',
  'journal.c',
  'layer.c',
  'names.c',
  'options.c',
  'redact.c',
)
