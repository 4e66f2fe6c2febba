host_sources += files(
  'credentials.c',
  'gh_address.c',
  'gh_alias.c',
  'gh_api.c',
  'gh_judge.c',
  'gh_parse.c',
  'gh_table.c',
  'gh_target.c',
  'guard.c',
)
