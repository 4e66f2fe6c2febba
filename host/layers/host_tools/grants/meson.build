host_sources += files(
  'grant.c',
  'mentions.c',
  'patterns.c',
  'program.c',
  'project.c',
  'reach.c',
  'report.c',
  'station.c',
  'store.c',
  'variables.c',
)
