runtime_sources += files(
  'task.c', 'wire.c',
)
