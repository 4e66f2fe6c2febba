host_sources += files(
  'columns.c',
  'mask.c',
  'pattern.c',
  'quote.c',
  'terminal.c',
  'timestamp.c',
)
