// Kernels in the checked executor. As on the GPU, every block runs the kernel's run(), over shared memory of
// its own, which starts as NaNs.
#pragma once

#include <span>
#include <vector>

#include "kernel/cpu/block.h"

namespace cudafilters::CF_TARGET {

constexpr bool kSharedMemoryPersists = true;

template <class SharedStorage>
class Grid {
 public:
  Grid(int thread_count, int block_index, int block_count)
      : thread_count_(thread_count), block_index_(block_index), block_count_(block_count) {
    poison_storage();
  }

  template <class F>
  void for_each_tile(int count, const F& body) {
    Block block(thread_count_);
    for (int tile = block_index_; tile < count; tile += block_count_) {
      if (count > block_count_) poison_storage();
      body(block, storage_, tile);
    }
  }

  // Consecutive warps of items go to consecutive blocks.
  template <class F>
  void for_each(int count, const F& body) const {
    for (int first = block_index_ * kWarpSize; first < count; first += block_count_ * kWarpSize)
      Block().for_each(min(kWarpSize, count - first), [&](int i) { body(first + i); });
  }

 protected:
  int get_block_index() const { return block_index_; }

 private:
  void poison_storage() { std::memset(static_cast<void*>(&storage_), 0xff, sizeof storage_); }

  int thread_count_, block_index_, block_count_;
  SharedStorage storage_;
};

template <class SharedStorage>
class CooperativeGrid : public Grid<SharedStorage> {
 public:
  // One block's result of a reduction, in each of two buffers.
  struct Partial {
    uint8_t bytes[2][kMaxPartialBytes];
  };

  CooperativeGrid(int thread_count, int block_index, std::span<Partial> partials)
      : Grid<SharedStorage>(thread_count, block_index, static_cast<int>(partials.size())),
        partials_(partials) {}

  void sync() const { BlockScheduler::sync(); }

  template <Reducible T, class F, class Combine>
  T reduce_tiles(int count, T identity, const F& body, Combine combine) {
    buffer_index_ ^= 1;
    T total = identity;
    this->for_each_tile(count, [&](Block& block, SharedStorage& storage, int tile) {
      total = combine(total, body(block, storage, tile));
    });
    std::memcpy(partials_[this->get_block_index()].bytes[buffer_index_], &total, sizeof total);
    sync();
    const auto load_partial = [&](int block_index) {
      T partial;
      std::memcpy(&partial, partials_[block_index].bytes[buffer_index_], sizeof partial);
      return partial;
    };
    return Block().reduce(static_cast<int>(partials_.size()), identity, load_partial, combine);
  }

 private:
  std::span<Partial> partials_;
  int buffer_index_ = 0;
};

// An odd count, so that it divides few sizes evenly.
template <Launchable K>
int get_max_resident_blocks(Executor& /*executor*/) {
  return 7;
}

template <Kernel K>
void launch_kernel(Executor& /*executor*/, const K& kernel, int block_count) {
  check_contract(block_count > 0, "launch_kernel: block_count must be positive");
  Block().for_each(block_count, [&](int block_index) {
    Grid<typename K::SharedStorage> grid(K::kThreads, block_index, block_count);
    kernel.run(grid);
  });
}

template <CooperativeKernel K>
void launch_cooperative_kernel(Executor& executor, const K& kernel, int max_block_count) {
  using KernelGrid = CooperativeGrid<typename K::SharedStorage>;
  check_contract(max_block_count > 0, "launch_cooperative_kernel: max_block_count must be positive");
  std::vector<typename KernelGrid::Partial> partials(
      min(max_block_count, get_max_resident_blocks<K>(executor)));
  BlockScheduler::run(static_cast<int>(partials.size()), [&](int block_index) {
    KernelGrid grid(K::kThreads, block_index, partials);
    kernel.run(grid);
  });
}

}  // namespace cudafilters::CF_TARGET
