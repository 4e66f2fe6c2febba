host_sources += files(
  'doctor.c',
  'grant.c',
  'options.c',
  'program.c',
  'project.c',
  'report.c',
  'store.c',
)
