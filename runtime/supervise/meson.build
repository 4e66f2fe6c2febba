runtime_sources += files(
  'main_process.c',
  'meter.c',
  'supervise.c',
  'tmpfs_share.c',
  'tree.c',
)
