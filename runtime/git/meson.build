runtime_sources += files('config.c', 'folder.c', 'record.c', 'settings.c', 'writers.c')
