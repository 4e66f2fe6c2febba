runtime_sources += files(
  'config.c',
  'folder.c',
  'index.c',
  'pointer.c',
  'record.c',
  'settings.c',
  'writers.c',
)
