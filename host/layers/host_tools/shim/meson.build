host_sources += files(
  'errands.c',
  'files.c',
  'git.c',
  'shim.c',
)
