#pragma once

#include "core/rect_math.h"
#include "meta/regions.h"

namespace cudafilters {

// Maps the input's pixels to those of an output that shows `window`, which may extend beyond the input.
struct FrameMapping {
  Window window;
  Size output_size;

  // Returns the smallest rectangle that covers `area`.
  Rect map(const Rect& area) const {
    constexpr double kRoundingError = 1e-6;
    const auto to_int = [](double value) {
      return static_cast<int>(clamp<double>(value, -kMaxCoordinate, kMaxCoordinate));
    };
    const double scale_x = output_size.width / window.width;
    const double scale_y = output_size.height / window.height;
    const int left = to_int(std::floor((area.x - window.x) * scale_x + kRoundingError));
    const int top = to_int(std::floor((area.y - window.y) * scale_y + kRoundingError));
    return {left, top,
            to_int(std::ceil((1.0 * area.x + area.width - window.x) * scale_x - kRoundingError)) - left,
            to_int(std::ceil((1.0 * area.y + area.height - window.y) * scale_y - kRoundingError)) - top};
  }

  // Returns the part of map(area) that lies within the output.
  Rect map_visible(const Rect& area) const {
    return area.empty() ? Rect{} : map(area).intersect({0, 0, output_size.width, output_size.height});
  }
};

}  // namespace cudafilters
