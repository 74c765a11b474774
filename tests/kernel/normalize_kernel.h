// The example in docs/kernels.md.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

// Divides `values` by their maximum, and writes them in reverse order to `results`.
struct NormalizeKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 2;
  static constexpr int kTileSize = 1024;
  using SharedStorage = NoSharedStorage;

  float* values;
  float* results;
  int count;

  CF_HOST_DEVICE int get_tile_count() const { return ceil_div(count, kTileSize); }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const auto get_tile_maximum = [&](Block& block, SharedStorage& /*storage*/, int tile) {
      const int first = tile * kTileSize;
      return block.reduce(
          min(kTileSize, count - first), 0.0F, [&](int i) { return values[first + i]; }, Maximum());
    };
    const float maximum = grid.reduce_tiles(get_tile_count(), 0.0F, get_tile_maximum, Maximum());
    grid.for_each(count, [&](int i) { values[i] /= maximum; });
    grid.sync();  // The next loop reads values that other blocks wrote.
    grid.for_each(count, [&](int i) { results[i] = values[count - 1 - i]; });
  }
};

}  // namespace cudafilters::CF_TARGET
