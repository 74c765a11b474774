// The recursive filter at full resolution. It stores no intermediate image: three sweeps over the input
// compute the vertical carries, the horizontal carries and the output (Nehab, Maximo, Lima and Hoppe 2011).
#pragma once

#include "ops/blur/iir/carries.h"
#include "ops/blur/task_kernel.h"
#include "ops/blur/tiles.h"

namespace cudafilters::CF_TARGET::blur {

enum class SweepPass { kVerticalCarries, kHorizontalCarries, kOutput };

// One segment high and eight segments of samples wide.
struct SegmentTile {
  static constexpr int kColumnCount = 8 * kSegmentLength;
  static constexpr int kRunLength = 8;             // The rows that one item loads or stores
  static constexpr int kPitch = kColumnCount + 4;  // Between the rows of one run

  float values[kSegmentLength * kPitch];

  // The padding puts each row in a different shared-memory bank, and rows kRunLength apart in adjacent banks.
  CF_DEVICE float& at(int row, int column) { return values[row * kPitch + row / kRunLength + column]; }

  CF_DEVICE void copy_column(int source, int destination) {
    for (int row = 0; row < kSegmentLength; ++row) at(row, destination) = at(row, source);
  }

  // Calls body(first_row, first_column) for each kRunLength × kLanes block. 32 consecutive items start in 32
  // different banks.
  template <class F>
  CF_DEVICE static void for_each_run(Block& block, F body) {
    block.for_each(kColumnCount / kLanes * (kSegmentLength / kRunLength),
                   [&](int i) { body(i / 8 % 4 * kRunLength, (i / 32 * 8 + i % 8) * kLanes); });
  }
};

template <class Accessor, class Filter>
struct Sweep {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = Filter::kStateCount > 2 ? 2 : 3;
  using SharedStorage = SegmentTile;

  SweepPass pass;
  Accessor accessor;
  Filter horizontal[2], vertical[2];  // By PlaneTask::filter_index

  CF_HOST_DEVICE static int get_tile_width(const PlaneTask& task) {
    return SegmentTile::kColumnCount / kSegmentLength / task.channel_count * kSegmentLength;
  }
  CF_HOST_DEVICE static int get_tiles_per_row(const PlaneTask& task) {
    return ceil_div(get_input_rect(task).width, get_tile_width(task));
  }
  static int get_tile_count(const PlaneTask& task) {
    return get_tiles_per_row(task) * ceil_div(get_input_rect(task).height, kSegmentLength);
  }

  CF_DEVICE void run(Block& block, SharedStorage& tile, const PlaneTask& task, int tile_index) const {
    const Rect input_rect = get_input_rect(task);
    const int channel_count = task.channel_count;
    // Relative to input_rect, in pixels, and a whole number of segments.
    Rect area{tile_index % get_tiles_per_row(task) * get_tile_width(task),
              tile_index / get_tiles_per_row(task) * kSegmentLength, 0, kSegmentLength};
    area.width = min(get_tile_width(task), round_up(input_rect.width, kSegmentLength) - area.x);
    const Point origin{(input_rect.x + area.x) * channel_count, input_rect.y + area.y};

    SegmentTile::for_each_run(block, [&](int row, int column) {
      if (column >= area.width * channel_count || origin.x + column >= task.get_samples_per_row()) return;
      float* destination = &tile.at(row, column);
      typename Accessor::Samples rows[SegmentTile::kRunLength];
      accessor.load_rows(task, origin.x + column, origin.y + row, rows);
      CF_UNROLL
      for (int i = 0; i < SegmentTile::kRunLength; ++i) {
        const Lanes values = accessor.decode_weighted(rows[i]);
        CF_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) destination[i * SegmentTile::kPitch + lane] = values[lane];
      }
    });
    replicate_edges(block, tile, task, input_rect.x + area.x, area.width);

    block.for_each(area.width * channel_count / kLinesPerItem, [&](int i) {
      process_segment(vertical[task.filter_index], CarryArray<Filter>(task, true),
                      {area.x * channel_count + i * kLinesPerItem, area.y / kSegmentLength},
                      pass == SweepPass::kVerticalCarries,
                      [&](int n, int lane) -> float& { return tile.at(n, i * kLinesPerItem + lane); });
    });
    if (pass == SweepPass::kVerticalCarries) return;

    block.for_each(area.width * channel_count / kLinesPerItem, [&, channel_divider =
                                                                       FastDivmod(channel_count)](int i) {
      const int row = i * kLinesPerItem % kSegmentLength;
      const auto [channel, segment] = channel_divider.divmod(i * kLinesPerItem / kSegmentLength);
      float* samples = &tile.at(row, segment * kSegmentLength * channel_count + channel);
      process_segment(
          horizontal[task.filter_index], CarryArray<Filter>(task, false),
          {area.y * channel_count + channel * kSegmentLength + row, area.x / kSegmentLength + segment},
          pass == SweepPass::kHorizontalCarries,
          [&](int n, int lane) -> float& { return samples[n * channel_count + lane * SegmentTile::kPitch]; });
    });
    if (pass == SweepPass::kHorizontalCarries) return;

    const Rect output_samples{task.strip.x * channel_count, task.strip.y, task.strip.width * channel_count,
                              task.strip.height};
    SegmentTile::for_each_run(block, [&](int row, int column) {
      if (column >= area.width * channel_count || !output_samples.contains(origin.x + column, origin.y + row))
        return;
      const float* source = &tile.at(row, column);
      Lanes rows[SegmentTile::kRunLength];
      CF_UNROLL
      for (int i = 0; i < SegmentTile::kRunLength; ++i)
        rows[i] = Lanes::generate([&](int lane) { return source[i * SegmentTile::kPitch + lane]; });
      accessor.store_rows(task, origin.x + column, origin.y + row, rows);
    });
  }

 private:
  struct SegmentIndex {
    int line, segment;
  };

  // Stores the segment's carry if is_carry_pass, and otherwise filters it in place. get_element(n, lane)
  // returns a reference to sample n of line index.line + lane.
  template <class GetElement>
  CF_DEVICE static void process_segment(const Filter& filter, const CarryArray<Filter>& carries,
                                        SegmentIndex index, bool is_carry_pass, GetElement get_element) {
    const auto get_sample = [&](int n) {
      return LineVector::generate([&](int lane) { return get_element(n, lane); });
    };
    const bool is_last_segment = index.segment == carries.segment_count - 1;
    if (is_carry_pass)
      return carries.store(index.line, index.segment, filter.compute_carry(get_sample, is_last_segment));
    LineVector outputs[kSegmentLength];
    filter.filter_segment(get_sample,
                          carries.template load<typename Filter::Carry>(index.line, index.segment),
                          is_last_segment, outputs);
    CF_UNROLL
    for (int n = 0; n < kSegmentLength; ++n) {
      CF_UNROLL
      for (int lane = 0; lane < kLinesPerItem; ++lane) get_element(n, lane) = outputs[n][lane];
    }
  }
};

template <class Accessor, class Filter>
void launch_sweeps(Executor& executor, Sweep<Accessor, Filter> sweep, std::span<const PlaneTask> tasks) {
  for (const SweepPass pass :
       {SweepPass::kVerticalCarries, SweepPass::kHorizontalCarries, SweepPass::kOutput}) {
    sweep.pass = pass;
    launch_stage(executor, sweep, tasks);
    const bool is_vertical = pass == SweepPass::kVerticalCarries;
    const Filter* filters = is_vertical ? sweep.vertical : sweep.horizontal;
    if (pass != SweepPass::kOutput)
      launch_elementwise(executor, PropagateCarries<Filter>{is_vertical, {filters[0], filters[1]}}, tasks);
  }
}

}  // namespace cudafilters::CF_TARGET::blur
