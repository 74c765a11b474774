// The transposition of a square of SIMD registers, on the host.
#pragma once

#include "kernel/float_vector.h"

#ifndef __CUDACC__
namespace cudafilters::CF_TARGET {

// Each step swaps one bit of the row index with the same bit of the lane index.
template <int kBit = kLanes / 2>
void transpose(Lanes (&rows)[kLanes]) {
  [&]<int... kLane>(std::integer_sequence<int, kLane...> /*lanes*/) {
    CF_UNROLL_EVERYWHERE
    for (int row = 0; row < kLanes; ++row) {
      if ((row & kBit) != 0) continue;
      const Lanes::Vector low = rows[row].lane;
      const Lanes::Vector high = rows[row + kBit].lane;
      rows[row].lane =
          __builtin_shufflevector(low, high, ((kLane & kBit) != 0 ? kLanes + kLane - kBit : kLane)...);
      rows[row + kBit].lane =
          __builtin_shufflevector(low, high, ((kLane & kBit) != 0 ? kLanes + kLane : kLane + kBit)...);
    }
  }(std::make_integer_sequence<int, kLanes>());
  if constexpr (kBit > 1) transpose<kBit / 2>(rows);
}

}  // namespace cudafilters::CF_TARGET
#endif
