#include "runtime/cpu_executor.h"

#include <cstdlib>
#include <cstring>
#include <string>

#include "core/error.h"
#include "runtime/threads.h"

namespace cudafilters {

void* CpuExecutor::allocate(size_t bytes, MemorySpace /*memory_space*/) {
  constexpr size_t kCacheLine = 64;
  void* data = std::aligned_alloc(kCacheLine, round_up(bytes, kCacheLine));
  if (data == nullptr) throw Error("Out of memory for " + std::to_string(bytes) + " bytes");
  return data;
}

void CpuExecutor::deallocate(void* data, MemorySpace /*memory_space*/) noexcept { std::free(data); }

void CpuExecutor::memset_zero_async(void* data, size_t bytes) { std::memset(data, 0, bytes); }

void CpuExecutor::copy_2d_async(Plane from, Plane to, int bytes, int rows) {
  if (bytes <= 0) return;
  constexpr int kBytesPerTask = 128 << 10;
  const int rows_per_task = ceil_div(kBytesPerTask, bytes);
  parallel_for(ceil_div(rows, rows_per_task), [&](int task) {
    for (int row = task * rows_per_task; row < min(rows, (task + 1) * rows_per_task); ++row) {
      std::memcpy(to.at(0, row), from.at(0, row), bytes);
    }
  });
}

}  // namespace cudafilters
