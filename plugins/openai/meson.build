# It must be built with OpenSSL. Only this connector links it.
libcurl = dependency('libcurl', version: '>=7.85', include_type: 'system')

connector_parts += {
  'openai': {
    'sources': files(
      'batch.c',
      'commands.c',
      'config.c',
      'diagnose.c',
      'error_text.c',
      'json_parts.c',
      'libcurl.c',
      'link.c',
      'lookup.c',
      'openai.c',
      'outbox.c',
      'poller.c',
      'post.c',
      'retry.c',
      'transfer.c',
      'trust.c',
      'url.c',
    ),
    'dependencies': [net, libcurl],
  },
}
