# sonbal(1) takes its commands and options from the program's own --help. A cross build that cannot
# run the program gets a page that points there.
manual_command = [import('python').find_installation(), files('manual/generate.py'), '@INPUT@']
custom_target(
  'sonbal.1',
  input: 'manual/sonbal.1.in',
  output: 'sonbal.1',
  command: manual_command + (meson.is_cross_build() ? [] : [sonbal]),
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
install_man('manual/sonbal-service.8')
install_data('../CHANGELOG.md', install_dir: get_option('datadir') / 'doc/sonbal')

# These ask `sonbal --help` each time, so they cannot fall behind it.
install_data(
  'shell/sonbal.bash',
  rename: 'sonbal',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('shell/_sonbal', install_dir: get_option('datadir') / 'zsh/site-functions')

if get_option('systemd_dir') != ''
  subdir('systemd')
endif
