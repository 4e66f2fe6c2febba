host_sources += files(
  'call.c',
  'caller.c',
  'decision.c',
  'feed.c',
  'launch.c',
  'layer.c',
  'push.c',
  'relay.c',
  'request.c',
)
