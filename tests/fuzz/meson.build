# 'NAME': [dependencies] builds fuzz_NAME.c. With -Dfuzzing it is linked with libFuzzer; otherwise it
# is a test that replays corpus/NAME.
fuzz_targets = {
  'answers': [core_rig],
  'console': [core_rig, declare_dependency(sources: files(
    '../../helpers/console/event_feed.c',
    '../../helpers/console/requests.c',
  ))],
  'cursor': [host],
  'dispatch': [core_rig],
  'edit': [host],
  'framing': [sdk, declare_dependency(sources: connector_parts['stdio']['sources'])],
  'git': [host],
  'git_relay': [core_rig],
  'history': [core_rig, history_actions],
  'http': [net, declare_dependency(sources: files(
    '../../plugins/http/finding.c',
    '../../plugins/http/admission.c',
    '../../plugins/http/token.c',
  ))],
  'keeper': [],
  'network': [],
  'output': [host],
  'policy': [core_rig],
  'proxy': [],
  'secrets': [host],
  'settings': [core_rig],
  'shim': [host],
  'split': [host],
  'tools': [core_rig],
  'tunnel': [net, libcurl, declare_dependency(sources: files(
    '../../plugins/openai/batch.c',
    '../../plugins/openai/json_parts.c',
    '../../plugins/openai/url.c',
  ))],
  'versions': [core_rig],
  'wrap': [host],
}

# The product's calls of each such function go to the target's own fake_FUNCTION.
fuzz_fakes = {
  'console': ['control_ask', 'control_connect', 'control_query_all', 'io_now_ms', 'poll'],
  'git_relay': [
    'frame_receive_stream',
    'frame_send_words',
    'git_lines',
    'git_lines_for_input',
    'git_run',
    'git_run_program',
    'handover_input',
  ],
  'history': ['confine_writes'],
}

fuzz_redirect = '-Wl,--wrap=@0@,--defsym=__wrap_@0@=@1@'
fuzz_link_args = get_option('fuzzing') ? ['-fsanitize=fuzzer'] : []
foreach call : ['connect', 'fork', 'vfork']
  fuzz_link_args += fuzz_redirect.format(call, 'fuzz_forbidden')
endforeach
foreach call : ['log_error', 'log_warning', 'log_info']
  fuzz_link_args += fuzz_redirect.format(call, 'fuzz_log')
endforeach
fuzz_support = static_library(
  'fuzz',
  ['fuzz.c', get_option('fuzzing') ? [] : 'replay.c'],
  dependencies: runtime,
)

foreach name, dependencies : fuzz_targets
  link_args = fuzz_link_args
  foreach call : fuzz_fakes.get(name, [])
    link_args += fuzz_redirect.format(call, 'fake_' + call)
  endforeach
  target = executable(
    'fuzz_' + name,
    'fuzz_' + name + '.c',
    link_whole: fuzz_support,
    link_args: link_args,
    dependencies: [dependencies, runtime],
  )
  if not get_option('fuzzing')
    test('corpus_' + name, target, args: meson.current_source_dir() / 'corpus' / name, timeout: 120)
  endif
endforeach
