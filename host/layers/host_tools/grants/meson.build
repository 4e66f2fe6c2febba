host_sources += files(
  'grant.c',
  'mentions.c',
  'patterns.c',
  'program.c',
  'project.c',
  'reach.c',
  'report.c',
  'shim_folder.c',
  'store.c',
  'variables.c',
)
