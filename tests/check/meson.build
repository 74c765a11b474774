check_tests = executable('test-check',
  'allocation.cpp',
  'caps.cpp',
  'events.cpp',
  'fixture.cpp',
  'main.cpp',
  'metas.cpp',
  'states.cpp',
  include_directories: ['..', kernel_includes],
  link_with: support,
  dependencies: [gstreamer, gst_testing],
  override_options: ['optimization=0', 'unity=on', 'unity_size=32'])

foreach backend : ['cpu', 'cuda']
  test('check-' + backend, check_tests,
    args: '--gst-plugin-load=' + plugin.full_path(),
    env: test_environment + {'CK_FORK': 'no', 'CUDAFILTERS_CHECK_BACKEND': backend},
    depends: plugin,
    suite: 'check',
    timeout: 120)
endforeach
