runtime_sources += files(
  'ahead.c',
  'edit.c',
  'encoding.c',
  'guard.c',
  'helper.c',
  system == 'linux' ? 'inode_linux.c' : 'inode_freebsd.c',
  'list.c',
  'match.c',
  'name.c',
  'read.c',
  'replace.c',
  'root.c',
  'spot.c',
  'swap.c',
  'write.c',
)

runtime_sources += custom_target(
  input: 'decompositions.py',
  output: 'decompositions.h',
  command: [find_program('python3'), '@INPUT@'],
  capture: true,
)
