host_sources += files(
  'call.c',
  'caller.c',
  'frame.c',
  'launch.c',
  'layer.c',
  'plan.c',
  'relay.c',
  'request.c',
  'socket.c',
  'station.c',
)
