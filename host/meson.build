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

# The object files that plain `sonbal` enters. One that is missing here costs only some memory, which
# `./dev bench release` shows.
plain_objects = '''
  base_[a-mo-z]* system_* task_* supervise_* keeper_* execution_* egress_refusals egress_upstream
  files_inode_* files_operation files_read files_replace files_root sandbox_places
  *net_* main core_* cli_arguments_* cli_commands_* cli_service_service
  layers_*_layer layers_events_* layers_control_listener layers_control_requests
  layers_approvals_approval layers_notifier_* layers_project_executable
  layers_host_tools_gh_authorship layers_host_tools_shim_shim
  layers_sandbox_access_question layers_sandbox_answers layers_sandbox_command_asker
  layers_sandbox_merge layers_sandbox_mount_rules layers_sandbox_policy* layers_sandbox_r*
  layers_sandbox_sandboxed_work
'''.split()
link_script = []
link_arguments = []
if system == 'linux' and cc.get_linker_id() == 'ld.bfd'
  files_of = '*/' + '.c.o@0@ */'.join(plain_objects) + '.c.o@0@'
  link_script = configure_file(
    input: 'plain.ld.in',
    output: 'plain.ld',
    configuration: {
      'TEXT': files_of.format('(.text .text.*)'),
      'CONSTANTS': files_of.format('(.rodata .rodata.*)'),
    },
  )
  link_arguments = ['-T', meson.current_build_dir() / 'plain.ld']
endif

sonbal = executable(
  'sonbal',
  'main.c',
  dependencies: host,
  link_args: link_arguments,
  link_depends: link_script,
  install: true,
)

# This makes the build tree a prefix, in which host/sonbal finds its connectors.
run_command(
  'sh',
  '-c',
  'mkdir -p "${1%/*}" && ln -sfn ../../plugins "$1"',
  'sh',
  meson.project_build_root() / connector_dir,
  check: true,
)
