// Synthetic noise, and the statistics that measure it.
#pragma once

#include <numbers>

#include "support/patterns.h"

namespace cudafilters::test {

// Returns a deterministic value from the standard normal distribution.
inline double hash_gaussian(int x, int y, int seed) {
  return std::sqrt(-2 * std::log(1 - hash_noise(x, y, 2 * seed + 1000))) *
         std::cos(2 * std::numbers::pi * hash_noise(x, y, 2 * seed + 1001));
}

// Adds white noise to the colour components. `deviation` is in codes.
inline Picture add_noise(Picture picture, double deviation, int seed) {
  for (int c = 0; c < min(picture.format().components, 3); ++c) {
    for (int y = 0; y < picture.get_layout().get_row_count(c); ++y) {
      for (int x = 0; x < picture.get_layout().get_column_count(c); ++x)
        picture.set_rounded_sample(
            c, x, y, picture.get_sample(c, x, y) + deviation * hash_gaussian(x, y, 3 * seed + c));
    }
  }
  return picture;
}

inline Picture make_gray_picture(const char* format, int width, int height,
                                 const std::function<double(int, int)>& get_code) {
  return Picture(format, width, height).set_samples({Channel::generate(width, height, get_code)});
}

// Returns the root of the mean squared difference in component 0, in codes, within `area` or the whole frame.
inline double compute_rms_error(const Picture& a, const Picture& b,
                                Rect area = {0, 0, kMaxFrameSide, kMaxFrameSide}) {
  area = area.intersect(a.get_layout().get_bounds());
  return std::sqrt(
      Channel::generate(area.width, area.height, [&](int x, int y) {
        return std::pow(a.get_sample(0, area.x + x, area.y + y) - b.get_sample(0, area.x + x, area.y + y), 2);
      }).get_mean());
}

struct Distribution {
  double mean, deviation;
};

inline Distribution compute_distribution(const std::vector<double>& values) {
  double sum = 0;
  double squared_sum = 0;
  for (const double value : values) {
    sum += value;
    squared_sum += value * value;
  }
  const auto count = static_cast<double>(values.size());
  return {sum / count, std::sqrt(squared_sum / count - sum * sum / (count * count))};
}

}  // namespace cudafilters::test
