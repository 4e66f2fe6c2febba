runtime_sources += files(
  'homes.c',
  'namespaces.c',
  'places.c',
  'sandbox_spec.c',
)
if system == 'linux'
  runtime_sources += files(
    'breach.c',
    'bubblewrap.c',
    'claims.c',
    'committed.c',
    'covers.c',
    'denials.c',
    'etc_secrets.c',
    'excess.c',
    'failure.c',
    'filter.c',
    'git.c',
    'git_excludes.c',
    'hiding.c',
    'init.c',
    'init_table.c',
    'landlock.c',
    'launch.c',
    'launcher.c',
    'launcher_loop.c',
    'layout.c',
    'mount_tree.c',
    'name_files.c',
    'path_cache.c',
    'plan.c',
    'preparation.c',
    'resolve.c',
    'scratch.c',
    'secrets.c',
    'socket.c',
    'strays.c',
    'write_trap.c',
    'written.c',
  )
else
  runtime_sources += files('unsupported.c')
endif
