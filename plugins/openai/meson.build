connector_parts += {
  'openai': {
    'sources': files(
      'batch.c',
      'commands.c',
      'config.c',
      'diagnose.c',
      'dial.c',
      'error_text.c',
      'json_parts.c',
      'link.c',
      'lookup.c',
      'openai.c',
      'outbox.c',
      'poller.c',
      'post.c',
      'retry.c',
      'url.c',
    ),
    'dependencies': [net],
  },
}
