host_sources += files(
  'files.c',
  'gh_requests.c',
  'git.c',
  'git_sign.c',
  'shim.c',
)
