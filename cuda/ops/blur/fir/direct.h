// The FIR filter in single precision, for small sigma. One tile runs the vertical and the horizontal pass.
#pragma once

#include "ops/blur/fir/taps.h"
#include "ops/blur/tiles.h"

namespace cudafilters::CF_TARGET::blur {

template <class Accessor>
struct DirectFilter {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = Accessor::kIsWide ? 2 : 3;
  static constexpr int kRunLength = 8;  // Outputs per item, and rows per tile
  static constexpr int kVectorCount = kRunLength / kLanes;
  using SharedStorage =
      std::conditional_t<kBackend == Backend::kCpu, RowTile<kRunLength>, ColumnTile<kVectorCount>>;

  Accessor accessor;
  Taps horizontal[2], vertical[2];  // By PlaneTask::filter_index

  CF_HOST_DEVICE int get_halo(const PlaneTask& task) const {
    return round_up(horizontal[task.filter_index].radius, kLanes);
  }

  // The fewest equal tiles that fit SharedStorage.
  CF_HOST_DEVICE int get_tiles_per_row(const PlaneTask& task) const {
    return ceil_div(task.width,
                    (kTileColumnCount / task.channel_count - 2 * get_halo(task)) / kRunLength * kRunLength);
  }
  CF_HOST_DEVICE static int get_tile_width(const PlaneTask& task, int tiles_per_row) {
    return round_up(ceil_div(task.width, tiles_per_row), kRunLength);
  }
  int get_tile_count(const PlaneTask& task) const {
    return get_tiles_per_row(task) * ceil_div(task.height, kRunLength);
  }

  CF_DEVICE void run(Block& block, SharedStorage& tile, const PlaneTask& task, int tile_index) const {
    const int tiles_per_row = get_tiles_per_row(task);
    const int width = get_tile_width(task, tiles_per_row);
    const Point origin{tile_index % tiles_per_row * width, tile_index / tiles_per_row * kRunLength};
    if (origin.x >= task.width) return;
    const int channel_count = task.channel_count;
    const int halo = get_halo(task);

    block.for_each((width + 2 * halo) * channel_count / kLanes, [&](int i) {
      const int sample = (origin.x - halo) * channel_count + i * kLanes;
      if (sample < 0 || sample >= task.get_samples_per_row()) return;
      if constexpr (kBackend == Backend::kCpu) {
        tile.store_rows(i * kLanes, filter_columns_by_tap(task, sample, origin.y).values);
      } else if constexpr (Accessor::kIsMasked) {
        tile.store_rows(i * kLanes, filter_columns_by_row(task, sample, origin.y).values);
      } else {
        vertical[task.filter_index].dispatch_radius([&]<int kRadius>() {
          typename Accessor::Samples rows[kRunLength + 2 * kRadius];
          accessor.load_rows(task, sample, origin.y - kRadius, rows);
          const auto get_input = [&](int k) { return accessor.decode_weighted(rows[k]); };
          tile.store_rows(i * kLanes, convolve<kRadius>(vertical[task.filter_index], get_input).values);
        });
      }
    });
    replicate_edges(block, tile, task, origin.x - halo, width + 2 * halo);
    filter_rows(block, tile, task, origin, width);
  }

 private:
  struct OutputRun {
    Lanes values[kRunLength];
  };

  // The CPU keeps the input rows on its stack, so the radius need not be a constant.
  CF_DEVICE OutputRun filter_columns_by_tap(const PlaneTask& task, int sample, int first_row) const {
    const Taps& taps = vertical[task.filter_index];
    Lanes inputs[kRunLength + 2 * static_cast<int>(Taps::kMaxSupport)];
    for (int k = 0; k < kRunLength + 2 * taps.radius; k += 2) {
      typename Accessor::Samples rows[2];
      accessor.load_rows(task, sample, first_row - taps.radius + k, rows);
      inputs[k] = accessor.decode_weighted(rows[0]);
      inputs[k + 1] = accessor.decode_weighted(rows[1]);
    }
    OutputRun sums{};
    for (int tap = 0; tap <= 2 * taps.radius; ++tap) {
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kRunLength; ++i)
        sums.values[i] = sums.values[i] + inputs[tap + i] * taps.weights[std::abs(tap - taps.radius)];
    }
    return sums;
  }

  // A third more arithmetic than convolve(), but one instantiation serves every radius.
  CF_DEVICE OutputRun filter_columns_by_row(const PlaneTask& task, int sample, int first_row) const {
    constexpr int kPrefetchDepth = 6;
    const Taps& taps = vertical[task.filter_index];
    OutputRun sums{};
    for (int y = -taps.radius; y < kRunLength + taps.radius; y += kPrefetchDepth) {
      typename Accessor::Samples rows[kPrefetchDepth];
      accessor.load_rows(task, sample, first_row + y, rows);
      CF_UNROLL_EVERYWHERE
      for (int k = 0; k < kPrefetchDepth; ++k) {
        const Lanes input = accessor.decode_weighted(rows[k]);
        CF_UNROLL_EVERYWHERE
        for (int i = 0; i < kRunLength; ++i)
          sums.values[i] = sums.values[i] + input * taps.weights[std::abs(y + k - i)];
      }
    }
    return sums;
  }

  CF_DEVICE static int get_output_vector_count(const PlaneTask& task, Point origin, int width) {
    return ceil_div(min(width, task.width - origin.x) * task.channel_count, kLanes);
  }

  CF_DEVICE void filter_rows(Block& block, RowTile<kRunLength>& tile, const PlaneTask& task, Point origin,
                             int width) const {
    const Taps& taps = horizontal[task.filter_index];
    const int step = task.channel_count;
    const int first_column = get_halo(task) * step;
    block.for_each(get_output_vector_count(task, origin, width), [&](int i) {
      const auto load_input = [&](int row, int offset) {
        return Lanes::load(tile.values[row] + first_column + i * kLanes + offset);
      };
      Lanes rows[kRunLength];
      CF_UNROLL_EVERYWHERE
      for (int row = 0; row < kRunLength; ++row) rows[row] = load_input(row, 0) * taps.weights[0];
      for (int tap = 1; tap <= taps.radius; ++tap) {
        CF_UNROLL_EVERYWHERE
        for (int row = 0; row < kRunLength; ++row)
          rows[row] =
              rows[row] + (load_input(row, -tap * step) + load_input(row, tap * step)) * taps.weights[tap];
      }
      accessor.store_rows(task, origin.x * task.channel_count + i * kLanes, origin.y, rows);
    });
  }

  CF_DEVICE void filter_rows(Block& block, ColumnTile<kVectorCount>& tile, const PlaneTask& task,
                             Point origin, int width) const {
    const int channel_count = task.channel_count;
    const int halo = get_halo(task);

    // A run is kRunLength pixels of one channel. Each of the tile's two vectors has `run_count` of them.
    const int run_count = width / kRunLength * channel_count;
    const auto get_first_column = [&, channel_divider = FastDivmod(channel_count)](int i) {
      const auto [channel, run_index] = channel_divider.divmod(i < run_count ? i : i - run_count);
      return run_index * kRunLength * channel_count + channel;
    };
    block.transform_in_place(
        run_count * kVectorCount,
        [&](int i) {
          OutputRun result;
          horizontal[task.filter_index].dispatch_radius([&]<int kRadius>() {
            const int first_column = get_first_column(i) + (halo - kRadius) * channel_count;
            result = convolve<kRadius>(horizontal[task.filter_index], [&](int k) {
              return tile.at(i < run_count ? 0 : 1, first_column + k * channel_count);
            });
          });
          return result;
        },
        [&](int i, const OutputRun& result) {
          CF_UNROLL
          for (int k = 0; k < kRunLength; ++k)
            tile.at(i < run_count ? 0 : 1, get_first_column(i) + k * channel_count) = result.values[k];
        });

    block.for_each(get_output_vector_count(task, origin, width), [&](int i) {
      Lanes rows[kRunLength];
      tile.load_rows(i * kLanes, rows);
      accessor.store_rows(task, origin.x * channel_count + i * kLanes, origin.y, rows);
    });
  }

  template <int kRadius, class GetInput>
  CF_DEVICE static OutputRun convolve(const Taps& taps, GetInput get_input) {
    OutputRun sums{};
    // The outer loop is over inputs, which keeps each one's live range short.
    CF_UNROLL
    for (int k = 0; k < kRunLength + 2 * kRadius; ++k) {
      const Lanes input = get_input(k);
      CF_UNROLL
      for (int i = 0; i < kRunLength; ++i) {
        const int distance = k - kRadius > i ? k - kRadius - i : i - k + kRadius;
        if (distance <= kRadius) sums.values[i] = sums.values[i] + input * taps.weights[distance];
      }
    }
    return sums;
  }
};

}  // namespace cudafilters::CF_TARGET::blur
