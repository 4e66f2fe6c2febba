host_sources += files(
  'approval.c',
  'approval_store.c',
  'client_question.c',
  'question.c',
)
