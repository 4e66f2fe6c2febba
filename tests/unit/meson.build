core_rig = declare_dependency(sources: files('core_rig.c'), dependencies: host)
# Every object of base and core is linked, so one that needs a layer or the command line fails here.
core_alone = declare_dependency(link_whole: core_library, dependencies: host_dependencies)

# 'NAME': [dependencies] builds test_NAME.c and runs it. Sources that are in no library go in as
# declare_dependency(sources: files(...)).
unit_tests = {
  'admission': [core_rig],
  'capture': [runtime],
  'core_alone': [core_alone],
  'guards': [host],
  'hostname_rules': [runtime],
  'mask': [host],
  'match': [runtime],
  'offload': [runtime],
  'proxy': [runtime, declare_dependency(sources: files('proxy_rig.c'))],
  'reload': [host],
  'sandbox_merge': [host],
  'session': [host],
  'split': [host],
  'text': [runtime],
  'tokens': [host],
  'verdict': [host],
  'walk': [runtime],
}

cmocka = dependency('cmocka', include_type: 'system')

foreach name, dependencies : unit_tests
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      include_directories: top,
      dependencies: [cmocka, dependencies],
    ),
    timeout: 120,
  )
endforeach
