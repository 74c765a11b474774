// A wide Gaussian is band-limited, so it runs on every fourth row and column. A cubic B-spline downsamples
// and upsamples, and adds its variance each time.
#pragma once

#include "ops/blur/tiles.h"

namespace cudafilters::CF_TARGET::blur {

struct Decimation {
  static constexpr int kFactor = 4;
  static constexpr int kRadius = 6;
  // The decimated samples before pixel 0. Beyond them, a replicated edge downsamples to a constant.
  static constexpr int kBorder = 2;
  static constexpr double kMinSigma = 6;

  // The discrete B-spline: a box of width 4, convolved four times.
  CF_HOST_DEVICE static constexpr float get_weight(int offset) {
    const int distance = offset < 0 ? -offset : offset;
    constexpr uint64_t kNumerators = 0x01040a141f282c;  // One byte per distance
    return distance > kRadius ? 0 : static_cast<float>(kNumerators >> (8 * distance) & 0xff) / 256;
  }
  CF_HOST_DEVICE static int get_decimated_length(int length) {
    return (length - 1) / kFactor + 2 * kBorder + 2;
  }
  static double get_decimated_sigma(double sigma) {
    constexpr double kSplineVariance = 5;
    return std::sqrt(sigma * sigma - 2 * kSplineVariance) / kFactor;
  }
};

// From task.source to task.intermediate.
template <class Accessor>
struct Downsample : Decimation {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = Accessor::kIsMasked ? 2 : 4;
  static constexpr int kHalo = 8;
  using SharedStorage = ColumnTile<1>;

  Accessor accessor;

  // In decimated samples.
  CF_HOST_DEVICE static int get_max_tile_width(const PlaneTask& task) {
    return (kTileColumnCount / task.channel_count - 2 * kHalo) / 8 * 2;
  }
  CF_HOST_DEVICE static int get_tiles_per_row(const PlaneTask& task) {
    return ceil_div(task.intermediate.width, get_max_tile_width(task));
  }
  static int get_tile_count(const PlaneTask& task) {
    return get_tiles_per_row(task) * ceil_div(task.intermediate.height, kLanes);
  }

  CF_DEVICE void run(Block& block, SharedStorage& tile, const PlaneTask& task, int tile_index) const {
    const int tiles_per_row = get_tiles_per_row(task);
    const int width = round_up(ceil_div(task.intermediate.width, tiles_per_row), 2);
    const Point origin{tile_index % tiles_per_row * width, tile_index / tiles_per_row * kLanes};
    const int channel_count = task.channel_count;
    const int left = (origin.x - kBorder) * kFactor - kHalo;
    const int pixel_count = width * kFactor + 2 * kHalo;

    block.for_each(pixel_count * channel_count / kLanes, [&](int i) {
      const int sample = left * channel_count + i * kLanes;
      if (sample < 0 || sample >= task.get_samples_per_row()) return;
      constexpr int kRowCount = (kLanes - 1) * kFactor + 2 * kRadius + 1;
      typename Accessor::Samples rows[kRowCount];
      accessor.load_rows(task, sample, (origin.y - kBorder) * kFactor - kRadius, rows);
      Lanes sums[kLanes] = {};
      Lanes values[kRowCount];
      CF_UNROLL
      for (int k = 0; k < kRowCount; ++k) values[k] = accessor.decode_weighted(rows[k]);
      CF_UNROLL
      for (int row = 0; row < kLanes; ++row) {
        CF_UNROLL_EVERYWHERE
        for (int k = -kRadius; k <= kRadius; ++k)
          sums[row] = sums[row] + values[row * kFactor + kRadius + k] * get_weight(k);
      }
      tile.store_rows(i * kLanes, sums);
    });
    replicate_edges(block, tile, task, left, pixel_count);

    block.for_each(
        Rect{0, 0, min(width, task.intermediate.width - origin.x), channel_count}, [&](int x, int channel) {
          Lanes sum{};
          CF_UNROLL_EVERYWHERE
          for (int k = -kRadius; k <= kRadius; ++k)
            sum = sum + tile.at(0, (kHalo + x * kFactor + k) * channel_count + channel) * get_weight(k);
          float* destination = task.intermediate.get_row(channel, origin.y) + origin.x + x;
          CF_UNROLL
          for (int row = 0; row < kLanes; ++row) {
            if (origin.y + row < task.intermediate.height)
              destination[row * task.intermediate.get_pitch()] = sum[row];
          }
        });
  }
};

// From task.intermediate to task.destination.
template <class Accessor>
struct Upsample : Decimation {
  static constexpr int kRowsPerItem = 16;
  static constexpr int kTileHeight = 1;

  Accessor accessor;

  CF_HOST_DEVICE static Size get_extent(const PlaneTask& task) {
    return {task.get_vectors_per_row(), ceil_div(task.height, kRowsPerItem)};
  }

  CF_DEVICE void run(const PlaneTask& task, int column, int band) const {
    constexpr int kInputRowCount = kRowsPerItem / kFactor + 3;
    const PlanarFloatImage& decimated = task.intermediate;
    const FastDivmod channel_divider(task.channel_count);
    alignas(Lanes) float upsampled_rows[kInputRowCount][kLanes];
    CF_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [channel, x] =
          channel_divider.divmod(min(column * kLanes + lane, task.get_samples_per_row() - 1));
      float taps[4];
      CF_UNROLL
      for (int k = 0; k < 4; ++k) taps[k] = kFactor * get_weight(x % kFactor - (k - 1) * kFactor);
      const float* first_column = decimated.get_row(channel, 0) + x / kFactor + kBorder - 1;
      CF_UNROLL
      for (int row = 0; row < kInputRowCount; ++row) {
        const float* inputs =
            first_column + min(band * (kRowsPerItem / kFactor) + kBorder - 1 + row, decimated.height - 1) *
                               decimated.get_pitch();
        upsampled_rows[row][lane] =
            inputs[0] * taps[0] + inputs[1] * taps[1] + inputs[2] * taps[2] + inputs[3] * taps[3];
      }
    }
    Lanes rows[kRowsPerItem] = {};
    CF_UNROLL_EVERYWHERE
    for (int i = 0; i < 4 * kRowsPerItem; ++i) {
      const int y = i / 4;
      const float tap = kFactor * get_weight(y % kFactor - (i % 4 - 1) * kFactor);
      if (tap > 0) rows[y] = rows[y] + Lanes::load(upsampled_rows[y / kFactor + i % 4]) * tap;
    }
    accessor.store_rows(task, column * kLanes, band * kRowsPerItem, rows);
  }
};

}  // namespace cudafilters::CF_TARGET::blur
