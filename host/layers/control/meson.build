host_sources += files(
  'listener.c',
  'query.c',
  'requests.c',
)
