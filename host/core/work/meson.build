host_sources += files(
  'budget.c',
  'ending.c',
  'foreground.c',
  'job.c',
  'layer.c',
  'limits.c',
  'result.c',
  'rotation.c',
  'turn.c',
  'work.c',
  'workspace.c',
)
