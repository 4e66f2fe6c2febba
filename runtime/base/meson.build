runtime_sources += files(
  'abort_guard.c',
  'buffer.c',
  'io.c',
  'locked_file.c',
  'log.c',
  'memory.c',
  'name.c',
  'offload.c',
  'path.c',
  'removal.c',
  'secret.c',
  'signals.c',
  'text.c',
  'url.c',
  'walk.c',
)

runtime_sources += custom_target(
  input: 'decompositions.py',
  output: 'decompositions.h',
  command: [find_program('python3'), '@INPUT@'],
  capture: true,
)
