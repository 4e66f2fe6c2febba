host_sources += files(
  'block_writer.c',
  'blocks.c',
  'job_input.c',
  'kept_output.c',
  'snapshot.c',
  'snapshot_feed.c',
  'text_watch.c',
)
