host_sources += files(
  'earlier_jobs.c',
  'events.c',
  'journal.c',
  'layer.c',
  'names.c',
  'options.c',
  'redact.c',
)
