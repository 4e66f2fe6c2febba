host_sources += files(
  'ask_offer.c',
  'client_settings.c',
  'install.c',
  'repository.c',
  'rules_preset.c',
  'scaffold.c',
  'setup.c',
  'starter.c',
  'suggest_settings.c',
  'transcript.c',
  'upstream_proxy.c',
)
