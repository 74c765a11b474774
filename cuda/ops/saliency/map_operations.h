// Block-wide operations on one map in shared memory.
#pragma once

#include "ops/saliency/pyramid.h"
#include "ops/saliency/saliency.h"

namespace cudafilters::CF_TARGET::saliency {

// A saliency map whose maximum is below this has no regions and no subject.
constexpr float kMinScore = 0.25F;

struct MapStorage {
  float cells[kMaxMapCellCount];
  float temporary[kMaxMapCellCount];                                 // Overwritten by blur_map()
  float excitation[kMaxMapCellCount], inhibition[kMaxMapCellCount];  // Overwritten by normalize_map()
  float taps[kMaxMapSide];
};

struct IndexedValue {
  float value;
  int index;
};

// Returns the operand with the greater value, or on a tie the one with the lower index.
struct ArgMax {
  CF_DEVICE IndexedValue operator()(const IndexedValue& a, const IndexedValue& b) const {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
  }
};

CF_DEVICE float find_maximum(Block& block, const FloatImage& map) {
  return block.reduce(map.size(), 0.0F, [&](int i) { return map.data[i]; }, Maximum());
}

// Compares (x, y) with its eight neighbours. Among values equal to within `tolerance`, the first in row-major
// order is the maximum.
CF_DEVICE bool is_local_maximum(const FloatImage& map, int x, int y, float tolerance = 0) {
  const float value = map.at(x, y);
  bool is_maximum = true;
  CF_UNROLL
  for (int i = 0; i < 9; ++i) {
    const int neighbor_x = x + i % 3 - 1;
    const int neighbor_y = y + i / 3 - 1;
    if (i != 4 && map.get_bounds().contains(neighbor_x, neighbor_y)) {
      is_maximum = is_maximum && (i < 4 ? value - tolerance > map.at(neighbor_x, neighbor_y)
                                        : value + tolerance >= map.at(neighbor_x, neighbor_y));
    }
  }
  return is_maximum;
}

// A Gaussian blur, renormalised over the taps that lie within the map. `relative_sigma` is a fraction of the
// map's longer side. `output` may be map.data.
CF_DEVICE void blur_map(Block& block, MapStorage& storage, const FloatImage& map, float relative_sigma,
                        float* output) {
  const int longer_side = max(map.width, map.height);
  const float sigma = relative_sigma * to_float(longer_side);
  const int radius = min(static_cast<int>(3 * sigma) + 1, longer_side - 1);
  block.for_each(radius + 1, [&](int n) {
    storage.taps[n] = std::exp(-to_float(n * n) * reciprocal(2 * sigma * sigma + 1e-6F));
  });
  const auto convolve = [&](const float* line, int stride, int center, int count) {
    float sum = 0;
    float weight_sum = 0;
    for (int n = max(center - radius, 0); n <= min(center + radius, count - 1); ++n) {
      const float tap = storage.taps[n > center ? n - center : center - n];
      sum += tap * line[n * stride];
      weight_sum += tap;
    }
    return sum * reciprocal(weight_sum);
  };
  block.for_each(map.get_bounds(), [&](int x, int y) {
    storage.temporary[y * map.width + x] = convolve(&map.at(0, y), 1, x, map.width);
  });
  block.for_each(map.get_bounds(), [&](int x, int y) {
    output[y * map.width + x] = convolve(storage.temporary + x, map.width, y, map.height);
  });
}

// The paper's operator N(·), which weights a map with one strong peak above a map with many. The map is
// divided by at least `min_peak`, so noise is not amplified to 1. Returns a gain that the caller must apply
// to `map`.
CF_DEVICE float normalize_map(Block& block, MapStorage& storage, const FloatImage& map,
                              Saliency::Normalization method, float min_peak) {
  if (method == Saliency::Normalization::kIterative) {
    // Itti and Koch 2001: short-range excitation and long-range inhibition.
    constexpr int kIterationCount = 3;
    constexpr float kExcitation = 0.5F, kInhibition = 5, kConstantInhibition = 0.02F;
    float gain = reciprocal(max(find_maximum(block, map), min_peak));
    for (int iteration = 0; iteration < kIterationCount; ++iteration, gain = 1) {
      blur_map(block, storage, map, 0.02F, storage.excitation);
      blur_map(block, storage, map, 0.25F, storage.inhibition);
      block.for_each(map.size(), [&](int i) {
        map.data[i] = max(
            gain * (map.data[i] + kExcitation * storage.excitation[i] - kInhibition * storage.inhibition[i]) -
                kConstantInhibition,
            0.0F);
      });
    }
    return 0.5F;
  }

  struct PeakSums {
    float value, count;
    CF_DEVICE PeakSums operator+(const PeakSums& other) const {
      return {value + other.value, count + other.count};
    }
  };
  const float maximum = find_maximum(block, map);
  if (maximum <= 0) return 0;
  constexpr float kTieTolerance =
      1e-4F;  // Keeps rounding errors from changing a symmetric shape's peak count
  const FastDivmod row_divider(map.width);
  const PeakSums peaks = block.reduce(
      map.size(), PeakSums{},
      [&](int i) {
        // A peak's weight rises from 0 to 1 between 5% and 15% of `maximum`, so that the gain is continuous.
        const float relative_value = map.data[i] * reciprocal(maximum);
        const float weight =
            is_local_maximum(map, row_divider.divmod(i).x, row_divider.divmod(i).y, kTieTolerance * maximum)
                ? saturate(10 * relative_value - 0.5F)
                : 0;
        return PeakSums{weight * relative_value, weight};
      },
      Plus());
  // The global maximum enters the mean as 0, so a map with two equal peaks keeps a gain above 0.
  const float prominence = 1 - max(peaks.value - 1, 0.0F) * reciprocal(max(peaks.count, 1.0F));
  return prominence * prominence * reciprocal(max(maximum, min_peak));
}

}  // namespace cudafilters::CF_TARGET::saliency
