history_dependencies = [
  host,
  dependency('sqlite3', version: '>=3.35', include_type: 'system'),
  dependency('libzstd', include_type: 'system'),
  dependency('nettle', include_type: 'system'),
]

history_library = static_library(
  'history',
  files(
    'checkpoint.c',
    'content.c',
    'coverage.c',
    'files.c',
    'git.c',
    'pending.c',
    'public_files.c',
    'retention.c',
    'running.c',
    'scan.c',
    'steps.c',
    'store.c',
    system + '_confine.c',
    system + '_watch.c',
  ),
  dependencies: history_dependencies,
)

history_actions = declare_dependency(
  sources: files(
    'access.c',
    'autorun.c',
    'client_actions.c',
    'client_diff.c',
    'patch.c',
    'plan.c',
    'removed_lines.c',
    'restore.c',
    'selection.c',
    'show_diff.c',
    'show_history.c',
    'summary.c',
    'undo.c',
    'upkeep.c',
    'user_undo.c',
  ),
  link_with: history_library,
  dependencies: [
    history_dependencies,
    dependency('libgit2', version: '>=1.1', include_type: 'system'),
  ],
)

# The recorder runs as long as its server, so it does not load libgit2 and all that that needs.
helper_parts += {
  'sonbal-recorder': {
    'sources': files('recorder.c'),
    'dependencies': [declare_dependency(link_with: history_library), history_dependencies],
  },
  'sonbal-history': {
    'sources': files('main.c'),
    'dependencies': [history_actions],
  },
}
