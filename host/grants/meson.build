host_sources += files(
  'doctor.c',
  'grant.c',
  'mentions.c',
  'options.c',
  'patterns.c',
  'program.c',
  'project.c',
  'reach.c',
  'report.c',
  'store.c',
  'variables.c',
)
