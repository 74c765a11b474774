// The resampler on the GPU for formats whose planes are interleaved channels that need no weighting by alpha.
// Unlike Resampler, it filters a plane's channels together, and each weight serves 16 or more samples.
#pragma once

#include "image/resampler.h"

namespace cudafilters::CF_TARGET::resample {

struct PlaneScaling {
  static constexpr int kRunLength = 8;                     // Source samples per item of the vertical pass
  static constexpr int kMaxSourceWidth = 32 * kRunLength;  // Of a tile, in samples
  static constexpr int kGroupCount = 4;                    // A group is kLanes destination rows
  static constexpr int kMaxSourceHeight = 64;              // Of a group

  static constexpr int kPrefetchDepth = 8;  // Source rows

  Plane source{}, destination{};
  int channel_count = 1;
  int source_sample_count = 0;  // Per row
  Size size{};                  // Of the destination, in pixels
  ResampleAxis horizontal, vertical;
  int tile_width = get_max_tile_width();
  int group_source_height = round_up(vertical.get_max_source_count(kLanes), kPrefetchDepth);
  FastDivmod tile_divider{get_tile_column_count()}, channel_divider{channel_count};

  // Returns false if the reduction is too large for a tile.
  bool is_supported() const { return tile_width >= kRunLength && group_source_height <= kMaxSourceHeight; }
  int get_tile_count() const { return get_tile_column_count() * ceil_div(size.height, kGroupCount * kLanes); }

 private:
  int get_max_tile_width() const {
    const int source_width = (kMaxSourceWidth - kRunLength + 1) / channel_count;
    return clamp(horizontal.get_max_destination_count(source_width), 1, kMaxSourceWidth / channel_count);
  }
  int get_tile_column_count() const { return ceil_div(size.width, tile_width); }
};

// T is the type of a sample, which must be little-endian.
template <class T>
struct PlaneKernel {
  static constexpr int kGroupCount = PlaneScaling::kGroupCount, kRunLength = PlaneScaling::kRunLength;
  static constexpr int kPrefetchDepth = PlaneScaling::kPrefetchDepth;
  static constexpr int kThreads = kGroupCount * kWarpSize;
  static constexpr int kBlocksPerSm = 5;

  // Each vector holds the rows of one group.
  struct SharedStorage {
    Lanes weights[kGroupCount][PlaneScaling::kMaxSourceHeight];
    Lanes columns[kGroupCount][PlaneScaling::kMaxSourceWidth + PlaneScaling::kMaxSourceWidth / 8];

    // The padding puts columns that are eight apart in different banks.
    CF_DEVICE Lanes& at(int group, int column) { return columns[group][column + (column >> 3)]; }
  };

  PlaneScaling tasks[kMaxPlanes];
  int first_tile[kMaxPlanes + 1];  // The exclusive prefix sum of the tile counts
  int shift;
  uint32_t max_code;

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(first_tile[kMaxPlanes], [&](Block& block, SharedStorage& storage, int index) {
      const int plane = index < first_tile[1] ? 0 : index < first_tile[2] ? 1 : 2;
      const PlaneScaling& task = tasks[plane];
      const Point position = task.tile_divider.divmod(index - first_tile[plane]);
      const Rect tile = Rect{position.x * task.tile_width, position.y * kGroupCount * kLanes, task.tile_width,
                             kGroupCount * kLanes}
                            .intersect({0, 0, task.size.width, task.size.height});
      const int first_sample =
          task.horizontal.get_taps(tile.x).first * task.channel_count / kRunLength * kRunLength;
      filter_columns(block, storage, task, tile, first_sample);
      filter_rows(block, storage, task, tile, first_sample);
    });
  }

 private:
  CF_DEVICE void filter_columns(Block& block, SharedStorage& storage, const PlaneScaling& task,
                                const Rect& tile, int first_sample) const {
    const auto get_row = [&](int group, int lane) {
      return min(tile.y + group * kLanes + lane, tile.bottom() - 1);
    };
    block.for_each(Rect{0, 0, task.group_source_height, kGroupCount}, [&](int i, int group) {
      const int tap = task.vertical.get_taps(get_row(group, 0)).first + i;
      // Zeros pad the table, since a branch per row would keep the loads from being issued together.
      const bool is_used = tap < task.vertical.get_taps(get_row(group, kLanes - 1)).get_end();
      storage.weights[group][i] = Lanes::generate(
          [&](int lane) { return is_used ? task.vertical.get_weight(get_row(group, lane), tap) : 0; });
    });
    const int end_sample = task.horizontal.get_taps(tile.right() - 1).get_end() * task.channel_count;
    block.for_each(kThreads, [&](int item) {
      const int group = item / kWarpSize, column = item % kWarpSize * kRunLength;
      const int sample = first_sample + column;
      if (sample >= end_sample) return;
      const int first_tap = task.vertical.get_taps(get_row(group, 0)).first;
      const int tap_count = task.vertical.get_taps(get_row(group, kLanes - 1)).get_end() - first_tap;
      const Plane source{task.source.at(sample * static_cast<int>(sizeof(T)), first_tap), task.source.stride};
      Lanes sums[kRunLength] = {};
      Lanes weight_sums{};
      CF_NO_UNROLL
      for (int first = 0; first < tap_count; first += kPrefetchDepth) {
        PackedVector<T, kRunLength> rows[kPrefetchDepth];
        CF_UNROLL
        for (int k = 0; k < kPrefetchDepth; ++k)
          rows[k] =
              rows[k].load(source.at(0, min(first + k, tap_count - 1)), task.source_sample_count - sample);
        CF_UNROLL
        for (int k = 0; k < kPrefetchDepth; ++k) {
          const Lanes weights = storage.weights[group][first + k];
          weight_sums = weight_sums + weights;
          CF_UNROLL
          for (int i = 0; i < kRunLength; ++i)
            sums[i] = sums[i] +
                      weights * ((sizeof(T) == 1 ? rows[k].biased(i) : rows[k].biased(i, max_code << shift)) -
                                 0x1p23F);
        }
      }
      const Lanes gains =
          Lanes::generate([&](int lane) { return reciprocal(weight_sums[lane] * to_float(1 << shift)); });
      CF_UNROLL
      for (int i = 0; i < kRunLength; ++i) storage.at(group, column + i) = sums[i] * gains;
    });
  }

  CF_DEVICE void filter_rows(Block& block, SharedStorage& storage, const PlaneScaling& task, const Rect& tile,
                             int first_sample) const {
    const ResampleAxis axis = task.horizontal;
    const int channel_count = task.channel_count, stride = task.destination.stride;
    block.for_each(tile.width * channel_count, [&](int item) {
      const Point position = task.channel_divider.divmod(item);  // The channel and the pixel
      const int x = tile.x + position.y;
      const IndexRange taps = axis.get_taps(x);
      Lanes sums[kGroupCount] = {};
      float weight_sum = 0;
      CF_NO_UNROLL
      for (int tap = taps.first; tap < taps.get_end(); ++tap) {
        const float weight = axis.get_weight(x, tap);
        weight_sum += weight;
        CF_UNROLL
        for (int group = 0; group < kGroupCount; ++group)
          sums[group] =
              sums[group] + storage.at(group, tap * channel_count + position.x - first_sample) * weight;
      }
      const float gain = reciprocal(weight_sum * to_float(max_code));
      uint8_t* address =
          task.destination.at((tile.x * channel_count + item) * static_cast<int>(sizeof(T)), tile.y);
      CF_UNROLL
      for (int row = 0; row < kGroupCount * kLanes; ++row) {
        const uint32_t code =
            round_to_uint(saturate(sums[row / kLanes][row % kLanes] * gain) * to_float(max_code));
        // The rows below the tile repeat its last one.
        store_value(address + static_cast<ptrdiff_t>(min(row, tile.height - 1)) * stride,
                    static_cast<T>(code << shift));
      }
    });
  }
};

}  // namespace cudafilters::CF_TARGET::resample
