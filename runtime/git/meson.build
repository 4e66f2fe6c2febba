runtime_sources += files('config.c')
