core_rig = declare_dependency(sources: files('core_rig.c'), dependencies: host)
# Every object of base and core is linked, so one that needs a layer or the command line fails here.
core_alone = declare_dependency(link_whole: core_library, dependencies: host_dependencies)

# 'FOLDER/NAME': [dependencies] builds FOLDER/test_NAME.c and runs it. Sources that are in no library go in as
# declare_dependency(sources: files(...)).
unit_tests = {
  'core/admission': [core_rig],
  'core/core_alone': [core_alone],
  'core/session': [host],
  'core/tokens': [host],
  'layers/guards': [host],
  'layers/mask': [host],
  'layers/reload': [host],
  'layers/sandbox_merge': [host],
  'layers/screen': [host],
  'layers/split': [host],
  'layers/verdict': [host],
  'runtime/capture': [runtime],
  'runtime/hostname_rules': [runtime],
  'runtime/match': [runtime],
  'runtime/offload': [runtime],
  'runtime/proxy': [runtime, declare_dependency(sources: files('proxy_rig.c'))],
  'runtime/text': [runtime],
  'runtime/walk': [runtime],
}

cmocka = dependency('cmocka', include_type: 'system')

foreach path, dependencies : unit_tests
  name = path.split('/')[1]
  test(
    name,
    executable(
      'test_' + name,
      path.replace('/', '/test_') + '.c',
      include_directories: top,
      dependencies: [cmocka, dependencies],
    ),
    timeout: 120,
  )
endforeach
