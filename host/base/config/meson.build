host_sources += files(
  'document.c',
  'folder_search.c',
  'folders.c',
  'job_limits.c',
  'known_folders.c',
  'notify.c',
  'options.c',
  'rewrite.c',
  'secret_paths.c',
  'server_folder.c',
  'settings.c',
  'zone.c',
)
