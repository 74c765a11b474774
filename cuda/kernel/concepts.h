// The requirements on a kernel type. Every executor checks them, so a build without CUDA does too.
#pragma once

#include <type_traits>

#include "runtime/executor.h"

namespace cudafilters::CF_TARGET {

#ifdef __CUDACC__
constexpr Backend kBackend = Backend::kCuda;
#elif defined(CF_CHECKED)
constexpr Backend kBackend = Backend::kChecked;
#else
constexpr Backend kBackend = Backend::kCpu;
#endif

constexpr int kWarpSize = 32;
constexpr int kMaxThreadsPerBlock = 1024;
constexpr size_t kMaxArgumentBytes = 4096 - sizeof(void*);  // CUDA's limit, less kernel_entry's own argument
// Turing has 64 KiB of shared memory, of which the block's collectives need some.
constexpr size_t kMaxSharedStorageBytes = 60 << 10;
// Block::for_each(Rect) divides by multiplying with a single-precision reciprocal.
constexpr int kMaxRectItemCount = 1 << 20;
constexpr int kMaxTransformItemCount = 256;

template <class SharedStorage>
class Grid;
template <class SharedStorage>
class CooperativeGrid;

// The CPU executor keeps SharedStorage on a task's stack, so the limit on its size does not apply there.
template <class K>
concept Launchable =
    std::is_trivially_copyable_v<K> && sizeof(K) <= kMaxArgumentBytes && K::kThreads % kWarpSize == 0 &&
    K::kThreads <= kMaxThreadsPerBlock && K::kBlocksPerSm >= 1 &&
    (kBackend == Backend::kCpu || sizeof(typename K::SharedStorage) <= kMaxSharedStorageBytes);

// Its blocks run independently, in any order.
template <class K>
concept Kernel =
    Launchable<K> && requires(const K& kernel, Grid<typename K::SharedStorage>& grid) { kernel.run(grid); };

// Its blocks are resident together, so they may synchronise.
template <class K>
concept CooperativeKernel =
    Launchable<K> &&
    requires(const K& kernel, CooperativeGrid<typename K::SharedStorage>& grid) { kernel.run(grid); };

// The operand of a reduction: shuffled as 32-bit words, and stored once per tile.
template <class T>
concept Reducible = std::is_trivially_copyable_v<T> && sizeof(T) % 4 == 0 && sizeof(T) <= kMaxPartialBytes;

}  // namespace cudafilters::CF_TARGET
