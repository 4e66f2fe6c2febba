host_sources += files(
  'document.c',
  'folders.c',
  'settings.c',
  'zone.c',
)
