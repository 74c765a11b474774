// The recursive Gaussian on the decimated image. A tile holds whole lines, so one launch filters an axis.
#pragma once

#include "ops/blur/iir/recursive_filter.h"

namespace cudafilters::CF_TARGET::blur {

// Filters columns and stores them as rows. The first pass goes from task.intermediate to task.auxiliary, and
// the second filters the other axis and restores the orientation.
struct TransposingFilter {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 2;
  static constexpr int kMaxItemCount = 1024;

  struct SharedStorage {
    RecursiveGaussian::Carry carries[kMaxItemCount];
  };

  bool is_second_pass;
  RecursiveGaussian filters[2];  // By PlaneTask::filter_index

  CF_HOST_DEVICE static PlanarFloatImage get_image(const PlaneTask& task, bool is_transposed) {
    return is_transposed ? task.intermediate.make_transposed(task.auxiliary) : task.intermediate;
  }
  CF_HOST_DEVICE static int get_segment_count(const PlanarFloatImage& input) {
    return ceil_div(input.height, kSegmentLength);
  }
  // A group is kLinesPerItem lines.
  CF_HOST_DEVICE static int get_groups_per_tile(const PlanarFloatImage& input) {
    return min(kMaxItemCount / get_segment_count(input), kLinesPerItem == 1 ? 8 : 2);
  }
  CF_HOST_DEVICE static int get_tiles_per_plane(const PlanarFloatImage& input) {
    return ceil_div(input.width, get_groups_per_tile(input) * kLinesPerItem);
  }
  int get_tile_count(const PlaneTask& task) const {
    return get_tiles_per_plane(get_image(task, is_second_pass)) * task.intermediate.plane_count;
  }

  CF_DEVICE void run(Block& block, SharedStorage& storage, const PlaneTask& task, int tile_index) const {
    const PlanarFloatImage input = get_image(task, is_second_pass);
    const PlanarFloatImage output = get_image(task, !is_second_pass);
    const RecursiveGaussian filter = filters[task.filter_index];
    const int plane = tile_index / get_tiles_per_plane(input);
    const int first_line =
        tile_index % get_tiles_per_plane(input) * get_groups_per_tile(input) * kLinesPerItem;
    const Rect items{0, 0, min(get_groups_per_tile(input), ceil_div(input.width - first_line, kLinesPerItem)),
                     get_segment_count(input)};
    const auto get_carry = [&](int group, int segment) -> RecursiveGaussian::Carry& {
      return storage.carries[segment * items.width + group];
    };
    const auto make_sample_loader = [&](int group, int segment) {
      return [column = input.get_row(plane, 0) + first_line + group * kLinesPerItem,
              first_row = segment * kSegmentLength, last_row = input.height - 1, pitch = input.get_pitch()](
                 int n) { return LineVector::load(column + min(first_row + n, last_row) * pitch); };
    };

    block.for_each(items, [&](int group, int segment) {
      get_carry(group, segment) =
          filter.compute_carry(make_sample_loader(group, segment), segment == items.height - 1);
    });
    block.for_each(Rect{0, 0, RecursiveGaussian::kStateCount, items.width}, [&](int state_index, int group) {
      filters[task.filter_index].propagate_carries<1>(
          state_index, items.height,
          [&](int segment) {
            return RecursiveGaussian::SingleCarry{get_carry(group, segment).base,
                                                  get_carry(group, segment).states[state_index]};
          },
          [&](int segment, const RecursiveGaussian::State& state) {
            get_carry(group, segment).states[state_index] = state;
          });
    });
    block.for_each(items, [&](int group, int segment) {
      LineVector outputs[kSegmentLength];
      filter.filter_segment(make_sample_loader(group, segment), get_carry(group, segment),
                            segment == items.height - 1, outputs);
      CF_UNROLL
      for (int lane = 0; lane < kLinesPerItem; ++lane) {
        const int line = first_line + group * kLinesPerItem + lane;
        if (line >= input.width) break;
        float* row = output.get_row(plane, line) + segment * kSegmentLength;
        CF_UNROLL
        for (int n = 0; n < kSegmentLength; n += kLanes)
          Lanes::generate([&](int k) { return outputs[n + k][lane]; }).store(row + n);
      }
    });
  }
};

}  // namespace cudafilters::CF_TARGET::blur
