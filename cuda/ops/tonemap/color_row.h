// One row of a PixelGroup as planar floats.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET::tonemap {

// Each processing step is one loop over the row, so that options are tested per row rather than per pixel.
template <int kWidth>
struct ColorRow {
  float channel[3][kWidth];

  CF_DEVICE Color operator[](int x) const { return {channel[0][x], channel[1][x], channel[2][x]}; }

  // Sets each pixel x to get_color(x), which may read that pixel's old value.
  template <class F>
  CF_DEVICE void fill(F get_color) {
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x) {
      const Color color = get_color(x);
      CF_UNROLL
      for (int c = 0; c < 3; ++c) channel[c][x] = color[c];
    }
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
