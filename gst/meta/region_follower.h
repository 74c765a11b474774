// Follows one of several tracked regions from frame to frame, and filters its detector's jitter.
#pragma once

#include <optional>
#include <span>

#include "core/geometry.h"

namespace cudafilters {

class RegionFollower {
 public:
  // Advances by one frame. Returns the filtered rectangle of the region that matches the previous frame's, or
  // else of the largest one. Returns nullopt if `regions` has none that is not empty.
  std::optional<Rect> follow_region(std::span<const Rect> regions);

 private:
  // The region's extent along one axis, in pixels.
  struct Extent {
    double center, length;
    int rounded_length;

    static Extent make(int start, int size) { return {start + size / 2.0, 1.0 * size, size}; }
    void move_toward(int start, int size);
    int get_start() const;
  };

  std::optional<Rect> previous_region_;
  Extent horizontal_{}, vertical_{};
};

}  // namespace cudafilters
