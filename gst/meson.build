gst_version = '>= 1.22'
gst_libraries = []
foreach name : ['gstreamer-1.0', 'gstreamer-base-1.0', 'gstreamer-codecparsers-1.0', 'gstreamer-video-1.0']
  gst_libraries += dependency(name, version: gst_version, include_type: 'system')
endforeach
gst_cuda = dependency('gstreamer-cuda-1.0', version: gst_version, include_type: 'system',
  required: get_option('gst_cuda').require(nvcc.found(), error_message: 'CUDAMemory needs CUDA'))
gst_analytics = dependency('gstreamer-analytics-1.0', include_type: 'system', required: false)

gst_args = ['-DGST_USE_UNSTABLE_API']
if gst_cuda.found()
  gst_args += '-DCF_HAVE_GST_CUDA'
endif
if gst_analytics.found()
  gst_args += '-DCF_HAVE_GST_ANALYTICS'
endif
gstreamer = declare_dependency(compile_args: gst_args, include_directories: '.', dependencies: gst_libraries + [gst_cuda, gst_analytics])

# With shared runtimes, the host's load order decides whether libunwind or libgcc serves each unwinder symbol, and a
# mix of the two aborts on the first exception. The sanitizers need to interpose the shared runtimes.
private_runtime_args = sanitized ? [] : ['-static-libstdc++', '-static-libgcc', '-Wl,--no-undefined']

plugin_link_args = ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'] + private_runtime_args

if gst_cuda.found()
  cuda_context_sources = files('memory/shared_cuda_context.cpp')
  if gst_libraries[0].version().version_compare('>= 1.24')
    cuda_context_sources += files('memory/syncing_buffer_pool.cpp')
  endif
else
  cuda_context_sources = files(nvcc.found() ? 'memory/primary_cuda_context.cpp' : 'memory/cuda_context_stub.cpp')
endif

plugin = shared_module('gstcudafilters',
  cuda_context_sources,
  gst_analytics.found() ? files('meta/analytics_transform.cpp') : [],
  'base/device.cpp',
  'base/element.cpp',
  'base/element_look_ahead.cpp',
  'base/element_negotiation.cpp',
  'base/element_properties.cpp',
  'base/element_streaming.cpp',
  'base/frame_processor.cpp',
  'base/look_ahead_queue.cpp',
  'base/properties.cpp',
  'base/secondary_input.cpp',
  'base/secondary_seeker.cpp',
  'base/secondary_sink_pad.cpp',
  'caps/colorimetry.cpp',
  'caps/crop_size.cpp',
  'caps/format_field.cpp',
  'caps/memory_feature.cpp',
  'caps/output_size.cpp',
  'caps/stream_format.cpp',
  'caps/supported_caps.cpp',
  'elements/blend.cpp',
  'elements/blur.cpp',
  'elements/denoise.cpp',
  'elements/facedetect.cpp',
  'elements/hdr_parse.cpp',
  'elements/histeq.cpp',
  'elements/saliency.cpp',
  'elements/tonemap.cpp',
  'hevc/color_probe.cpp',
  'hevc/color_reader.cpp',
  'hevc/color_selector.cpp',
  'hevc/rpu_parser.cpp',
  'memory/mapped_frame.cpp',
  'memory/pinned_allocator.cpp',
  'memory/pools.cpp',
  'memory/transfers.cpp',
  'memory/uploader.cpp',
  'meta/color_meta.cpp',
  'meta/crop_meta.cpp',
  'meta/detection_marker.cpp',
  'meta/label_filter.cpp',
  'meta/look_ahead_tracker.cpp',
  'meta/meta_transform.cpp',
  'meta/orientation.cpp',
  'meta/region_follower.cpp',
  'meta/region_selector.cpp',
  'meta/region_tracker.cpp',
  'meta/regions.cpp',
  'plugin.cpp',
  cpp_args: '-DCF_VERSION="@0@"'.format(meson.project_version()),
  link_args: plugin_link_args,
  link_depends: 'exports.map',
  dependencies: [operations, gstreamer],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('plugin_dir') != '' ? get_option('plugin_dir') : gst_libraries[0].get_variable('pluginsdir'))
plugin_dir = meson.current_build_dir()
