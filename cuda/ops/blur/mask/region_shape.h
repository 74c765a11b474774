#pragma once

#include "core/geometry.h"

namespace cudafilters {

// A region with elliptical corners.
struct RegionShape {
  Rect visible;       // Clipped to the frame and expanded to whole chroma samples
  Rect outline;       // As requested
  Size corner_radii;  // The semi-axes; zero for a rectangle

  // Returns a rectangle that the shape covers completely.
  Rect get_interior() const {
    if (corner_radii == Size{}) return visible;
    // A corner's arc crosses its diagonal at 1 - 1/sqrt(2) of the radius.
    const Size inset{corner_radii.width * 3 / 10 + 1, corner_radii.height * 3 / 10 + 1};
    return visible.intersect({outline.x + inset.width, outline.y + inset.height,
                              outline.width - 2 * inset.width, outline.height - 2 * inset.height});
  }

  // Returns the distance of pixel (x, y) from the shape, or 0 within it. At a corner, that is along the ray
  // from the centre of its ellipse.
  CF_HOST_DEVICE float get_distance(int x, int y) const {
    const auto dx = static_cast<float>(max(max(visible.x - x, x - visible.right() + 1), 0));
    const auto dy = static_cast<float>(max(max(visible.y - y, y - visible.bottom() + 1), 0));
    const float rect_distance = std::sqrt(dx * dx + dy * dy);
    if (corner_radii.width == 0 || corner_radii.height == 0) return rect_distance;
    const auto get_offset = [](int position, int start, int end, int radius) {
      return max(static_cast<float>(max(start - position - 1, position - end) + radius) + 0.5F, 0.0F);
    };
    const float offset_x = get_offset(x, outline.x, outline.right(), corner_radii.width);
    const float offset_y = get_offset(y, outline.y, outline.bottom(), corner_radii.height);
    const float u = offset_x / static_cast<float>(corner_radii.width);
    const float v = offset_y / static_cast<float>(corner_radii.height);
    const float relative_radius = max(std::sqrt(u * u + v * v), 1.0F);
    return max(rect_distance,
               std::sqrt(offset_x * offset_x + offset_y * offset_y) * (1 - 1 / relative_radius));
  }
};

}  // namespace cudafilters
