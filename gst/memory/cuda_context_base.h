// The part of CudaContext that needs only the CUDA runtime.
#pragma once

#include <format>

#include "core/error.h"
#include "memory/cuda_context.h"
#include "runtime/cuda_executor.h"

namespace cudafilters {

class CudaContextBase : public CudaContext {
 public:
  std::unique_ptr<Executor> create_executor() const override {
    return std::make_unique<CudaExecutor>(get_waiting_thread_count());
  }
  bool is_pinned(const void* data) const override { return CudaExecutor::is_pinned(data); }
  void deallocate_pinned(void* data) const noexcept override { cudaFreeHost(data); }

  void* allocate_pinned(size_t byte_count) const noexcept override {
    void* data = nullptr;
    if (cudaHostAlloc(&data, byte_count, cudaHostAllocPortable) == cudaSuccess) return data;
    cudaGetLastError();  // Clears the error
    return nullptr;
  }

  // Without libgstcuda there is no CUDAMemory. Before GStreamer 1.24 it has no stream, and producers
  // synchronize before they push.
  bool is_same_context_memory(GstBuffer* /*buffer*/) const override { return false; }
  void wait_for_buffer_stream(GstBuffer* /*buffer*/, Executor& /*executor*/) const override {}
  bool use_buffer_stream(GstBuffer* /*buffer*/, Executor& /*executor*/) const override { return false; }
  Owned<GstBufferPool> create_cuda_pool(GstStructure* /*config*/) override { return nullptr; }
  void adopt_pool_stream(GstBufferPool* /*downstream_pool*/) override {}
  void mark_needs_context_sync(GstBuffer* /*buffer*/) const override {}
  bool is_safe_to_overwrite(GstBuffer* /*buffer*/) const override { return true; }

 private:
  // Returns the counter that every element with this CUDA context shares.
  virtual std::atomic<int>& get_waiting_thread_count() const = 0;
};

// Throws Error if the driver is unusable or `device_id` is not below the device count.
inline void check_device_exists(int device_id) {
  const int device_count = get_cuda_device_count();
  if (device_id >= device_count)
    throw Error(std::format("There is no GPU {}: the CUDA device count is {}", device_id, device_count));
}

}  // namespace cudafilters
