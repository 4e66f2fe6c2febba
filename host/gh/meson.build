host_sources += files(
  'git.c',
  'helper.c',
)
