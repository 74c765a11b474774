// A block's histogram in shared memory.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

// Calls use(i, bin_at(i)) in two loops, since on the CPU only the computation of the bins vectorises.
template <int kCount, class Bin, class Use>
CF_DEVICE void for_each_bin(Bin bin_at, Use use) {
  int bins[kCount];
  CF_UNROLL
  for (int i = 0; i < kCount; ++i) bins[i] = bin_at(i);
  for_each_scalar<kCount>([&](int i) { use(i, bins[i]); });
}

template <int kBins, int kGpuReplicaCount>
struct TileHistogram {
  static constexpr int kReplicaCount = get_histogram_replica_count(kGpuReplicaCount);
  struct alignas(16) Quad {
    uint32_t count[4];
  };

  union {
    uint32_t counts[kBins * kReplicaCount];
    Quad quads[kBins * kReplicaCount / 4];
  };

  CF_DEVICE void clear(Block& block) {
    block.for_each(kBins * kReplicaCount / 4, [&](int i) { quads[i] = {}; });
  }

  CF_DEVICE void add(int bin, int position_in_item) {
    shared_atomic_increment(counts[bin * kReplicaCount + get_replica_index<kReplicaCount>(position_in_item)]);
  }

  // Calls use(bin, count) for the bins that are not empty.
  template <class F>
  CF_DEVICE void flush(Block& block, F use) const {
    static_assert(kReplicaCount % 4 == 0 || kReplicaCount == 1);
    block.for_each(kBins, [&](int bin) {
      uint32_t total = kReplicaCount == 1 ? counts[bin] : 0;
      if constexpr (kReplicaCount > 1) {
        CF_UNROLL
        for (int i = 0; i < kReplicaCount / 4; ++i) {
          // Each bin starts at a different replica, to avoid bank conflicts.
          const Quad quad = quads[bin * (kReplicaCount / 4) + (i + bin) % (kReplicaCount / 4)];
          total += quad.count[0] + quad.count[1] + quad.count[2] + quad.count[3];
        }
      }
      if (total != 0) use(bin, total);
    });
  }
};

}  // namespace cudafilters::CF_TARGET
