// Kernels on the GPU: each tile is one iteration of a thread block.
#pragma once

#include "kernel/cuda/block.cuh"
#include "runtime/cuda_executor.h"

namespace cudafilters::CF_TARGET {

constexpr bool kSharedMemoryPersists = true;

// A register that lives across grid barriers is spilled, and each barrier then evicts it from the L1 cache.
template <class T>
class BlockShared {
 public:
  CF_DEVICE const T& operator*() const { return get_value(); }

  template <class F>
  CF_DEVICE void update(F modify) {
    __syncthreads();
    if (threadIdx.x == 0) modify(get_value());
    __syncthreads();
  }

 private:
  CF_DEVICE static T& get_value() {
    __shared__ T value;
    return value;
  }
};

template <class SharedStorage>
class Grid {
 public:
  CF_DEVICE Grid(int thread_count, SharedStorage& storage) : thread_count_(thread_count), storage_(storage) {}

  template <class F>
  CF_DEVICE void for_each_tile(int count, const F& body) const {
    Block block(thread_count_);
    CF_NO_UNROLL
    for (int tile = blockIdx.x; tile < count; tile += gridDim.x) body(block, storage_, tile);
  }

  // Consecutive warps of items go to consecutive blocks, so that a few thousand items use every
  // multiprocessor.
  template <class F>
  CF_DEVICE void for_each(int count, const F& body) const {
    const int first =
        (threadIdx.x / kWarpSize * gridDim.x + blockIdx.x) * kWarpSize + threadIdx.x % kWarpSize;
    CF_NO_UNROLL
    for (int i = first; i < count; i += gridDim.x * thread_count_) body(i);
  }

 protected:
  int thread_count_;
  SharedStorage& storage_;
};

template <class SharedStorage>
class CooperativeGrid : public Grid<SharedStorage> {
 public:
  CF_DEVICE CooperativeGrid(int thread_count, SharedStorage& storage, void* partials)
      : Grid<SharedStorage>(thread_count, storage), partials_(static_cast<char*>(partials)) {}

  CF_DEVICE void sync() const { cg::this_grid().sync(); }

  template <Reducible T, class F, class Combine>
  CF_DEVICE T reduce_tiles(int count, T identity, const F& body, Combine combine) {
    // Each tile has its own slot, so that the rounding does not depend on the size of the grid.
    constexpr int kSlotCount = CudaExecutor::kPartialBufferBytes / sizeof(T);
    Block block(this->thread_count_);
    T total = identity;
    int tile = blockIdx.x;
    CF_NO_UNROLL
    for (int first = 0; first < max(count, 1); first += kSlotCount) {
      // Double-buffered: a fast block may start the next reduction while a slow one still reads this one.
      buffer_index_ ^= 1;
      T* slots = reinterpret_cast<T*>(partials_ + buffer_index_ * CudaExecutor::kPartialBufferBytes);
      const int slot_count = min(count - first, kSlotCount);
      CF_NO_UNROLL
      for (; tile < first + slot_count; tile += gridDim.x) {
        const T result = body(block, this->storage_, tile);
        if (threadIdx.x == 0) slots[tile - first] = result;
      }
      sync();
      total = combine(total, block.reduce(slot_count, identity, [&](int i) { return slots[i]; }, combine));
    }
    return total;
  }

 private:
  char* partials_;
  int buffer_index_ = 0;
};

// Turing holds 1024 threads per multiprocessor, and later consumer GPUs 1536.
template <class K>
constexpr int kMinBlocksPerSm = min(K::kBlocksPerSm, 1024 / K::kThreads);

template <class K>
__global__ void __launch_bounds__(K::kThreads, kMinBlocksPerSm<K>)
    kernel_entry(const __grid_constant__ K kernel, void* partials) {
  using SharedStorage = typename K::SharedStorage;
  extern __shared__ uint4 shared_memory[];
  CooperativeGrid<SharedStorage> grid(K::kThreads, *reinterpret_cast<SharedStorage*>(shared_memory),
                                      partials);
  kernel.run(grid);
}

template <Launchable K>
int get_max_resident_blocks(Executor& executor) {
  return static_cast<CudaExecutor&>(executor).get_max_resident_blocks(
      reinterpret_cast<const void*>(kernel_entry<K>), K::kThreads, sizeof(typename K::SharedStorage),
      K::kBlocksPerSm);
}

template <class K>
void launch_blocks(Executor& executor, const K& kernel, int block_count, bool is_cooperative) {
  auto& cuda_executor = static_cast<CudaExecutor&>(executor);
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = is_cooperative ? 1 : 0;
  const cudaLaunchConfig_t config{.gridDim = dim3(block_count),
                                  .blockDim = dim3(K::kThreads),
                                  .dynamicSmemBytes = sizeof(typename K::SharedStorage),
                                  .stream = cuda_executor.stream(),
                                  .attrs = &attribute,
                                  .numAttrs = 1};
  check_cuda(cudaLaunchKernelEx(&config, kernel_entry<K>, kernel, cuda_executor.get_partials()),
             "launch a kernel");
}

template <Kernel K>
void launch_kernel(Executor& executor, const K& kernel, int block_count) {
  get_max_resident_blocks<K>(executor);  // Raises the kernel's limit on dynamic shared memory
  launch_blocks(executor, kernel, block_count, false);
}

// `max_block_count` is the largest tile count of any stage.
template <CooperativeKernel K>
void launch_cooperative_kernel(Executor& executor, const K& kernel, int max_block_count) {
  launch_blocks(executor, kernel, min(max_block_count, get_max_resident_blocks<K>(executor)), true);
}

}  // namespace cudafilters::CF_TARGET
