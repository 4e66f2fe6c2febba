runtime_sources += files(
  'pid_set.c',
  'spawn.c',
  'stamps.c',
)

if system == 'linux'
  runtime_sources += files('linux_cgroup.c', 'linux_folder_socket.c', 'linux_sockets.c', 'linux_usage.c')
else
  runtime_sources += files('freebsd_folder_socket.c', 'freebsd_sockets.c', 'freebsd_usage.c')
endif
