gtest = dependency('gmock', include_type: 'system', required: get_option('tests'))
gtest_main = dependency('gtest_main', include_type: 'system', required: get_option('tests'))
gst_testing = []
foreach name : ['app', 'check', 'controller']
  gst_testing += dependency('gstreamer-@0@-1.0'.format(name), include_type: 'system', required: get_option('tests'))
endforeach
foreach library : gst_testing + [gtest, gtest_main]
  if not library.found()
    subdir_done()
  endif
endforeach

# GCC 13 reports false positives in std::optional and std::vector.
warning_args = cpp.version().version_compare('< 14') ? ['-Wno-error'] : []
# Designated initialisers omit the settings that keep their defaults, and GoogleTest's macros expand to an if statement.
# Only the plugin is sanitized, since sanitized references would take most of the run time.
testing = declare_dependency(
  compile_args: ['-Wno-missing-field-initializers', '-Wno-dangling-else', '-D_GLIBCXX_ASSERTIONS'] + warning_args + (sanitized ? ['-fno-sanitize=address,undefined'] : []),
  include_directories: '.',
  dependencies: [operations, gstreamer, gst_testing])
support = static_library('support',
  'reference/blend.cpp',
  'reference/blur.cpp',
  'reference/color.cpp',
  'reference/denoise.cpp',
  'reference/gray_filters.cpp',
  'reference/facedetect.cpp',
  'reference/histeq.cpp',
  'reference/low_light.cpp',
  'reference/saliency.cpp',
  'reference/tonemap.cpp',
  'support/face_model.cpp',
  'support/media.cpp',
  'support/picture.cpp',
  dependencies: testing,
  override_options: ['optimization=2'])

checked_operations = static_library('checked_operations', operation_sources, checked_executor_sources,
  cpp_args: kernel_args + ['-DCF_TARGET=on_checked', '-DCF_CHECKED'],
  dependencies: operations,
  override_options: ['optimization=1'])

# GoogleTest's headers take longer to compile and to lint than any test file, so each executable is a unity build.
unity_options = ['optimization=1', 'unity=on', 'unity_size=32']

operation_tests = executable('test-operations',
  'ops/blend_test.cpp',
  'ops/blur_shape_test.cpp',
  'ops/blur_test.cpp',
  'ops/denoise_test.cpp',
  'ops/facedetect_test.cpp',
  'ops/histeq_test.cpp',
  'ops/geometry_test.cpp',
  'ops/interlace_test.cpp',
  'ops/low_light_test.cpp',
  'ops/onnx_test.cpp',
  'ops/random_test.cpp',
  'ops/reframe_test.cpp',
  'ops/resample_test.cpp',
  'ops/saliency_test.cpp',
  'ops/thermal_test.cpp',
  'ops/tonemap_input_test.cpp',
  'ops/tonemap_scene_test.cpp',
  'ops/tonemap_test.cpp',
  'ops/workspace_test.cpp',
  link_with: [support, checked_operations],
  dependencies: [testing, gtest, gtest_main],
  override_options: unity_options)

element_tests = executable('test-elements',
  'elements/base_test.cpp',
  'elements/blend_seek_test.cpp',
  'elements/blend_test.cpp',
  'elements/blur_mask_test.cpp',
  'elements/blur_test.cpp',
  'elements/coalesced_sync_test.cpp',
  'elements/color_test.cpp',
  'elements/denoise_test.cpp',
  'elements/facedetect_test.cpp',
  'elements/dolby_vision_test.cpp',
  'elements/histeq_test.cpp',
  'elements/history_test.cpp',
  'elements/look_ahead_test.cpp',
  'elements/main.cpp',
  'elements/memory_test.cpp',
  'elements/reframe_test.cpp',
  'elements/saliency_test.cpp',
  'elements/stress_test.cpp',
  'elements/tonemap_test.cpp',
  'support/glib_locks.cpp',
  objects: plugin.extract_objects('caps/colorimetry.cpp', 'hevc/color_reader.cpp', 'hevc/rpu_parser.cpp'),
  link_with: support,
  dependencies: [testing, gtest],
  override_options: unity_options)

wrapped_functions = ['aligned_alloc'] + (nvcc.found() ? ['cudaMalloc', 'cudaMallocHost', 'cudaHostAlloc', 'cudaLaunchKernelExC'] : [])
fault_tests = executable('test-faults', 'elements/fault_test.cpp', 'elements/main.cpp',
  objects: plugin.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped_functions),
  link_with: support,
  dependencies: [testing, gtest],
  override_options: ['optimization=1'])

# The plugin is loaded by name, since GStreamer's scanner could not load a sanitized one.
# glibc counts the freed blocks in each thread's cache as in use, which the MemoryUsageIsConstant tests would report as a leak.
test_environment = {
  'GST_PLUGIN_PATH': '',
  'GST_REGISTRY': meson.current_build_dir() / 'registry.bin',
  'GLIBC_TUNABLES': 'glibc.malloc.tcache_count=0',
}
test('elements', element_tests, args: '--gst-plugin-load=' + plugin.full_path(), env: test_environment, depends: plugin, protocol: 'gtest', timeout: 1500)
test('operations', operation_tests, env: test_environment, protocol: 'gtest', timeout: 1500, suite: 'operations')
test('faults', fault_tests, env: test_environment, protocol: 'gtest', timeout: 300)
subdir('recipes')
test('python-host', find_program('python_host.py'), args: plugin.full_path(), env: test_environment, depends: plugin, timeout: 300, suite: 'recipes')

# Only OpenCV's largest Debian package has a pkg-config file.
opencv_libraries = []
foreach name : ['core', 'imgproc', 'photo']
  opencv_libraries += cpp.find_library('opencv_' + name, required: get_option('opencv'), disabler: true)
endforeach
opencv = declare_dependency(compile_args: '-isystem/usr/include/opencv4', dependencies: opencv_libraries)
test('opencv',
  executable('test-opencv', 'ops/opencv_test.cpp',
    link_with: [support, checked_operations],
    dependencies: [testing, gtest, gtest_main, opencv],
    override_options: ['optimization=1']),
  protocol: 'gtest', timeout: 300)

subdir('check')
subdir('kernel')
if nvcc.found()
  subdir('turing')
endif
