layers = []
foreach place : range(1, 100)
  layers += layer_names.get(place.to_string(), [])
endforeach
assert(layers.length() == layer_names.keys().length(), 'tiers.txt: a place is not from 1 to 99')

core_sources = []
upper_sources = [
  configure_file(
    input: 'layers.c.in',
    output: 'layers.c',
    configuration: {'NAMES': ', '.join(layers), 'ADDRESSES': '&' + ', &'.join(layers)},
  ),
]
foreach folder : tiers
  if folder.startswith('host/')
    host_sources = []
    subdir(folder.substring(5))
    if folder.split('/')[1] in ['base', 'core']
      core_sources += host_sources
    else
      upper_sources += host_sources
    endif
  endif
endforeach

host_dependencies = [runtime, sdk, jansson, dependency('dl')]
if system == 'freebsd'
  # For backtrace, which glibc has itself.
  host_dependencies += cc.find_library('execinfo')
endif
host_arguments = [
  '-DSONBAL_VERSION="@0@"'.format(meson.project_version()),
  '-DCONNECTOR_FOLDER="@0@"'.format(connector_dir),
  '-DHELPER_FOLDER="@0@"'.format(helper_dir),
]

# Base and core are a library of their own, so that a test can link them without the rest.
core_library = static_library('core', core_sources, c_args: host_arguments, dependencies: host_dependencies)
upper_library = static_library('host', upper_sources, c_args: host_arguments, dependencies: host_dependencies)
host = declare_dependency(
  link_with: [upper_library, core_library],
  compile_args: host_arguments,
  dependencies: host_dependencies,
)

sonbal = executable('sonbal', 'main.c', dependencies: host, install: true)

# This makes the build tree a prefix, in which host/sonbal finds its connectors.
run_command(
  'sh',
  '-c',
  'mkdir -p "${1%/*}" && ln -sfn ../../plugins "$1"',
  'sh',
  meson.project_build_root() / connector_dir,
  check: true,
)
