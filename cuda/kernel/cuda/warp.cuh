// Warp on the GPU. All 32 threads must make each call together.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cuda/atomic>

#include "kernel/concepts.h"

#define CF_DEVICE __device__ __forceinline__

namespace cudafilters::CF_TARGET {

namespace cg = cooperative_groups;

constexpr int kLanes = 4;
constexpr unsigned kFullWarpMask = 0xffffffff;

CF_DEVICE int get_lane_index() { return threadIdx.x % kWarpSize; }
CF_DEVICE auto get_warp_tile() { return cg::tiled_partition<kWarpSize>(cg::this_thread_block()); }

// Returns the same result in every lane if `combine` is commutative.
template <Reducible T, class Combine>
CF_DEVICE T warp_reduce(T value, Combine combine) {
  if constexpr (sizeof(T) <= 32) {
    return cg::reduce(get_warp_tile(), value, combine);
  } else {
    // Cooperative groups shuffle at most 32 bytes at once.
    CF_UNROLL
    for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
      uint32_t words[sizeof(T) / 4];
      memcpy(words, &value, sizeof value);
      CF_UNROLL
      for (uint32_t& word : words) word = get_warp_tile().shfl_xor(word, distance);
      T other;
      memcpy(&other, words, sizeof other);
      value = combine(value, other);
    }
    return value;
  }
}

class Warp {
 public:
  template <int kCount, class F>
  CF_DEVICE void for_each(F body) const {
    CF_UNROLL
    for (int first = 0; first < kCount; first += kWarpSize) {
      if (kCount % kWarpSize == 0 || first + get_lane_index() < kCount) body(first + get_lane_index());
    }
  }

  // Each lane takes kCount / 32 consecutive items.
  template <int kCount, class Value, class Use>
  CF_DEVICE void inclusive_sum(Value value, Use use) const {
    static_assert(kCount % kWarpSize == 0);
    constexpr int kItemsPerLane = kCount / kWarpSize;
    uint32_t sums[kItemsPerLane];
    uint32_t lane_sum = 0;
    __syncwarp();
    CF_UNROLL
    for (int k = 0; k < kItemsPerLane; ++k) sums[k] = lane_sum += value(get_lane_index() * kItemsPerLane + k);
    const uint32_t prefix = cg::inclusive_scan(get_warp_tile(), lane_sum) - lane_sum;
    CF_UNROLL
    for (int k = 0; k < kItemsPerLane; ++k) use(get_lane_index() * kItemsPerLane + k, prefix + sums[k]);
    __syncwarp();
  }

  // With these functors, each is one instruction from Ampere on.
  CF_DEVICE uint32_t reduce_sum(uint32_t partial) const { return warp_reduce(partial, cg::plus<uint32_t>()); }
  CF_DEVICE uint32_t reduce_max(uint32_t partial) const {
    return warp_reduce(partial, cg::greater<uint32_t>());
  }
  CF_DEVICE uint32_t reduce_min(uint32_t partial) const { return warp_reduce(partial, cg::less<uint32_t>()); }

  template <class F>
  CF_DEVICE void invoke_one(F body) const {
    if (get_lane_index() == 0) body();
  }

  // The counters only increase, so each is final once they add up to `total`, and relaxed loads suffice.
  template <int kCount>
  CF_DEVICE void spin_wait_for_total(uint32_t* counters, uint32_t total, uint32_t* destination) const {
    static_assert(kCount % kWarpSize == 0);
    uint32_t values[kCount / kWarpSize];
    uint32_t lane_sum;
    do {
      lane_sum = 0;
      CF_UNROLL
      for (int k = 0; k < kCount / kWarpSize; ++k) {
        const cuda::atomic_ref<uint32_t, cuda::thread_scope_device> counter(
            counters[k * kWarpSize + get_lane_index()]);
        lane_sum += values[k] = counter.load(cuda::memory_order_relaxed);
      }
    } while (reduce_sum(lane_sum) < total);
    CF_UNROLL
    for (int k = 0; k < kCount / kWarpSize; ++k) destination[k * kWarpSize + get_lane_index()] = values[k];
  }
};

}  // namespace cudafilters::CF_TARGET
