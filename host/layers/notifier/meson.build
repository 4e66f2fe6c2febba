host_sources += files('notifier.c')
