// Catmull-Rom resampling along one axis, in double precision.
#pragma once

#include "reference/color.h"

namespace cudafilters::reference {

// Keys' cubic convolution kernel with a = -1/2.
inline double evaluate_catmull_rom(double distance) {
  constexpr double kA = -0.5;
  const double t = std::abs(distance);
  if (t <= 1) return (kA + 2) * std::pow(t, 3) - (kA + 3) * t * t + 1;
  return t < 2 ? kA * (std::pow(t, 3) - 5 * t * t + 8 * t - 4) : 0;
}

struct AxisGeometry {
  double window_start, scale;
  int input_step, output_step, field_count;
  bool is_input_cosited, is_output_cosited;
};

// Resamples each row of `in` to `count` samples, and returns the rows as columns. Positions are in pixels
// from the frame's edge.
inline Channel resample_rows(const Channel& in, int count, const AxisGeometry& axis) {
  const auto get_position = [](int index, int step, bool is_cosited) {
    return index * step + (is_cosited ? 0.5 : step / 2.0);
  };
  const auto get_input_position = [&](int index) {
    return get_position(index, axis.input_step, axis.is_input_cosited);
  };
  const double spacing = axis.input_step * axis.field_count;
  Channel out(in.height, count);
  for (int index = 0; index < count; ++index) {
    const int first = index % axis.field_count;
    const int last = in.width - 1 - (in.width - 1 - first) % axis.field_count;
    const double center =
        clamp(axis.window_start + get_position(index, axis.output_step, axis.is_output_cosited) * axis.scale,
              get_input_position(first) - spacing / 2, get_input_position(last) + spacing / 2);
    double weight_sum = 0;
    for (int tap = first; tap <= last; tap += axis.field_count) {
      const double weight = evaluate_catmull_rom((get_input_position(tap) - center) / spacing /
                                                 max(axis.scale * axis.output_step / axis.input_step, 1.0));
      weight_sum += weight;
      for (int y = 0; y < in.height && weight != 0; ++y) out.at(y, index) += weight * in.at(tap, y);
    }
    for (int y = 0; y < in.height; ++y) out.at(y, index) /= weight_sum;
  }
  return out;
}

}  // namespace cudafilters::reference
