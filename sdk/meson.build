sdk = declare_dependency(include_directories: 'include')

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
