# What the network connectors share. A connector names `net` among its dependencies.
net_needs = [
  sdk,
  jansson,
  threads,
  libuv,
  dependency('openssl', version: '>=3.0', include_type: 'system'),
  http_parser,
]
net_includes = include_directories('..')

net = declare_dependency(
  link_with: static_library(
    'net',
    files(
      'listener.c',
      'loop.c',
      'secret.c',
      'settings.c',
      'stream.c',
      'tls.c',
    ),
    dependencies: net_needs,
    include_directories: net_includes,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  dependencies: net_needs,
  include_directories: net_includes,
)
