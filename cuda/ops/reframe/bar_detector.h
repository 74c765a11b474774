// Finds letterbox and pillarbox bars.
#pragma once

#include "ops/saliency/saliency.h"

namespace cudafilters {

// A pair of bars is black, lies on opposite sides, and ends in a straight edge beyond which the picture is
// mostly not black. Once found, it lasts while it stays black, so dark scenes and fades do not change it.
class BarDetector {
 public:
  struct Bars {
    int leading = 0, trailing = 0;  // The line counts at the start and at the end of an axis
    int black_level = 0;
  };

  // `levels` are those of Saliency::get_line_levels() for `frame`. Except at a scene cut, new bars must
  // persist for half a second. Returns whether the picture area has changed.
  bool update(const FrameView& frame, std::span<const LineLevel> levels, uint64_t delta_ns,
              bool has_scene_cut);

  // Returns the part of `frame` between the bars, without the lines next to them that a resampler would mix
  // with them. It starts on a whole chroma sample.
  Rect get_picture_area(const FrameView& frame) const;

 private:
  struct Axis {
    Bars bars, pending_bars;
    uint64_t pending_time_ns = 0;

    void update(std::span<const LineLevel> levels, uint64_t delta_ns, bool has_scene_cut);
  };

  Size frame_size_{};
  Axis rows_, columns_;
};

}  // namespace cudafilters
