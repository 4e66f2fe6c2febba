host_sources += files(
  'approval.c',
  'desk.c',
)
