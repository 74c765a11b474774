// Detects a fade: a change of gain and offset that explains the difference between two histograms.
#pragma once

#include "image/sampling.h"
#include "temporal/scene_cut.h"

namespace cudafilters::CF_TARGET {

// Maps a position among the current frame's bins to the previous frame's. Bin i spans i to i + 1.
struct BinTransform {
  float gain = 1, offset = 0;

  CF_DEVICE float operator()(float position) const { return gain * position + offset; }
};

struct Fade {
  bool is_detected;
  float gain, offset;

  CF_DEVICE BinTransform get_transform() const { return {gain, offset}; }
};

// Returns the previous frame's curve value for a level. A curve that lags a fade sends the frame far from
// both its last and its final brightness, so during one the history may not deviate from `current` by more
// than `fade_compensated` does.
CF_DEVICE float limit_history(float history, float fade_compensated, float current) {
  return clamp(history, min(fade_compensated, current), max(fade_compensated, current));
}

// In units of bins.
struct Moments {
  float mean;
  float deviation;  // The mean absolute deviation from the median
};

// A cumulative histogram in units of 1 / kCdfOne.
template <int kBins>
struct Cdf {
  float at_edge[kBins + 1];
  Moments moments;

  // The whole warp calls this, and may then read at_edge from index 1 on. `total` is the sum of
  // count_at(bin).
  template <class F>
  CF_DEVICE Moments fill(const Warp& warp, uint32_t total, F count_at) {
    const float scale = kCdfOne * reciprocal(to_float(max(total, 1U)));
    float area_below = 0;
    float area_to_median = 0;
    warp.inclusive_sum<kBins>(count_at, [&](int bin, uint32_t sum) {
      const float value = at_edge[bin + 1] = to_float(sum) * scale;
      area_below += value;
      area_to_median += min(value, kCdfOne - value);
    });
    const auto integrate = [&](float area) {
      return to_float(warp.reduce_sum(round_to_uint(max(area, 0.0F) * (1.0F / 16)))) * (16.0F / kCdfOne);
    };
    constexpr float kMinDeviation = 0.25F;  // Of a uniform distribution over one bin
    const Moments result{.mean = kBins + 0.5F - integrate(area_below),
                         .deviation = max(integrate(area_to_median), kMinDeviation)};
    warp.invoke_one([&] {
      at_edge[0] = 0;
      moments = result;
    });
    return result;
  }
};

// Fits the transform that equates the mean and the deviation of the two histograms. It is a fade if that
// leaves a smaller earth mover's distance than get_previous_cdf(edge), the previous frame's CDF at the same
// level. An entering object changes both moments too, and fails that test. The whole warp calls this.
template <int kBins, class F>
CF_DEVICE Fade detect_fade(const Warp& warp, const Cdf<kBins>& current, Moments current_moments,
                           const Cdf<kBins>& previous, F get_previous_cdf) {
  const float gain = previous.moments.deviation * reciprocal(current_moments.deviation);
  const BinTransform fitted{gain, previous.moments.mean - gain * current_moments.mean};
  float improvement = 0;
  warp.for_each<kBins>([&](int bin) {
    const float value = current.at_edge[bin + 1];
    improvement += std::abs(value - get_previous_cdf(bin + 1)) -
                   std::abs(value - sample_linear(previous.at_edge, kBins + 1, fitted(to_float(bin + 1))));
  });
  const uint32_t total_improvement = warp.reduce_sum(static_cast<uint32_t>(static_cast<int>(improvement)));
  return {static_cast<int>(total_improvement) > 0, fitted.gain, fitted.offset};
}

}  // namespace cudafilters::CF_TARGET
