host_sources += files(
  'key.c',
  'service.c',
  'supervisor.c',
  'trust.c',
)
