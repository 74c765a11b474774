// The FIR filter for 8-bit samples on the CPU. A SIMD register holds twice as many 16-bit integers as floats.
#pragma once

#include "ops/blur/fir/direct.h"
#include "ops/blur/fir/fixed_point_taps.h"
#include "ops/blur/sample_accessor.h"
#include "ops/blur/task_kernel.h"

namespace cudafilters::CF_TARGET::blur {

// A tile is a vertical stack of DirectFilter's tiles. It falls back to that filter unless it is opaque.
struct FixedPointFilter {
  using FloatFilter = DirectFilter<SampleAccessor<uint8_t, true>>;
  static constexpr int kThreads = FloatFilter::kThreads;
  static constexpr int kBlocksPerSm = FloatFilter::kBlocksPerSm;
  static constexpr int kTileHeight = 6 * FloatFilter::kRunLength;
  static constexpr int kMaxRadius = static_cast<int>(Taps::kMaxSupport);
  static constexpr int kBandHeight = 8;
  static constexpr int kPitch = kTileColumnCount + 32;
  static constexpr int kFractionBits = FixedPointTaps::kFractionBits;

  struct FixedPointTile {
    alignas(64) uint16_t input_rows[kTileHeight + 2 * kMaxRadius][kPitch];
    alignas(64) uint16_t filtered_rows[kBandHeight][kPitch];  // After the vertical pass
  };
  union SharedStorage {
    FixedPointTile fixed_point_tile;
    FloatFilter::SharedStorage float_tile;
  };

  FloatFilter float_filter;

  int get_tile_count(const PlaneTask& task) const {
    return float_filter.get_tiles_per_row(task) * ceil_div(task.height, kTileHeight);
  }

  void run(Block& block, SharedStorage& storage, const PlaneTask& task, int tile_index) const {
    const int tiles_per_row = float_filter.get_tiles_per_row(task);
    const int width = FloatFilter::get_tile_width(task, tiles_per_row);
    const Rect bounds{0, 0, task.width, task.height};
    const Rect area =
        Rect{tile_index % tiles_per_row * width, tile_index / tiles_per_row * kTileHeight, width, kTileHeight}
            .intersect(bounds);
    if (area.empty() || filter_if_opaque(storage.fixed_point_tile, task, area)) return;
    for (int y = area.y; y < area.bottom(); y += FloatFilter::kRunLength)
      float_filter.run(block, storage.float_tile, task,
                       y / FloatFilter::kRunLength * tiles_per_row + tile_index % tiles_per_row);
  }

 private:
  // Converts `count` samples to fixed point. Returns whether every pixel is opaque.
  bool convert_row(const uint8_t* source, int count, uint16_t* destination) const {
    Block().for_each_independent(count, [=](int i) { destination[i] = source[i] << kFractionBits; });
    const int alpha_channel = float_filter.accessor.parameters.alpha_channel;
    if (alpha_channel < 0) return true;
    uint32_t common_bits = ~0U;
    for (ptrdiff_t i = 0; i < count / 4; ++i) common_bits &= load_value<uint32_t>(source + 4 * i);
    return std::bit_cast<PackedVector<uint8_t, 4>>(common_bits)[alpha_channel] == 0xff;
  }

  // Returns false, with `area` partly written, at the first input row that is not opaque.
  bool filter_if_opaque(FixedPointTile& tile, const PlaneTask& task, const Rect& area) const {
    const FixedPointTaps vertical(float_filter.vertical[task.filter_index]);
    const FixedPointTaps horizontal(float_filter.horizontal[task.filter_index]);
    const int channel_count = task.channel_count;
    const int left = max(area.x - horizontal.radius, 0);
    const int input_count = (min(area.right() + horizontal.radius, task.width) - left) * channel_count;
    const int left_padding = (left - (area.x - horizontal.radius)) * channel_count;
    const int padded_count = (area.width + 2 * horizontal.radius) * channel_count;
    const auto get_source_row = [&](int row) {
      return task.source.at(left * channel_count, clamp(area.y + row, 0, task.height - 1));
    };

    int next_row = -vertical.radius;
    for (int top = 0; top < area.height; top += kBandHeight) {
      const int row_count = min(kBandHeight, area.height - top);
      for (; next_row < top + row_count + vertical.radius; ++next_row) {
        if (!convert_row(get_source_row(next_row), input_count, tile.input_rows[next_row + vertical.radius]))
          return false;
      }
      // The rows of a band share the input that these columns keep in the L1 cache.
      constexpr int kColumnCount = 128;
      for (int next = 0; next < input_count; next += kColumnCount) {
        const int count = min(kColumnCount, input_count), first = min(next, input_count - count);
        for (int y = 0; y < row_count; ++y)
          vertical.convolve<kPitch>(tile.input_rows[top + y + vertical.radius] + first, count,
                                    tile.filtered_rows[y] + left_padding + first);
      }
      for (int y = 0; y < row_count; ++y) {
        // A tile's rows are too short to train the hardware prefetcher.
        const uint8_t* next_source = get_source_row(next_row + y);
        const uint8_t* next_destination =
            task.destination.at(area.x * channel_count, area.y + min(top + y + 2, area.height - 1));
        for (int i = 0; i < area.width * channel_count; i += 64) {
          __builtin_prefetch(next_source + i, 0, 2);
          __builtin_prefetch(next_destination + i, 1, 2);
        }
        uint16_t* filtered = tile.filtered_rows[y];
        for (int i = left_padding - 1; i >= 0; --i) filtered[i] = filtered[i + channel_count];
        for (int i = left_padding + input_count; i < padded_count; ++i)
          filtered[i] = filtered[i - channel_count];
        filter_row(horizontal, filtered, channel_count, area.width,
                   task.destination.at(area.x * channel_count, area.y + top + y));
      }
    }
    return true;
  }

  static void filter_row(const FixedPointTaps& taps, const uint16_t* padded_row, int channel_count,
                         int pixel_count, uint8_t* destination) {
    const auto filter_with_step = [&]<int kStep>() {
      taps.convolve<kStep>(padded_row + ptrdiff_t{taps.radius} * kStep, pixel_count * kStep, destination);
    };
    switch (channel_count) {
      case 1: return filter_with_step.template operator()<1>();
      case 2: return filter_with_step.template operator()<2>();
      case 3: return filter_with_step.template operator()<3>();
      default: return filter_with_step.template operator()<4>();
    }
  }
};

// Returns false, and launches nothing, for 16-bit samples or an unsharp mask, which would amplify the
// rounding error.
template <class Accessor>
bool try_launch_fixed_point(Executor& executor, const DirectFilter<Accessor>& filter,
                            std::span<const PlaneTask> tasks) {
  if constexpr (!Accessor::kIsWide) {
    if (filter.accessor.parameters.sharpen_amount > 0) return false;
    launch_stage(executor,
                 FixedPointFilter{{.accessor = {filter.accessor.parameters},
                                   .horizontal = {filter.horizontal[0], filter.horizontal[1]},
                                   .vertical = {filter.vertical[0], filter.vertical[1]}}},
                 tasks);
    return true;
  }
  return false;
}

}  // namespace cudafilters::CF_TARGET::blur
