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
  'names.c',
  'network.c',
  'proxy.c',
  'proxy_client.c',
  'refusals.c',
  'rules.c',
  'stream_copy.c',
  'tunnel.c',
  'unused_names.c',
  'upstream.c',
)
if system == 'linux'
  runtime_sources += files(
    'handshake.c',
    'name_server.c',
    'routes.c',
    'survey.c',
    'transparent.c',
    'transparent_client.c',
  )
else
  runtime_sources += files('unsupported.c')
endif
