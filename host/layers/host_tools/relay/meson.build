host_sources += files(
  'call.c',
  'caller.c',
  'feed.c',
  'launch.c',
  'layer.c',
  'plan.c',
  'relay.c',
  'request.c',
)
