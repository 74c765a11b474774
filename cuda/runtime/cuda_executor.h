#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <optional>
#include <unordered_map>

#include "runtime/executor.h"

namespace cudafilters {

// Throws Error, naming `action` and CUDA's reason.
void check_cuda(cudaError_t status, const char* action);

// Throws Error if the driver is missing or too old.
int get_cuda_device_count();

// Queues work on one stream. The same CUDA context must be current for every call, the destructor included.
class CudaExecutor : public Executor {
 public:
  static constexpr int kPartialBufferBytes = 2048 * kMaxPartialBytes;

  // The executors of one CUDA context share `waiting_thread_count`, the threads in synchronize(); different
  // contexts take turns on the GPU. A green context must pass its multiprocessor count as `sm_count`. The
  // default is the device's count.
  explicit CudaExecutor(std::atomic<int>& waiting_thread_count, std::optional<int> sm_count = std::nullopt);
  ~CudaExecutor() override;

  Backend backend() const override { return Backend::kCuda; }
  void* allocate(size_t bytes, MemorySpace memory_space) override;
  void deallocate(void* data, MemorySpace memory_space) noexcept override;
  void memset_zero_async(void* data, size_t bytes) override;
  void copy_2d_async(Plane from, Plane to, int bytes, int rows) override;
  void synchronize() override;
  void record_completion_event() override;
  void wait_for_executor(Executor& other) override;
  int get_concurrent_stream_count() const override { return concurrent_stream_count_; }

  // Submits work to `other` until the next synchronize() or record_completion_event().
  void set_external_stream(cudaStream_t other) { external_stream_ = other; }

  // Orders later work after all work submitted to `other` so far.
  void wait_for_stream(cudaStream_t other);
  static bool is_pinned(const void* address);

  cudaStream_t stream() const { return external_stream_ != nullptr ? external_stream_ : stream_.get(); }
  // Returns this stream's fraction of the blocks that the GPU holds, so that the cooperative kernels of
  // concurrent streams are resident together. It changes only in synchronize().
  int get_max_resident_blocks(const void* kernel, int threads, size_t shared_bytes, int blocks_per_sm);
  // Two buffers of kPartialBufferBytes, for grid-wide reductions.
  void* get_partials() const { return partials_.get(); }

 private:
  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

  Owned<cudaStream_t> stream_{nullptr, cudaStreamDestroy};
  Owned<cudaEvent_t> event_{nullptr, cudaEventDestroy};
  Owned<void*> partials_{nullptr, cudaFree};
  cudaStream_t external_stream_ = nullptr;
  bool has_completion_event_ = false;  // Set by record_completion_event()
  std::atomic<int>& waiting_thread_count_;
  int sm_count_ = 0;
  int concurrent_stream_count_ = 1;
  std::unordered_map<const void*, int> max_resident_blocks_;
};

}  // namespace cudafilters
