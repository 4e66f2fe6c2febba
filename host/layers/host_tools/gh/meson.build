host_sources += files(
  'authorship.c',
  'destination.c',
  'git.c',
  'git_config.c',
  'helper.c',
  'remotes.c',
)
