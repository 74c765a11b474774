// Reads the prepared patch on the background's sample grids, and classifies its pixels.
#pragma once

#include "ops/blend/level.h"
#include "ops/blend/patch_conversion.h"

namespace cudafilters::CF_TARGET::blend {

struct PatchSample {
  float source;  // The patch's code
  float guide;   // The code whose gradient is the guidance field. Equals `source` unless monochrome.
  float alpha;   // 0 outside the mask
};

// Coordinates are the frame's, in pixels.
struct PatchSampler {
  Plane pixels;  // Starts at the corner of `bounds`
  Rect bounds;   // The part of the patch that is inside the frame
  // From the 16-bit codes to one component's PatchSample.
  Color source_weights{}, guide_weights{};
  float guide_offset = 0;
  const uint32_t* max_alpha;  // Before scaling
  int max_soft_edge_width;

  // Returns a sampler for `component` of `frame`. A monochrome guide is the grey with the patch's luma.
  PatchSampler select_component(int component, const FrameView& frame, bool is_monochrome) const {
    PatchSampler sampler = *this;
    const float scale = 1 / get_prepared_code_scale(frame.format);
    sampler.guide_weights[component] = sampler.source_weights[component] = scale;
    if (!is_monochrome) return sampler;
    const Affine to_rgb = get_codes_to_rgb(frame.format, frame.color);
    const Affine to_codes = get_rgb_to_codes(frame.format, frame.color);
    const Colorimetry& color = frame.color;
    const Color weights = Color{static_cast<float>(color.kr), static_cast<float>(1 - color.kr - color.kb),
                                static_cast<float>(color.kb)} *
                          to_codes.row[component].dot({1, 1, 1});
    for (int c = 0; c < 3; ++c)
      sampler.guide_weights[c] = scale * weights.dot({to_rgb.row[0][c], to_rgb.row[1][c], to_rgb.row[2][c]});
    sampler.guide_offset = to_codes.offset[component] + weights.dot(to_rgb.offset);
    return sampler;
  }

  CF_DEVICE PatchSample sample_pixel(int x, int y) const {
    const PreparedPixel pixel = load_pixel(x, y);
    return make_sample(get_codes(pixel), to_float(pixel[3]) * (1.0F / 0xffff));
  }

  // Averages `footprint`, which is at most 2×2 pixels. Alpha is 0 if any of them is outside the mask.
  CF_DEVICE PatchSample sample_footprint(const Rect& footprint) const {
    if (!contains(footprint)) return {};
    Color sum{};
    float alpha_sum = 0;
    bool is_covered = true;
    CF_UNROLL_EVERYWHERE
    for (int corner = 0; corner < 4; ++corner) {
      const PreparedPixel pixel = load_pixel(corner % 2 == 0 ? footprint.x : footprint.right() - 1,
                                             corner / 2 == 0 ? footprint.y : footprint.bottom() - 1);
      const Color codes = get_codes(pixel);
      sum = {sum[0] + codes[0], sum[1] + codes[1], sum[2] + codes[2]};
      alpha_sum += to_float(pixel[3]);
      is_covered &= pixel[3] > 0;
    }
    return make_sample(sum * 0.25F, is_covered ? alpha_sum * (0.25F / 0xffff) : 0);
  }

  CF_DEVICE bool contains(const Rect& area) const {
    return bounds.contains(area.x, area.y) && bounds.contains(area.right() - 1, area.bottom() - 1);
  }

  // Returns alpha in 8 bits, which hides the rounding errors of scaling.
  CF_DEVICE uint32_t load_alpha(int x, int y) const { return to_8_bits(load_pixel(x, y)[3]); }

  // Whether the pixel, whose load_alpha() is `alpha`, is in the mask and not on a soft edge. It is on one if
  // it is faint, or if alpha falls strictly from it to a faint pixel along its row or column. A soft edge's
  // colour is mixed with that of the former background.
  CF_DEVICE bool is_solid(int x, int y, uint32_t alpha) const {
    const uint32_t opaque = to_8_bits(*max_alpha);
    const auto is_faint = [&](uint32_t value) { return 20 * value <= 9 * opaque; };
    if (is_faint(alpha)) return false;
    if (alpha >= opaque) return true;
    CF_NO_UNROLL
    for (int side = 0; side < 4; ++side) {
      const Point step = get_neighbor_offset(side);
      uint32_t previous = alpha;
      CF_NO_UNROLL
      for (int i = 1; i <= max_soft_edge_width && bounds.contains(x + i * step.x, y + i * step.y); ++i) {
        const uint32_t next = load_alpha(x + i * step.x, y + i * step.y);
        if (is_faint(next)) return false;
        if (next >= previous) break;
        previous = next;
      }
    }
    return true;
  }

 private:
  CF_DEVICE static uint32_t to_8_bits(uint32_t alpha) { return (alpha + 128) / 257; }
  CF_DEVICE static Color get_codes(const PreparedPixel& pixel) {
    return {to_float(pixel[0]), to_float(pixel[1]), to_float(pixel[2])};
  }

  CF_DEVICE PreparedPixel load_pixel(int x, int y) const {
    return PreparedPixel::load(
        pixels.at((x - bounds.x) * static_cast<int>(sizeof(PreparedPixel)), y - bounds.y));
  }

  CF_DEVICE PatchSample make_sample(const Color& codes, float alpha) const {
    return {source_weights.dot(codes), guide_weights.dot(codes) + guide_offset, alpha};
  }
};

}  // namespace cudafilters::CF_TARGET::blend
