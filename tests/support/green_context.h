// Limits the tests to some of the GPU's multiprocessors, to reproduce the launch sizes of a smaller GPU.
#pragma once

#include <cuda.h>

#include <cstdlib>
#include <format>
#include <iostream>
#include <optional>

#include "core/error.h"
#include "runtime/cuda_executor.h"

namespace cudafilters::test {

#if CUDA_VERSION >= 12050
// The tests do not link the driver library, so that they start on a machine without it.
template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* function = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion(name, &function, 12050, cudaEnableDefault, nullptr), name);
  const CUresult status =
      function != nullptr ? reinterpret_cast<Function*>(function)(arguments...) : CUDA_ERROR_NOT_FOUND;
  if (status != CUDA_SUCCESS) throw Error(std::format("{} returned {}", name, static_cast<int>(status)));
}
#define CF_CALL_DRIVER(name, ...) call_driver<decltype(name)>(#name, __VA_ARGS__)

// Makes a green context current on this thread. Returns its multiprocessor count: `min_sm_count` rounded up
// to the GPU's granularity, and at most the GPU's count.
inline int activate_green_context(unsigned min_sm_count) {
  constexpr CUdevice kDevice = 0;
  check_cuda(cudaSetDevice(kDevice), "initialize the GPU");
  CUdevResource device_sms{};
  CF_CALL_DRIVER(cuDeviceGetDevResource, kDevice, &device_sms, CU_DEV_RESOURCE_TYPE_SM);
  CUdevResource context_sms = device_sms;
  if (min_sm_count < device_sms.sm.smCount) {
    unsigned group_count = 1;
    CF_CALL_DRIVER(cuDevSmResourceSplitByCount, &context_sms, &group_count, &device_sms, nullptr, 0,
                   min_sm_count);
  }
  CUdevResourceDesc descriptor = nullptr;
  CF_CALL_DRIVER(cuDevResourceGenerateDesc, &descriptor, &context_sms, 1);
  CUgreenCtx green_context = nullptr;
  CF_CALL_DRIVER(cuGreenCtxCreate, &green_context, descriptor, kDevice, CU_GREEN_CTX_DEFAULT_STREAM);
  CUcontext context = nullptr;
  CF_CALL_DRIVER(cuCtxFromGreenCtx, &context, green_context);
  CF_CALL_DRIVER(cuCtxSetCurrent, context);
  CF_CALL_DRIVER(cuCtxGetDevResource, context, &context_sms, CU_DEV_RESOURCE_TYPE_SM);
  std::cout << std::format("Using {} of {} multiprocessors\n", context_sms.sm.smCount, device_sms.sm.smCount);
  return static_cast<int>(context_sms.sm.smCount);
}
#undef CF_CALL_DRIVER
#else
inline int activate_green_context(unsigned /*min_sm_count*/) {
  throw Error("CUDAFILTERS_SM_COUNT requires CUDA Toolkit 12.5 or later");
}
#endif

// If CUDAFILTERS_SM_COUNT is set, the first call activates a green context of that size. Returns the
// context's multiprocessor count, or nullopt if the variable is unset.
inline std::optional<int> limit_sm_count() {
  const char* requested_count = std::getenv("CUDAFILTERS_SM_COUNT");
  if (requested_count == nullptr) return std::nullopt;
  static const int sm_count = activate_green_context(std::stoul(requested_count));
  return sm_count;
}

}  // namespace cudafilters::test
