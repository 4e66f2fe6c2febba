host_sources += files(
  'callback.c',
  'client.c',
  'connector.c',
  'credential.c',
  'dispatch.c',
  'handles.c',
  'host_api.c',
  'library.c',
  'misuse.c',
  'state.c',
  'watch.c',
)
