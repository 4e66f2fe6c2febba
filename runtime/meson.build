runtime_sources = files(
  'base/buffer.c',
  'base/io.c',
  'base/log.c',
  'base/memory.c',
  'base/offload.c',
  'base/path.c',
  'base/removal.c',
  'base/secret.c',
  'base/shared.c',
  'base/shortage.c',
  'base/signals.c',
  'base/text.c',
  'base/walk.c',
  'egress/address.c',
  'egress/common.c',
  'egress/connection.c',
  'egress/dial.c',
  'egress/endpoint.c',
  'egress/forward.c',
  'egress/head.c',
  'egress/lookup.c',
  'egress/network.c',
  'egress/proxy.c',
  'egress/refusals.c',
  'egress/relay.c',
  'egress/rules.c',
  'egress/visit.c',
  'execution/capture.c',
  'execution/execution.c',
  'execution/pool.c',
  'execution/sweep.c',
  'files/edit.c',
  'files/guard.c',
  'files/helper.c',
  'files/list.c',
  'files/match.c',
  'files/read.c',
  'files/replace.c',
  'files/root.c',
  'files/spot.c',
  'files/write.c',
  'keeper/keeper.c',
  'keeper/payload.c',
  'keeper/supervise.c',
  'keeper/tree.c',
  'keeper/wire.c',
  'sandbox/confinement.c',
  'sandbox/homes.c',
  'sandbox/places.c',
  'sandbox/space.c',
  'system/census.c',
  'system/spawn.c',
)
runtime_dependencies = [libuv, threads, http_parser]

if system == 'linux'
  runtime_sources += files('system/linux.c', 'system/linux_splice.c', 'system/linux_tree.c')
  runtime_sources += files(
    'sandbox/bubblewrap.c',
    'sandbox/delegate.c',
    'sandbox/failure.c',
    'sandbox/filter.c',
    'sandbox/git.c',
    'sandbox/graft.c',
    'sandbox/landlock.c',
    'sandbox/layout.c',
    'sandbox/notes.c',
    'sandbox/plan.c',
    'sandbox/points.c',
    'sandbox/resolve.c',
    'sandbox/scratch.c',
    'sandbox/socket.c',
    'sandbox/watch.c',
  )
  runtime_dependencies += dependency('libseccomp', version: '>=2.5', include_type: 'system')
else
  runtime_sources += files('sandbox/unsupported.c', 'system/freebsd.c')
  runtime_dependencies += cc.find_library('rt')
endif

runtime_libraries = [
  static_library(
    'runtime',
    runtime_sources,
    include_directories: top,
    dependencies: runtime_dependencies,
  ),
]

if system == 'linux'
  inside = executable(
    'inside',
    'sandbox/inside.c',
    include_directories: top,
    link_with: runtime_libraries,
    link_args: '-Wl,--strip-debug',
  )
  # This is written again whenever that program changes, and so image.c is compiled again.
  image_path = custom_target(
    input: inside,
    output: 'image_path.h',
    command: ['sh', '-c', 'echo "$0" >"$1"', '#define IMAGE_PATH "@INPUT@"', '@OUTPUT@'],
  )
  runtime_libraries += static_library('image', 'sandbox/image.c', image_path, include_directories: top)
endif

runtime = declare_dependency(
  link_with: runtime_libraries,
  include_directories: top,
  dependencies: runtime_dependencies,
)
