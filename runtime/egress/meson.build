runtime_sources += support_sources
runtime_sources += files(
  'address.c',
  'common.c',
  'connection.c',
  'dial.c',
  'endpoint.c',
  'forward.c',
  'head.c',
  'lookup.c',
  'network.c',
  'proxy.c',
  'proxy_client.c',
  'refusals.c',
  'rules.c',
  'stream_copy.c',
)
