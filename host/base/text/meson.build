host_sources += files(
  'columns.c',
  'glob.c',
  'image.c',
  'mask.c',
  'pattern.c',
  'quote.c',
  'screen.c',
  'terminal.c',
  'timestamp.c',
)
