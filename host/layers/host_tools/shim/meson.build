host_sources += files(
  'files.c',
  'gh_requests.c',
  'git.c',
  'shim.c',
)
