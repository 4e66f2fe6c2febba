host_sources += files(
  'document.c',
  'folder_search.c',
  'folders.c',
  'known_folders.c',
  'settings.c',
  'zone.c',
)
