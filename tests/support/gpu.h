#pragma once

#include <atomic>
#include <string>

#include "core/error.h"
#include "runtime/executor.h"

#ifdef CF_HAVE_CUDA
#include "runtime/cuda_executor.h"
#include "support/green_context.h"
#endif

namespace cudafilters::test {

// The CUDA executors of the tests share this. Raising it emulates concurrent streams.
inline std::atomic<int> waiting_thread_count;

// Throws an Error that states the cause if no GPU is usable.
inline std::unique_ptr<Executor> create_cuda_executor() {
#ifdef CF_HAVE_CUDA
  get_cuda_device_count();
  return std::make_unique<CudaExecutor>(waiting_thread_count, limit_sm_count());
#else
  throw Error("Built without CUDA");
#endif
}

// Returns an empty string if a GPU is usable.
inline const std::string& get_gpu_unavailable_reason() {
  static const std::string reason = []() -> std::string {
    try {
      create_cuda_executor();
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  }();
  return reason;
}

// Returns the GPU memory that all processes have allocated, or 0 without a GPU.
inline double get_used_gpu_bytes() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
#ifdef CF_HAVE_CUDA
  if (get_gpu_unavailable_reason().empty())
    check_cuda(cudaMemGetInfo(&free_bytes, &total_bytes), "measure the GPU's memory");
#endif
  return static_cast<double>(total_bytes - free_bytes);
}

}  // namespace cudafilters::test

// Skips the test if no GPU is usable, or fails it if CUDAFILTERS_REQUIRE_GPU=1. Also valid in SetUp().
#define CF_REQUIRE_GPU()                                               \
  if (!::cudafilters::test::get_gpu_unavailable_reason().empty()) {    \
    const char* required = std::getenv("CUDAFILTERS_REQUIRE_GPU");     \
    if (required != nullptr && required[0] == '1')                     \
      FAIL() << ::cudafilters::test::get_gpu_unavailable_reason();     \
    GTEST_SKIP() << ::cudafilters::test::get_gpu_unavailable_reason(); \
  }
