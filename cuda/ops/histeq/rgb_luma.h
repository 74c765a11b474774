// Reads and changes the luma of RGB pixels.
#pragma once

#include "image/samples.h"

namespace cudafilters::CF_TARGET::histeq {

// In 16-bit fixed point, so that every backend computes the same level. The default is BT.709's R, G and B.
struct LumaWeights {
  uint32_t values[3] = {13933, 46871, 4732};

  CF_DEVICE int get_luma(uint32_t first, uint32_t second, uint32_t third) const {
    return static_cast<int>((values[0] * first + values[1] * second + values[2] * third + 32768) >> 16);
  }
};

// Returns `rgb` with `new_luma`, and with its chroma reduced as needed to keep every channel in `range`.
CF_DEVICE Color replace_luma(const Color& rgb, float old_luma, float new_luma, CodeRange range) {
  const float upper_excursion = rgb.get_max() - old_luma;
  const float lower_excursion = old_luma - rgb.get_min();
  const float headroom = max(to_float(range.white), rgb.get_max()) - new_luma;
  const float footroom = new_luma - min(to_float(range.black), rgb.get_min());
  const float chroma_scale = min(upper_excursion > headroom ? headroom * reciprocal(upper_excursion) : 1.0F,
                                 lower_excursion > footroom ? footroom * reciprocal(lower_excursion) : 1.0F);
  return {new_luma + chroma_scale * (rgb[0] - old_luma), new_luma + chroma_scale * (rgb[1] - old_luma),
          new_luma + chroma_scale * (rgb[2] - old_luma)};
}

}  // namespace cudafilters::CF_TARGET::histeq
