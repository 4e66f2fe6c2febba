sdk = declare_dependency(include_directories: 'include')

example_connectors = {'unix': files('examples/unix.c'), 'tcp': files('examples/tcp.c')}
example_dir = 'share/sonbal/examples'

install_headers('include/sonbal/connector.h', subdir: 'sonbal')
install_data(example_connectors['unix'], example_connectors['tcp'], install_dir: example_dir)
install_man('sonbal-connector.3')
import('pkgconfig').generate(
  name: 'sonbal-connector',
  description: 'The header for writing Sonbal connectors',
  install_dir: 'share/pkgconfig',
  variables: {'connectordir': '${prefix}' / connector_dir, 'exampledir': '${prefix}' / example_dir},
)
