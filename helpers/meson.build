# Programs that `sonbal` starts, so that it need not load their libraries itself. Each folder adds
# its entries: a program's name, to its sources and dependencies.
helper_parts = {}
subdir('console')
subdir('history')

# Built here, side by side, so that the build tree has one folder of helpers as a prefix does.
foreach name, parts : helper_parts
  executable(
    name,
    parts['sources'],
    dependencies: parts['dependencies'],
    install: true,
    install_dir: helper_dir,
  )
endforeach

run_command(
  'sh',
  '-c',
  'mkdir -p "${1%/*}" && ln -sfn ../../helpers "$1"',
  'sh',
  meson.project_build_root() / helper_dir,
  check: true,
)
