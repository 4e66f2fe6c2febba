helper_parts += {
  'sonbal-console': {
    'sources': files(
      'commands.c',
      'event_feed.c',
      'listeners.c',
      'main.c',
      'requests.c',
      'responses.c',
      'web.c',
    ),
    'dependencies': [
      host,
      threads,
      dependency('libwebsockets', version: '>=4.1', include_type: 'system'),
    ],
  },
}

install_subdir(
  'page',
  install_dir: helper_dir / 'console-page',
  strip_directory: true,
  exclude_files: 'types.d.ts',
)
run_command(
  'ln',
  '-sfn',
  meson.current_source_dir() / 'page',
  meson.current_build_dir() / '..' / 'console-page',
  check: true,
)
