// Iteration over all or a subsample of a frame's pixel groups.
#pragma once

#include "image/pixel_group_io.h"

namespace cudafilters::CF_TARGET::tonemap {

// Contains one group row in every `row_step`, a power of two. The selected row changes every kPhaseWidth
// pixels, so that every row and column of the frame is sampled.
template <class Group>
struct PixelGroupRange {
  EvenPartition partition;
  int row_step;

  static PixelGroupRange create(const ImageView& frame, int row_step, int part_count) {
    return {{{Group::get_column_count(frame), ceil_div(Group::get_row_count(frame), row_step)}, part_count},
            row_step};
  }

  // Calls body(group, origin) for each group in `part` of the partition.
  template <class F>
  CF_DEVICE void for_each(Block& block, const ImageView& frame, int part, F body) const {
    constexpr int kPhaseWidth = 64;
    const IndexRange indices = partition.get_range(part);
    block.for_each(indices.count, [&](int i) {
      Point position = partition.get_position(indices.first + i);
      position.y = position.y * row_step + (position.x * Group::kWidth / kPhaseWidth & (row_step - 1));
      if (position.y < Group::get_row_count(frame))
        body(load_group<Group>(frame, Group::get_origin(position)), Group::get_origin(position));
    });
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
