sdk = declare_dependency(include_directories: 'include')

# What the host and the shipped connectors both link. It is not installed.
sdk_internal = declare_dependency(
  link_with: static_library(
    'internal',
    'internal/input_first.c',
    dependencies: libuv,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: '.',
)

example_connector = files('examples/unix.c')
example_dir = 'share/sonbal/examples'

install_headers('include/sonbal/connector.h', subdir: 'sonbal')
install_data(example_connector, install_dir: example_dir)
import('pkgconfig').generate(
  name: 'sonbal-connector',
  description: 'The header for writing Sonbal connectors',
  install_dir: 'share/pkgconfig',
  variables: {'connectordir': '${prefix}' / connector_dir, 'exampledir': '${prefix}' / example_dir},
)
