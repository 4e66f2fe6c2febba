host_sources += files(
  'budget.c',
  'ending.c',
  'foreground.c',
  'job.c',
  'layers.c',
  'result.c',
  'rotation.c',
  'work.c',
  'workspace.c',
)
