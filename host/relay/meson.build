host_sources += files(
  'call.c',
  'caller.c',
  'feed.c',
  'frame.c',
  'handover.c',
  'launch.c',
  'layer.c',
  'plan.c',
  'relay.c',
  'request.c',
  'socket.c',
  'station.c',
)
