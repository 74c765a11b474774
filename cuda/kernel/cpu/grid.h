// Kernels on the CPU: each tile is a oneTBB task, and each grid-wide loop joins its tasks.
#pragma once

#include <vector>

#include "kernel/cpu/block.h"
#include "runtime/threads.h"

// A tile's loops vectorise only if all its calls are inlined. Sanitized builds skip that.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#ifdef __x86_64__
#define CF_AVX2_TILES
#else
#define CF_FLATTEN_BASELINE_TILES
#endif
#endif

namespace cudafilters::CF_TARGET {

constexpr bool kSharedMemoryPersists = false;

template <class SharedStorage>
class Grid {
 public:
  template <class F>
  void for_each_tile(int count, const F& body) const {
    if (count == 1) return run_tile(body, 0);
    parallel_for(count, [&](int tile) { run_tile(body, tile); });
  }

  template <class F>
  void for_each(int count, const F& body) const {
    constexpr int kItemsPerTask = 2048;
    for_each_tile(ceil_div(count, kItemsPerTask), [&](Block& block, SharedStorage& /*storage*/, int task) {
      const int first = task * kItemsPerTask;
      block.for_each(min(kItemsPerTask, count - first), [=](int i) { body(first + i); });
    });
  }

 private:
  // If inlined, the baseline form would be compiled once for each caller.
  template <class F>
#ifdef CF_FLATTEN_BASELINE_TILES
  [[gnu::flatten]]
#endif
  [[gnu::noinline]] static void run_tile(const F& body, int tile) {
#ifdef CF_AVX2_TILES
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2"))
      return run_with_avx2(body, tile);
#endif
    run_baseline(body, tile);
  }

#ifdef CF_AVX2_TILES
  template <class F>
  [[gnu::flatten, gnu::target("avx2,fma,bmi2")]] static void run_with_avx2(const F& body, int tile) {
    run_baseline(body, tile);
  }
#endif

  template <class F>
  static void run_baseline(const F& body, int tile) {
    Block block;
    SharedStorage storage;
    body(block, storage, tile);
  }
};

template <class SharedStorage>
class CooperativeGrid : public Grid<SharedStorage> {
 public:
  void sync() const {}

  template <Reducible T, class F, class Combine>
  T reduce_tiles(int count, T identity, const F& body, Combine combine) const {
    std::vector<T> results(count);
    this->for_each_tile(count, [&](Block& block, SharedStorage& storage, int tile) {
      results[tile] = body(block, storage, tile);
    });
    return Block().reduce(count, identity, [&](int tile) { return results[tile]; }, combine);
  }
};

template <Launchable K>
int get_max_resident_blocks(Executor& /*executor*/) {
  return max(2 * get_thread_count(), 4);
}

template <Kernel K>
void launch_kernel(Executor& /*executor*/, const K& kernel, int /*block_count*/) {
  Grid<typename K::SharedStorage> grid;
  kernel.run(grid);
}

template <CooperativeKernel K>
void launch_cooperative_kernel(Executor& /*executor*/, const K& kernel, int /*max_block_count*/) {
  CooperativeGrid<typename K::SharedStorage> grid;
  kernel.run(grid);
}

}  // namespace cudafilters::CF_TARGET
