npp = []
npp_args = []
if nvcc.found()
  npp_root = get_option('npp_root') != '' ? get_option('npp_root') : cuda_root
  foreach name : ['nppc', 'nppicc', 'nppif', 'nppist']
    npp += cpp.find_library(name, dirs: [npp_root / 'lib64', npp_root / 'lib'], required: get_option('npp'))
  endforeach
  if npp[0].found()
    npp_args = ['-DCF_HAVE_NPP'] + (npp_root == '/usr' ? [] : ['-isystem' + npp_root / 'include'])
  endif
endif

benchmarking = declare_dependency(compile_args: '-O1', link_with: support, dependencies: testing)
google_benchmark = dependency('benchmark', include_type: 'system', required: get_option('tests'), disabler: true)
runner = declare_dependency(
  link_with: static_library('runner', 'runner.cpp', dependencies: [benchmarking, google_benchmark]),
  dependencies: [benchmarking, google_benchmark])
executable('bench-operations', 'operations.cpp', 'npp_peer.cpp', cpp_args: npp_args, dependencies: [runner, npp])
executable('bench-faces', 'faces.cpp', dependencies: runner)
executable('bench-opencv', 'opencv_peer.cpp', dependencies: [runner, opencv])
foreach name : ['elements', 'gaze', 'streams']
  executable('bench-' + name, name + '.cpp', dependencies: benchmarking)
endforeach
