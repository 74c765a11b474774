#include "runtime/cuda_executor.h"

namespace cudafilters {
namespace {

__global__ void probe() {}

}  // namespace

void check_gpu_is_supported() {
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, probe), "load this build's kernels on the GPU");
}

}  // namespace cudafilters
