// Synthetic test patterns, which map (x, y) to R'G'B'.
#pragma once

#include "support/picture.h"

namespace cudafilters::test {

using Pattern = std::function<Rgb(int, int)>;

// Returns a deterministic pseudorandom value in [0, 1).
inline double hash_noise(int x, int y, int seed = 0) {
  uint32_t hash = x * 0x9e3779b1U + y * 0x85ebca77U + seed * 0xc2b2ae3dU + 1;
  for (int iteration = 0; iteration < 2; ++iteration) hash = (hash ^ hash >> 15) * 0x2c1b3c6dU;
  return (hash ^ hash >> 16) / 4294967296.0;
}

inline Rgb make_gray(double level) { return {level, level, level}; }
inline Pattern make_solid_pattern(Rgb color) {
  return [=](int /*x*/, int /*y*/) { return color; };
}

// Returns a colour pattern of sinusoids, hard-edged blocks and noise, in [min_level, max_level].
inline Pattern make_textured_pattern(int seed = 0, double min_level = 0, double max_level = 1) {
  return [=](int x, int y) {
    Rgb color;
    for (int c = 0; c < 3; ++c) {
      const double wave =
          0.5 + 0.5 * std::sin(x * (0.021 + 0.006 * c) + seed) * std::cos(y * 0.017 + c + seed);
      const double level = 0.45 * wave + 0.3 * hash_noise(x / 23, y / 17, seed) +
                           0.15 * hash_noise(x / 23, y / 17, seed + c + 1) + 0.1 * hash_noise(x, y, seed);
      color[c] = min_level + (max_level - min_level) * level;
    }
    return color;
  };
}

inline bool is_in_disc(double x, double y, double center_x, double center_y, double radius) {
  return std::hypot(x - center_x, y - center_y) < radius;
}

}  // namespace cudafilters::test
