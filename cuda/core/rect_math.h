// Host functions on rectangles.
#pragma once

#include "core/geometry.h"

namespace cudafilters {

// A rectangle in pixels that may be fractional.
struct Window {
  double x = 0, y = 0, width = 0, height = 0;

  static Window from_rect(const Rect& area) {
    return {1.0 * area.x, 1.0 * area.y, 1.0 * area.width, 1.0 * area.height};
  }

  // Rounds each edge to the nearest pixel.
  Rect round() const {
    const auto to_int = [](double value) { return static_cast<int>(std::lround(value)); };
    return {to_int(x), to_int(y), to_int(x + width) - to_int(x), to_int(y + height) - to_int(y)};
  }

  bool operator==(const Window&) const = default;
};

inline double get_center_x(const Rect& area) { return area.x + area.width / 2.0; }
inline double get_center_y(const Rect& area) { return area.y + area.height / 2.0; }

inline Rect get_bounding_box(const Rect& a, const Rect& b) {
  const int left = min(a.x, b.x);
  const int top = min(a.y, b.y);
  return {left, top, max(a.right(), b.right()) - left, max(a.bottom(), b.bottom()) - top};
}

}  // namespace cudafilters
