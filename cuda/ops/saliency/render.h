// The kernel that writes the output frame.
#pragma once

#include "image/pixel_group.h"
#include "ops/saliency/pyramid.h"
#include "ops/saliency/saliency.h"

namespace cudafilters::CF_TARGET::saliency {

// Writes the map in greyscale or, with kIsOverlay, as a heat map over the input with each region's outline.
template <bool kIs420, bool kIsOverlay>
struct RenderMapKernel {
  using Group = PixelGroup<kIs420>;
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 3;
  using SharedStorage = NoSharedStorage;

  ImageView in, out;
  Affine to_codes;  // From R'G'B' in which 1 is SDR white
  FloatImage map;
  Rect area;  // The pixels that the map covers; the others have a saliency of 0
  const Saliency::Result* result;

  CF_HOST_DEVICE int get_group_count() const {
    return Group::get_column_count(out) * Group::get_row_count(out);
  }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    const FastDivmod row_divider(Group::get_column_count(out));
    const float scale_x = to_float(map.width) / to_float(area.width);
    const float scale_y = to_float(map.height) / to_float(area.height);
    grid.for_each(get_group_count(), [&](int i) {
      const Point origin = Group::get_origin(row_divider.divmod(i));
      float values[Group::kHeight][Group::kWidth];
      Group::for_each_pixel([&](int x, int y) {
        const Point pixel{min(origin.x + x, out.width - 1) - area.x,
                          min(origin.y + y, out.height - 1) - area.y};
        const Point nearest{clamp(pixel.x, 0, area.width - 1), clamp(pixel.y, 0, area.height - 1)};
        values[y][x] = map.sample_upscaled(nearest.x, nearest.y, scale_x, scale_y) *
                       (pixel.x == nearest.x && pixel.y == nearest.y ? 1.0F : 0.0F);
      });
      Group group{};
      if (kIsOverlay || out.format.components == 4) group = Group::load(in, origin);
      if constexpr (kIsOverlay) {
        constexpr float kMaxOpacity = 0.7F;
        alpha_blend(group, [&](int x, int y) {
          return OverlayColor{get_heat_map_color(values[y][x]), kMaxOpacity * values[y][x]};
        });
        for (int k = 0; k < result->count; ++k) draw_outline(group, origin, result->regions[k].area);
      } else {
        alpha_blend(
            group, [&](int x, int y) { return OverlayColor{{values[y][x], values[y][x], values[y][x]}, 1}; });
      }
      group.store(out, origin);
    });
  }

 private:
  struct OverlayColor {
    Color rgb;
    float opacity;
  };

  // Purple at 0, red at 0.5 and yellow at 1.
  CF_DEVICE static Color get_heat_map_color(float value) {
    return {saturate(0.3F + 1.4F * value), saturate(2 * value - 1), saturate(0.6F - 1.2F * value)};
  }

  // Blends get_color(x, y) over `group`. A 4:2:0 chroma sample uses the colour of its top left pixel.
  template <class F>
  CF_DEVICE void alpha_blend(Group& group, F get_color) const {
    Group::for_each_pixel([&](int x, int y) {
      const OverlayColor color = get_color(x, y);
      const Color codes = to_codes(color.rgb);
      group.first[y][x] = lerp(group.first[y][x], codes[0], color.opacity);
      if (kIs420 && (x % 2 != 0 || y != 0)) return;
      CF_UNROLL
      for (int c = 0; c < 2; ++c) {
        float& code = group.chroma[c][y >> Group::kShift][x >> Group::kShift];
        code = lerp(code, codes[c + 1], color.opacity);
      }
    });
  }

  // Draws a white outline inside `outer`, 2 pixels wide per 720 of the frame's shorter side, rounded up.
  CF_DEVICE void draw_outline(Group& group, Point origin, const Rect& outer) const {
    const Rect inner = outer.inflate(-2 * ceil_div(min(out.width, out.height), 720));
    const Rect group_bounds{origin.x, origin.y, Group::kWidth, Group::kHeight};
    if (outer.intersect(group_bounds).empty() ||
        (inner.contains(group_bounds.x, group_bounds.y) &&
         inner.contains(group_bounds.right(), group_bounds.bottom())))
      return;
    alpha_blend(group, [&](int x, int y) {
      return OverlayColor{
          {1, 1, 1},
          outer.contains(origin.x + x, origin.y + y) && !inner.contains(origin.x + x, origin.y + y) ? 1.0F
                                                                                                    : 0.0F};
    });
  }
};

}  // namespace cudafilters::CF_TARGET::saliency
