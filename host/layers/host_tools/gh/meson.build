host_sources += files(
  'authorship.c',
  'destination.c',
  'git.c',
  'helper.c',
  'remotes.c',
)
