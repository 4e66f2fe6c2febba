host_sources += files(
  'diagnosis.c',
  'installation.c',
  'toolchains.c',
  'workspace.c',
)
