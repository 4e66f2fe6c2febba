host_sources += files(
  'bridge.c',
  'conversation.c',
  'diagnostics.c',
  'lines.c',
  'message.c',
  'server.c',
)
