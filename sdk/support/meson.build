# Sources that both the shipped connectors and the runtime compile. They are not installed, and they
# are no part of the connector ABI.
support_includes = include_directories('.')
support_sources = files(
  'net/address.c',
  'net/buffer.c',
  'net/framing.c',
  'net/http.c',
  'net/input_first.c',
  'net/key_file.c',
  'net/scan.c',
  'net/thread.c',
)

sdk = declare_dependency(
  dependencies: sdk,
  include_directories: support_includes,
  link_with: static_library(
    'support',
    support_sources,
    dependencies: [http_parser, libuv],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
)
