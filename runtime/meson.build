runtime_sources = []
foreach folder : tiers
  if folder.startswith('runtime/')
    subdir(folder.substring(8))
  endif
endforeach
runtime_dependencies = [libuv, threads, http_parser]

if system == 'linux'
  runtime_sources += files('system/linux_abstract.c', 'system/linux_changes.c')
  runtime_sources += files('system/linux.c', 'system/linux_splice.c', 'system/linux_tree.c')
  runtime_dependencies += dependency('libseccomp', version: '>=2.5', include_type: 'system')
  runtime_dependencies += cc.find_library('resolv') # For base64, which FreeBSD has in libc.
else
  runtime_sources += files('system/freebsd.c')
  runtime_sources += files('system/freebsd_abstract.c', 'system/freebsd_changes.c')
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

runtime = declare_dependency(
  link_with: runtime_libraries,
  include_directories: top,
  dependencies: runtime_dependencies,
)
