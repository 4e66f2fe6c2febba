host_sources += files(
  'approval.c',
  'approval_store.c',
)
