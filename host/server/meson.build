host_sources += files(
  'core.c',
  'notify.c',
  'server.c',
  'watchdog.c',
)
