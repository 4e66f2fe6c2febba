runtime_sources += files(
  'edit.c',
  'guard.c',
  'helper.c',
  'list.c',
  'match.c',
  'read.c',
  'replace.c',
  'root.c',
  'spot.c',
  'write.c',
)
