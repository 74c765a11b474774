kernel_includes = include_directories('.')
tbb = dependency('tbb', include_type: 'system')
# protozero is header-only, and has no pkg-config file.
cpp.has_header('protozero/pbf_message.hpp', required: true)

# Each of these is compiled once per executor; kernel/kernel.h says how.
operation_sources = files(
  'ops/bitpack/bitpack.cpp',
  'ops/blend/blend.cpp',
  'ops/blur/blur.cpp',
  'ops/denoise/denoise.cpp',
  'ops/facedetect/facedetect.cpp',
  'ops/histeq/detail.cpp',
  'ops/histeq/equalize_color.cpp',
  'ops/histeq/equalize_gray16.cpp',
  'ops/histeq/equalize_luma.cpp',
  'ops/histeq/histeq.cpp',
  'ops/histeq/low_light.cpp',
  'ops/histeq/palette.cpp',
  'ops/histeq/stripes.cpp',
  'ops/resample/resample.cpp',
  'ops/saliency/saliency.cpp',
  'ops/tonemap/tonemap.cpp',
)
host_sources = files(
  'ops/blur/plan.cpp',
  'ops/facedetect/network.cpp',
  'ops/facedetect/pyramid.cpp',
  'ops/facedetect/schedule.cpp',
  'ops/facedetect/suppression.cpp',
  'onnx/graph.cpp',
  'ops/reframe/bar_detector.cpp',
  'ops/reframe/path_planner.cpp',
  'ops/reframe/reframer.cpp',
  'ops/reframe/subject_selector.cpp',
  'ops/reframe/subject_tracker.cpp',
  'core/color.cpp',
  'core/pixel_format.cpp',
  'runtime/cpu_executor.cpp',
  'runtime/threads.cpp',
)
checked_executor_sources = files('kernel/checked/scheduler.cpp')
# Loops with square roots and selects vectorise only without errno and traps.
# GCC reports false uninitialised reads of shared storage; the checked executor finds the real ones.
kernel_args = ['-fno-math-errno', '-fno-trapping-math'] + cpp.get_supported_arguments('-Wno-psabi', '-Wno-maybe-uninitialized')
# GCC copies structs in pieces narrower than the loads that follow, which stalls them.
kernel_args += cpp.get_supported_arguments('-mmove-max=256', '-mstringop-strategy=libcall')

# Instrumented kernels are slow to optimise.
sanitized = get_option('b_sanitize') != 'none'
kernel_args += sanitized ? ['-fno-sanitize-recover=all'] : []

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
cuda_runtime = declare_dependency()
cuda_objects = []
gpu_architectures = []
if nvcc.found()
  cuda_root = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
  cuda_target = cuda_root / 'targets' / host_machine.cpu_family() + '-linux'
  cuda_library_dirs = [cuda_root / 'lib64', cuda_target / 'lib', cuda_root / 'lib']
  cuda_args = ['-DCF_HAVE_CUDA']
  # A toolkit in /usr is on the compiler's path already, and naming that again breaks #include_next.
  if cuda_root != '/usr'
    cuda_args += '-isystem' + (fs.is_dir(cuda_target / 'include') ? cuda_target : cuda_root) / 'include'
  endif
  cuda_runtime = declare_dependency(
    compile_args: cuda_args,
    dependencies: [cpp.find_library('cudart_static', dirs: cuda_library_dirs), dependency('dl'), dependency('threads'), cpp.find_library('rt')])

  # nvcc rejects a GCC that is newer than itself. The first candidate is its own default: NVCC_CCBIN, or g++.
  foreach name : ['', 'g++-15', 'g++-14', 'g++-13', 'g++-12', 'g++-11', '/usr/bin/g++']
    host_compiler_args = name == '' ? [] : ['-ccbin', name]
    host_compiler_check = run_command(nvcc, host_compiler_args, '-E', '-x', 'cu', '/dev/null', '-o', '/dev/null', check: false)
    if name == ''
      default_compiler_error = host_compiler_check.stderr()
    endif
    if host_compiler_check.returncode() == 0 or meson.is_cross_build()
      break
    endif
  endforeach
  if host_compiler_check.returncode() != 0
    error('nvcc accepts none of the installed host compilers. Install g++-13 (g++-12 before CUDA 12.4), set NVCC_CCBIN, '
      + 'or pass -Dcuda=disabled. nvcc reported:\n' + default_compiler_error)
  endif

  gencode_args = []
  if get_option('gpu_arch') != ''
    gpu_architectures = get_option('gpu_arch').split(',')
    foreach architecture : gpu_architectures
      code_prefix = architecture.endswith('-virtual') ? 'compute' : 'sm'
      gencode_args += '-gencode=arch=compute_@0@,code=@1@_@0@'.format(architecture.split('-')[0], code_prefix)
    endforeach
  else
    newest_ptx = 0
    foreach code : run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
      architecture = code.substring(3).to_int()
      # sm_87 is Jetson Orin.
      if architecture >= 75 and (architecture != 87 or host_machine.cpu_family() == 'aarch64')
        # The architectures of one major version share their PTX, so nvcc's front end runs once for them.
        ptx = architecture == 75 ? 75 : architecture / 10 * 10
        newest_ptx = ptx > newest_ptx ? ptx : newest_ptx
        gpu_architectures += architecture.to_string()
        gencode_args += '-gencode=arch=compute_@0@,code=sm_@1@'.format(ptx, architecture)
      endif
    endforeach
    # The driver compiles this PTX for GPUs that are newer than nvcc.
    gpu_architectures += '@0@-virtual'.format(newest_ptx)
    gencode_args += ['-gencode=arch=compute_@0@,code=compute_@0@'.format(newest_ptx), '--threads=4']
  endif

  # Meson's own CUDA support tracks no headers. nvcc supports C++20 at most.
  use_ccache = cpp.cmd_array()[0].endswith('ccache')
  compile_cuda = generator(use_ccache ? find_program('../tools/ccache-nvcc') : nvcc,
    output: '@PLAINNAME@.cu.o',
    depfile: '@PLAINNAME@.cu.d',
    arguments: (use_ccache ? [nvcc.full_path()] : []) + host_compiler_args + [
      '@EXTRA_ARGS@', '-x', 'cu', '-std=c++20', '-O3', '--expt-relaxed-constexpr', '--Werror=all-warnings',
      '-ftz=true', '-prec-div=false', '-prec-sqrt=false', '-Xcompiler=-fPIC,-fvisibility=hidden', '-Xfatbin=-compress-all',
      '-I@CURRENT_SOURCE_DIR@', '-DCF_HAVE_CUDA', '-DCF_TARGET=on_cuda',
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  cuda_sources = operation_sources + files('runtime/probe.cu')
  cuda_objects = compile_cuda.process(cuda_sources, extra_args: gencode_args)
  # PTX for Turing alone, so that a newer GPU runs Turing's code paths in tools/test-gpu.
  turing_kernels = static_library('turing_kernels',
    compile_cuda.process(cuda_sources, extra_args: '-gencode=arch=compute_75,code=compute_75'),
    build_by_default: false)
  host_sources += files('runtime/cuda_executor.cpp')
endif

# -O3 is an argument, so that it follows a packager's -O2, under which few loops vectorise.
operations_library = static_library('operations', host_sources, operation_sources, cuda_objects,
  cpp_args: kernel_args + ['-DCF_TARGET=on_cpu', sanitized ? '-O1' : '-O3'],
  dependencies: [tbb, cuda_runtime],
  gnu_symbol_visibility: 'hidden')
operations = declare_dependency(link_with: operations_library, include_directories: kernel_includes, dependencies: [tbb, cuda_runtime])
