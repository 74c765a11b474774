// Locates the most salient object, with hysteresis between frames.
#pragma once

#include "ops/saliency/map_operations.h"

namespace cudafilters::CF_TARGET::saliency {

struct Subject {
  float x, y;  // Fractions of the map's width and height
  bool is_present;
};

struct CentroidSums {
  float x, y, weight;
  CF_DEVICE CentroidSums operator+(const CentroidSums& other) const {
    return {x + other.x, y + other.y, weight + other.weight};
  }
};

// Returns the centroid around the peak of `map`, unless that is too weak.
CF_DEVICE Subject find_subject(Block& block, const FloatImage& map, const Subject& previous) {
  const FastDivmod row_divider(map.width);
  const auto get_position = [&](int cell) {
    const Point position = row_divider.divmod(cell);
    return Subject{(to_float(position.x) + 0.5F) / to_float(map.width),
                   (to_float(position.y) + 0.5F) / to_float(map.height), true};
  };
  const auto get_gaussian_weight = [&](int cell, const Subject& center, float sigma) {
    const float dx = get_position(cell).x - center.x;
    const float dy = get_position(cell).y - center.y;
    return std::exp(-(dx * dx + dy * dy) / (2 * sigma * sigma));
  };
  // A distant peak replaces the subject only if it is 1 + kHysteresisGain times as salient.
  constexpr float kHysteresisGain = 0.6F, kHysteresisSigma = 0.12F, kCentroidSigma = 0.08F;
  const IndexedValue peak = block.reduce(
      map.size(), IndexedValue{},
      [&](int i) {
        const float hysteresis =
            previous.is_present ? kHysteresisGain * get_gaussian_weight(i, previous, kHysteresisSigma) : 0;
        return IndexedValue{map.data[i] * (1 + hysteresis), i};
      },
      ArgMax());
  if (map.data[peak.index] < kMinScore) return {};
  const CentroidSums sums = block.reduce(
      map.size(), CentroidSums{},
      [&, center = get_position(peak.index)](int i) {
        const float weight = map.data[i] * map.data[i] * get_gaussian_weight(i, center, kCentroidSigma);
        return CentroidSums{weight * get_position(i).x, weight * get_position(i).y, weight};
      },
      Plus());
  return {sums.x / sums.weight, sums.y / sums.weight, true};
}

}  // namespace cudafilters::CF_TARGET::saliency
