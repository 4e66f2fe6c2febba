host_sources += files(
  'columns.c',
  'mask.c',
  'quote.c',
  'terminal.c',
)
