host_sources += files(
  'frame.c',
  'handover.c',
  'socket.c',
)
