host_sources += files(
  'client.c',
  'connector.c',
  'credential.c',
  'handles.c',
  'library.c',
  'services.c',
  'traffic.c',
  'watch.c',
)
