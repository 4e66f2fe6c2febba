host_sources += files(
  'conversation.c',
  'diagnostics.c',
  'front.c',
  'lines.c',
  'message.c',
  'server.c',
)
