host_sources += files(
  'key.c',
  'overview.c',
  'service.c',
  'supervisor.c',
  'trust.c',
)
