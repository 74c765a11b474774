// The host interface of a backend: memory, copies and synchronisation. kernel/kernel.h has the device side.
#pragma once

#include <memory>

#include "core/frame.h"

namespace cudafilters {

// kChecked is for tests: it emulates the GPU's blocks on the host, and checks the kernel contract.
enum class Backend { kCpu, kCuda, kChecked };

enum class MemorySpace {
  kDevice,      // Accessible to kernels
  kPinnedHost,  // Accessible to kernels and the host; page-locked under CUDA
};

// Under CUDA, every plane address and stride is a multiple of this. Kernels may load a row's padding up to
// the next multiple, but must not use those values.
constexpr int kGpuAlignment = 16;

// The maximum size of a tile's result in a grid-wide reduction.
constexpr int kMaxPartialBytes = 64;

// Work runs in submission order, and is complete after synchronize(). Failures throw Error.
class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  virtual Backend backend() const = 0;
  virtual void* allocate(size_t bytes, MemorySpace memory_space) = 0;
  virtual void deallocate(void* data, MemorySpace memory_space) noexcept = 0;
  virtual void memset_zero_async(void* data, size_t bytes) = 0;
  // `from` and `to` may each be pageable host memory.
  virtual void copy_2d_async(Plane from, Plane to, int bytes, int rows) = 0;
  virtual void synchronize() = 0;
  // Ends a frame without blocking. The next call must be synchronize(), which then waits for this event.
  virtual void record_completion_event() {}
  // Orders later work after all work submitted so far to `other`, which has the same backend.
  virtual void wait_for_executor(Executor& /*other*/) {}
  // Returns how many threads were waiting for this CUDA context when synchronize() last returned,
  // including its caller. Streams that leave the device idle between frames seldom count.
  virtual int get_concurrent_stream_count() const { return 1; }
};

// Each operation's source is compiled once per backend, and defines this for it.
template <class Operation, Backend kBackend>
std::unique_ptr<Operation> create_on(Executor& executor);

template <class Operation>
std::unique_ptr<Operation> create(Executor& executor) {
#ifdef CF_HAVE_CUDA
  if (executor.backend() == Backend::kCuda) return create_on<Operation, Backend::kCuda>(executor);
#endif
  return create_on<Operation, Backend::kCpu>(executor);
}

}  // namespace cudafilters
