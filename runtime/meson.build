runtime_sources = []
foreach folder : tiers
  if folder.startswith('runtime/')
    subdir(folder.substring(8))
  endif
endforeach
runtime_dependencies = [libuv, threads, http_parser]

if system == 'linux'
  runtime_sources += files('system/linux_abstract.c', 'system/linux_birth.c', 'system/linux_changes.c')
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
  runtime_sources += files('system/freebsd_abstract.c', 'system/freebsd_birth.c', 'system/freebsd_changes.c')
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
