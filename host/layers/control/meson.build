host_sources += files(
  'jobs.c',
  'listener.c',
  'query.c',
  'requests.c',
)
