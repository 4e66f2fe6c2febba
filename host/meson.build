host_sources = []
subdir('approvals')
subdir('check')
subdir('commands')
subdir('config')
subdir('connectors')
subdir('doctor')
subdir('events')
subdir('gh')
subdir('grants')
subdir('guards')
subdir('json')
subdir('mcp')
subdir('project')
subdir('relay')
subdir('sandbox')
subdir('server')
subdir('service')
subdir('shim')
subdir('tools')
subdir('work')
subdir('wrap')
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
