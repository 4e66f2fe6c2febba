host_sources += files(
  'diagnosis.c',
  'host_tools.c',
  'installation.c',
  'limits.c',
  'programs.c',
  'sandbox.c',
  'toolchains.c',
  'workspace.c',
)
