project('cudafilters', 'cpp',
  version: '0.1.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 1.0.1',
  default_options: ['buildtype=release', 'warning_level=2'])

cpp = meson.get_compiler('cpp')
assert(cpp.get_id() == 'gcc' and cpp.version().version_compare('>= 13'), 'GCC 13 or later is required: set CXX')
# Meson 1.0's cpp_std ends at C++20.
add_project_arguments('-std=c++23', language: 'cpp')
fs = import('fs')

subdir('cuda')
subdir('gst')
subdir('transcode')
subdir('examples')
subdir('tools')
subdir('tests')
# The benchmarks link the tests' support library.
if get_option('benchmarks') and is_variable('support')
  subdir('benchmarks')
endif

summary({'CUDA': nvcc.found(), 'CUDAMemory': gst_cuda.found(), 'GPU architectures': ' '.join(gpu_architectures)}, bool_yn: true)
