// Block on the GPU. All threads of the block must make each call together, and each ends with a barrier.
#pragma once

#include "kernel/cuda/warp.cuh"

namespace cudafilters::CF_TARGET {

class Block {
 public:
  CF_DEVICE explicit Block(int thread_count) : thread_count_(thread_count) {}

  // Returns a function from an item's index to its position. It avoids an integer division.
  CF_DEVICE static auto make_position_function(Rect area) {
    return [area, reciprocal_width = __fdividef(1, area.width)](int i) {
      const int row = __float_as_int(__fmaf_rd(i + 0.5F, reciprocal_width, 0x1p23F)) & 0x7fffff;
      return Point{area.x + i - row * area.width, area.y + row};
    };
  }

  template <class F>
  CF_DEVICE void for_each(int count, F body) const {
    CF_NO_UNROLL
    for (int i = get_thread_index(); i < count; i += thread_count_) body(i);
    __syncthreads();
  }

  template <class F>
  CF_DEVICE void for_each(Rect area, F body) const {
    const auto get_position = make_position_function(area);
    for_each(area.width * area.height, [&](int i) { body(get_position(i).x, get_position(i).y); });
  }

  template <class F>
  CF_DEVICE void invoke_one(F body) const {
    if (get_thread_index() == 0) body();
    __syncthreads();
  }

  template <class F>
  CF_DEVICE void for_each_independent(int count, F body) const {
    for_each(count, body);
  }

  template <class F>
  CF_DEVICE void for_each_warp(int count, F body) const {
    // The shuffle tells the compiler that the index is uniform across the warp.
    CF_NO_UNROLL
    for (int index = __shfl_sync(kFullWarpMask, get_warp_index(), 0); index < count;
         index += thread_count_ / kWarpSize)
      body(Warp(), index);
    __syncthreads();
  }

  // `combine` must be commutative, so that every thread gets the same result.
  template <Reducible T, class F, class Combine>
  CF_DEVICE T reduce(int count, T identity, F value, Combine combine) const {
    __shared__ T warp_totals[kWarpSize];
    __shared__ T result;
    T total = identity;
    CF_NO_UNROLL
    for (int i = get_thread_index(); i < count; i += thread_count_) total = combine(total, value(i));
    if (get_warp_index() * kWarpSize < count) total = warp_reduce(total, combine);
    if (get_lane_index() == 0) warp_totals[get_warp_index()] = total;
    __syncthreads();
    if (get_warp_index() == 0) {
      total = warp_reduce(
          get_lane_index() < thread_count_ / kWarpSize ? warp_totals[get_lane_index()] : identity, combine);
      if (get_lane_index() == 0) result = total;
    }
    __syncthreads();
    return result;
  }

  CF_DEVICE void inclusive_sum(uint32_t* values, int count) const {
    __shared__ uint32_t warp_totals[kWarpSize];
    for (int first = 0; first < count; first += thread_count_) {
      const int i = first + get_thread_index();
      const bool warp_has_items = i - get_lane_index() < count;
      uint32_t sum = 0;
      if (warp_has_items) {
        if (i < count) sum = values[i];
        if (i == first && first > 0) sum += values[first - 1];
        sum = cg::inclusive_scan(get_warp_tile(), sum);
        if (get_lane_index() == kWarpSize - 1) warp_totals[get_warp_index()] = sum;
      }
      __syncthreads();
      if (warp_has_items)
        sum += Warp().reduce_sum(get_lane_index() < get_warp_index() ? warp_totals[get_lane_index()] : 0);
      if (i < count) values[i] = sum;
      __syncthreads();
    }
  }

  template <class Read, class Write>
  CF_DEVICE void transform_in_place(int count, Read read, Write write) const {
    decltype(read(0)) value{};
    if (get_thread_index() < count) value = read(get_thread_index());
    __syncthreads();
    if (get_thread_index() < count) write(get_thread_index(), value);
    __syncthreads();
  }

  template <int kPrefetchDepth = 4, class Load, class Prepare, class Use>
  CF_DEVICE void for_each_prefetched(int count, Load load, Prepare prepare, Use use) const {
    decltype(load(0)) loaded[kPrefetchDepth] = {};
    const auto prefetch = [&](int first) {
      CF_UNROLL
      for (int k = 0; k < kPrefetchDepth; ++k) {
        if (first + k * thread_count_ < count) loaded[k] = load(first + k * thread_count_);
      }
    };
    prefetch(get_thread_index());
    prepare();
    CF_NO_UNROLL
    for (int first = get_thread_index(); first < count; first += kPrefetchDepth * thread_count_) {
      CF_UNROLL
      for (int k = 0; k < kPrefetchDepth; ++k) {
        if (first + k * thread_count_ < count) use(first + k * thread_count_, loaded[k]);
      }
      prefetch(first + kPrefetchDepth * thread_count_);
    }
    __syncthreads();
  }

  template <int kPrefetchDepth = 4, class Load, class Use>
  CF_DEVICE void for_each_prefetched(int count, Load load, Use use) const {
    for_each_prefetched<kPrefetchDepth>(count, load, [] {}, use);
  }

 private:
  CF_DEVICE static int get_thread_index() { return threadIdx.x; }
  CF_DEVICE static int get_warp_index() { return threadIdx.x / kWarpSize; }

  int thread_count_;
};

}  // namespace cudafilters::CF_TARGET
