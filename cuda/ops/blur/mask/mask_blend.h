// Blends the input with its filtered copy, by the mask.
#pragma once

#include "ops/blur/mask/coverage.h"
#include "ops/blur/plane_task.h"

namespace cudafilters::CF_TARGET::blur {

// Interpolates from task.source to task.filtered, or to fill_codes if task.filtered is null.
template <class Accessor>
struct MaskBlend {
  static constexpr int kTileHeight = 4;

  Accessor accessor;
  bool is_inside_mode;
  float fill_codes[2][4];  // By PlaneTask::filter_index, then channel

  CF_HOST_DEVICE static Size get_extent(const PlaneTask& task) {
    return {task.get_vectors_per_row(), task.height};
  }

  CF_DEVICE void run(const PlaneTask& task, int column, int row) const {
    const FastDivmod channel_divider(task.channel_count);
    const int sample = column * kLanes;
    // Returns the channel as x and the pixel as y.
    const auto locate_sample = [&](int lane) {
      return channel_divider.divmod(min(sample + lane, task.get_samples_per_row() - 1));
    };
    const auto load_codes = [&](const Plane& plane) {
      return accessor.decode(Accessor::Samples::load(plane.at(sample * (Accessor::kIsWide ? 2 : 1), row),
                                                     task.get_samples_per_row() - sample));
    };
    const Lanes original = load_codes(task.source);
    const Lanes filtered =
        task.filtered.data != nullptr
            ? load_codes(task.filtered)
            : Lanes::generate([&](int lane) { return fill_codes[task.filter_index][locate_sample(lane).x]; });
    const Lanes blended[] = {Lanes::generate([&](int lane) {
      return lerp(
          original[lane], filtered[lane],
          get_blend_weight(task.coverage.data == nullptr ? 0 : task.load_coverage(locate_sample(lane).y, row),
                           is_inside_mode));
    })};
    accessor.store_codes(task, sample, row, blended);
  }
};

}  // namespace cudafilters::CF_TARGET::blur
