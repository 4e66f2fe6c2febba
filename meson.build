project(
  'sonbal',
  'c',
  version: '0.1.0',
  license: '0BSD',
  meson_version: '>=1.0.0',
  default_options: [
    'c_std=c11',
    'warning_level=2',
    'buildtype=debugoptimized',
    'b_pie=true',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
system = host_machine.system()
if system not in ['linux', 'freebsd']
  error('Sonbal runs on Linux and FreeBSD, not on ' + system)
endif

add_project_arguments(
  '-Wconversion',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wold-style-definition',
  '-Wpointer-arith',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
  '-fstack-protector-strong',
  system == 'linux' ? ['-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64'] : [],
  language: 'c',
)
if get_option('fuzzing')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')
# Packed relocations take less memory in each process. glibc defines DT_RELR once it can load them.
if system == 'linux' and cc.has_header_symbol('elf.h', 'DT_RELR')
  add_project_link_arguments(
    cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'),
    language: 'c',
  )
endif

jansson = dependency('jansson', version: '>=2.14', include_type: 'system')
libuv = dependency('libuv', version: '>=1.43', include_type: 'system')
http_parser = cc.find_library('http_parser', has_headers: 'http_parser.h')
threads = dependency('threads')

# The executable finds its connectors at ../lib/sonbal/connectors, whatever libdir is.
connector_dir = 'lib/sonbal/connectors'
helper_dir = 'lib/sonbal/helpers'

top = include_directories('.', 'sdk/support')

# The folders of runtime/ and host/, lowest first, and each layer's name by its place.
tiers = []
layer_names = {}
foreach line : import('fs').read('tiers.txt').split('\n')
  if line.strip() != '' and not line.startswith('#')
    tiers += line.split()[0]
    foreach word : line.split()
      if word.contains(':')
        assert(word.split(':')[0] not in layer_names, 'tiers.txt: the place of ' + word + ' is taken')
        layer_names += {word.split(':')[0]: word.split(':')[1]}
      endif
    endforeach
  endif
endforeach

subdir('sdk')
subdir('sdk/support')
subdir('runtime')
subdir('plugins')
subdir('host')
subdir('helpers')
subdir('packaging')

if get_option('tests')
  subdir('tests')
endif
