#pragma once

#include "runtime/executor.h"

namespace cudafilters {

// Runs each call synchronously, on oneTBB's threads.
class CpuExecutor : public Executor {
 public:
  Backend backend() const override { return Backend::kCpu; }
  void* allocate(size_t bytes, MemorySpace memory_space) override;
  void deallocate(void* data, MemorySpace memory_space) noexcept override;
  void memset_zero_async(void* data, size_t bytes) override;
  void copy_2d_async(Plane from, Plane to, int bytes, int rows) override;
  void synchronize() override {}
};

}  // namespace cudafilters
