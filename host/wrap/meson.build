host_sources += files(
  'conversation.c',
  'front.c',
  'lines.c',
  'message.c',
  'server.c',
)
