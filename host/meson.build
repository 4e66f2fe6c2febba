host_sources = files('layers.c')
subdir('base/config')
subdir('base/json')
subdir('base/text')
subdir('cli/arguments')
subdir('cli/check')
subdir('cli/commands')
subdir('cli/doctor')
subdir('cli/init')
subdir('cli/service')
subdir('cli/wrap')
subdir('core/connectors')
subdir('core/mcp')
subdir('core/server')
subdir('core/tools')
subdir('core/work')
subdir('layers/approvals')
subdir('layers/events')
subdir('layers/host_tools/gh')
subdir('layers/host_tools/grants')
subdir('layers/host_tools/guards')
subdir('layers/host_tools/protocol')
subdir('layers/host_tools/relay')
subdir('layers/host_tools/shim')
subdir('layers/project')
subdir('layers/project/tools')
subdir('layers/sandbox')
host_dependencies = [runtime, sdk, jansson, dependency('dl')]
if system == 'linux'
  # For base64, which FreeBSD has in libc.
  host_dependencies += cc.find_library('resolv')
endif
host_arguments = [
  '-DSONBAL_VERSION="@0@"'.format(meson.project_version()),
  '-DCONNECTOR_FOLDER="@0@"'.format(connector_dir),
]

host = declare_dependency(
  link_with: static_library(
    'host',
    host_sources,
    c_args: host_arguments,
    dependencies: host_dependencies,
  ),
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
