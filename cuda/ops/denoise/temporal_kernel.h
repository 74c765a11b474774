// The recursive average: a Kalman filter per sample, along the motion vectors.
#pragma once

#include "ops/denoise/planes.h"

namespace cudafilters::CF_TARGET::denoise {

// Where the difference to the history exceeds what noise explains, the excess is added to the history's
// variance. The history then has little weight, so motion and cuts leave no trail. Variances are fractions of
// the noise's.
struct TemporalKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kTileWidth = kBackend == Backend::kCpu ? 320 : 60, kTileHeight = 16;
  static constexpr int kRadius = 2;
  static constexpr int kRunLength = kBackend == Backend::kCpu ? 8 : 1;  // The width of an item
  static constexpr int kHaloWidth = max(kRunLength, kRadius);
  static constexpr int kPaddedWidth = kTileWidth + 2 * kHaloWidth, kPaddedHeight = kTileHeight + 2 * kRadius;

  // The padding continues the banks from the end of one output row to the start of the next.
  static constexpr int kColumnSumCount = 3 * kPaddedWidth + kTileWidth % kWarpSize;

  struct SharedStorage {
    float differences[kPaddedHeight][kPaddedWidth];  // The input minus the history
    float variances[kPaddedHeight][kPaddedWidth];
    // Of `differences`: over 3 rows, over 5 rows, and squared over 5 rows.
    float column_sums[kTileHeight][kColumnSumCount];
  };

  WorkingImage image;
  MotionField field;
  const NoiseLevel* noise_levels;
  float noise_factor;
  bool has_history;
  PlaneTiling tiling{image, {kTileWidth, kTileHeight}};

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(tiling.get_tile_count(), [&](Block& block, SharedStorage& storage, int tile_index) {
      const PlaneTiling::Tile tile = tiling.get_tile(tile_index);
      const WorkingPlane plane = image.planes[tile.plane_index];
      if (!has_history) {
        return store_history(block, plane, tile.origin, [](int /*x*/, int /*y*/, float sample) {
          return HistoryWord::create(sample, 1);
        });
      }
      load_differences(block, storage, plane, tile.origin);
      sum_columns(block, storage, plane.width - tile.origin.x);
      update_history(block, storage, plane, tile.origin, noise_levels[tile.plane_index]);
    });
  }

 private:
  CF_DEVICE void load_differences(Block& block, SharedStorage& storage, const WorkingPlane& plane,
                                  Point origin) const {
    // Accounts for the rounding of a vector to whole pixels, and for deformation.
    constexpr float kMotionVariance = 0.1F;
    // An item's rows share one vector. The halo above and below uses that of the adjacent rows of the tile.
    constexpr int kItemHeight = kPaddedHeight / (kBackend == Backend::kCpu ? 2 : 4);
    block.for_each({0, 0, kPaddedWidth / kRunLength, kPaddedHeight / kItemHeight}, [&](int run, int band) {
      const int left = run * kRunLength;
      const int top = band * kItemHeight;
      const Point position{origin.x + left - kHaloWidth, origin.y + top - kRadius};
      if (position.x >= plane.width + kRadius) return;
      const Point displacement = field.get_displacement(plane, position.x, position.y + kRadius);
      const float motion_variance = displacement.x != 0 || displacement.y != 0 ? kMotionVariance : 0;
      plane.for_each_displaced_pair<kRunLength, kItemHeight>(
          position, displacement, [&](int x, int y, uint32_t sample, HistoryWord word) {
            storage.differences[top + y][ptrdiff_t{left} + x] = to_float(sample) - word.get_value();
            storage.variances[top + y][ptrdiff_t{left} + x] = word.get_variance() + motion_variance;
          });
    });
  }

  CF_DEVICE static void sum_columns(Block& block, SharedStorage& storage, int remaining_width) {
    block.for_each({0, 0, min(kPaddedWidth, kHaloWidth + remaining_width + kRadius), kTileHeight},
                   [&](int x, int y) {
                     float column[2 * kRadius + 1];
                     float energy = 0;
                     CF_UNROLL_EVERYWHERE
                     for (int i = 0; i <= 2 * kRadius; ++i) {
                       column[i] = storage.differences[y + i][x];
                       energy += column[i] * column[i];
                     }
                     const float inner_sum = column[1] + column[2] + column[3];
                     storage.column_sums[y][x] = inner_sum;
                     storage.column_sums[y][kPaddedWidth + x] = inner_sum + column[0] + column[4];
                     storage.column_sums[y][2 * kPaddedWidth + x] = energy;
                   });
  }

  CF_DEVICE void update_history(Block& block, const SharedStorage& storage, const WorkingPlane& plane,
                                Point origin, NoiseLevel noise) const {
    // Each test has a threshold, as a multiple of its statistic's expected value, and a weight on the excess.
    constexpr float kEnergyThreshold = 1.4F, kEnergyWeight = 1.5F;
    constexpr float kWideMeanThreshold = 5.0F, kWideMeanWeight = 4.0F;
    constexpr float kNarrowMeanThreshold = 6.0F, kNarrowMeanWeight = 3.0F;
    constexpr float kMinGain = 1.0F / 24;
    const float deviation = noise.deviation * noise_factor;
    const float inverse_variance = reciprocal(deviation * deviation);
    const float wide_threshold = kWideMeanThreshold / 25 * noise.low_frequency_gain;
    const float narrow_threshold = kNarrowMeanThreshold / 9 * noise.low_frequency_gain;
    store_history(block, plane, origin, [=, &storage](int x, int y, float sample) {
      const auto get_mean = [&](int sum_index, int radius) {
        float sum = storage.column_sums[y][sum_index * kPaddedWidth + kHaloWidth + x - radius];
        CF_UNROLL_EVERYWHERE
        for (int i = 1 - radius; i <= radius; ++i)
          sum += storage.column_sums[y][sum_index * kPaddedWidth + kHaloWidth + x + i];
        return sum * (1 / to_float((2 * radius + 1) * (2 * radius + 1)));
      };
      const float history_variance = storage.variances[kRadius + y][kHaloWidth + x];
      const auto get_excess = [&](float statistic, float threshold) {
        const float excess = statistic * inverse_variance - threshold * (1 + history_variance);
        return 0.5F * (excess + std::abs(excess));
      };
      const float narrow_mean = get_mean(0, 1);
      const float wide_mean = get_mean(1, 2);
      const float variance = history_variance + kEnergyWeight * get_excess(get_mean(2, 2), kEnergyThreshold) +
                             kWideMeanWeight * get_excess(wide_mean * wide_mean, wide_threshold) +
                             kNarrowMeanWeight * get_excess(narrow_mean * narrow_mean, narrow_threshold);
      const float history_weight = (1 - kMinGain) * saturate(reciprocal((1 - kMinGain) * (1 + variance)));
      return HistoryWord::create(sample - history_weight * storage.differences[kRadius + y][kHaloWidth + x],
                                 1 - history_weight);
    });
  }

  // Stores get_word(x, y, input sample), where x and y are relative to `origin`.
  template <class F>
  CF_DEVICE static void store_history(Block& block, const WorkingPlane& plane, Point origin, F get_word) {
    const ptrdiff_t stride = plane.stride;
    const uint16_t* samples = plane.samples + origin.y * stride + origin.x;
    uint32_t* history = plane.history + origin.y * stride + origin.x;
    block.for_each(
        {0, 0, min(kTileWidth, plane.width - origin.x), min(kTileHeight, plane.height - origin.y)},
        [=](int x, int y) { history[y * stride + x] = get_word(x, y, samples[y * stride + x]).bits; });
  }
};

}  // namespace cudafilters::CF_TARGET::denoise
