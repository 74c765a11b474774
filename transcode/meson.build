transcoder_libraries = []
foreach name : ['audio', 'pbutils', 'video']
  transcoder_libraries += dependency('gstreamer-@0@-1.0'.format(name), include_type: 'system')
endforeach

transcoder = executable('cudafilters-transcode',
  'colorimetry.cpp',
  'decoding.cpp',
  'encoding.cpp',
  'filter.cpp',
  'gst_util.cpp',
  'main.cpp',
  'options.cpp',
  'output_file.cpp',
  'progress.cpp',
  'short_tracks.cpp',
  'tracks.cpp',
  'transcoder.cpp',
  'video_input.cpp',
  'video_output.cpp',
  link_args: ['-static-libstdc++', '-static-libgcc'],
  dependencies: transcoder_libraries,
  override_options: ['optimization=1', 'unity=on', 'unity_size=32'],
  install: true)
transcoder_dir = meson.current_build_dir()
