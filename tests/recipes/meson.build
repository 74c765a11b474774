mock_camera = shared_module('mock_camera', 'mock_camera.cpp', dependencies: dependency('dl'))
random_face_model = custom_target('random-face-model',
  command: executable('print-face-model', 'print_face_model.cpp', link_with: support, dependencies: testing),
  output: 'random-face-model.onnx', capture: true, build_by_default: true)

recipe_environment = environment({
  'GST_PLUGIN_PATH': plugin_dir,
  'GST_REGISTRY': meson.current_build_dir() / 'registry.bin',
  'GST_TOOLS_DIRECTORY': gst_libraries[0].get_variable('toolsdir'),
  'MOCK_CAMERA_LIBRARY': mock_camera.full_path(),
  'RANDOM_FACE_MODEL': random_face_model.full_path(),
  'WATCH_SALIENCY': watch_saliency.full_path(),
})
recipe_environment.prepend('PATH', transcoder_dir)
test('recipes', find_program('run.py'), env: recipe_environment, timeout: 900, suite: 'recipes',
  depends: [plugin, transcoder, mock_camera, random_face_model, watch_saliency])
