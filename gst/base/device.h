// An element's backend: its executor and, under CUDA, its context.
#pragma once

#include "memory/cuda_context.h"

namespace cudafilters {

enum class BackendProperty { kAuto, kCuda, kCpu };

struct DeviceSettings {
  BackendProperty backend = BackendProperty::kAuto;
  int device_id = -1;
};

class Device {
 public:
  // Throws Error if `settings` require a GPU that is unavailable. Falling back to the CPU posts a warning on
  // the bus of `element`.
  Device(GstElement* element, const DeviceSettings& settings, CudaContextProvider& context_provider);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  CudaContext::Scope make_context_current() const { return CudaContext::Scope(cuda_context_.get()); }
  Executor& get_executor() const { return *executor_; }
  const std::shared_ptr<CudaContext>& get_cuda_context() const { return cuda_context_; }  // Null on the CPU

 private:
  std::shared_ptr<CudaContext> cuda_context_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace cudafilters
