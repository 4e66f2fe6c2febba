host_sources += files(
  'core.c',
  'server.c',
  'watchdog.c',
)
