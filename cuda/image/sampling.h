// Linear interpolation in arrays of floats, with replicated edges.
#pragma once

#include "image/samples.h"

namespace cudafilters::CF_TARGET {

// Interpolates values[0] to values[count - 1] at `position`, where value i lies at i.
CF_DEVICE float sample_linear(const float* values, int count, float position) {
  float fraction;
  const int index = split_integer_fraction(clamp(position, 0.0F, to_float(count - 1)), fraction);
  return lerp(values[index], values[min(index + 1, count - 1)], fraction);
}

// Interpolates value_at(column, row), an image of `size`, at the centre of `pixel` of another image. One
// pixel of that image spans scale_x by scale_y pixels of this one, and its centre must lie within this one.
template <class F>
CF_DEVICE float sample_bilinear(F value_at, Size size, Point pixel, float scale_x, float scale_y) {
  float fraction_x;
  float fraction_y;
  const int left = split_integer_fraction(max((to_float(pixel.x) + 0.5F) * scale_x - 0.5F, 0.0F), fraction_x);
  const int top = split_integer_fraction(max((to_float(pixel.y) + 0.5F) * scale_y - 0.5F, 0.0F), fraction_y);
  const int right = min(left + 1, size.width - 1);
  const int bottom = min(top + 1, size.height - 1);
  return lerp(lerp(value_at(left, top), value_at(right, top), fraction_x),
              lerp(value_at(left, bottom), value_at(right, bottom), fraction_x), fraction_y);
}

}  // namespace cudafilters::CF_TARGET
