host_sources += files(
  'diagnosis.c',
  'host_tools.c',
  'installation.c',
  'limits.c',
  'sandbox.c',
  'toolchains.c',
  'workspace.c',
)
