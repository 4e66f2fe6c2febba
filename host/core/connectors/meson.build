host_sources += files(
  'client.c',
  'connector.c',
  'credential.c',
  'dispatch.c',
  'handles.c',
  'host_api.c',
  'library.c',
  'misuse.c',
  'watch.c',
)
