# 'NAME': [dependencies] builds fuzz_NAME.c. With -Dfuzzing it is linked with libFuzzer; otherwise it
# is a test that replays corpus/NAME.
fuzz_targets = {
  'cursor': [host],
  'dispatch': [core_rig],
  'framing': [sdk, declare_dependency(sources: connector_parts['stdio']['sources'])],
  'http': [net, declare_dependency(sources: files(
    '../../plugins/http/finding.c',
    '../../plugins/http/admission.c',
    '../../plugins/http/token.c',
  ))],
  'keeper': [],
  'policy': [core_rig],
  'proxy': [],
  'secrets': [host],
  'shim': [host],
  'split': [host],
  'tools': [core_rig],
  'tunnel': [net, libcurl, declare_dependency(sources: files(
    '../../plugins/openai/batch.c',
    '../../plugins/openai/json_parts.c',
    '../../plugins/openai/url.c',
  ))],
  'wrap': [host],
}

fuzz_link_args = get_option('fuzzing') ? ['-fsanitize=fuzzer'] : []
foreach call : ['connect', 'fork', 'vfork']
  fuzz_link_args += '-Wl,--wrap=@0@,--defsym=__wrap_@0@=fuzz_forbidden'.format(call)
endforeach
fuzz_support = static_library(
  'fuzz',
  ['fuzz.c', get_option('fuzzing') ? [] : 'replay.c'],
  dependencies: runtime,
)

foreach name, dependencies : fuzz_targets
  target = executable(
    'fuzz_' + name,
    'fuzz_' + name + '.c',
    link_whole: fuzz_support,
    link_args: fuzz_link_args,
    dependencies: [dependencies, runtime],
  )
  if not get_option('fuzzing')
    test('corpus_' + name, target, args: meson.current_source_dir() / 'corpus' / name, timeout: 120)
  endif
endforeach
