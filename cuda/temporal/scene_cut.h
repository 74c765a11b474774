// Detects a scene cut from the histograms of two consecutive frames.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

// The fixed-point value of a cumulative distribution that includes every pixel.
constexpr uint32_t kCdfOne = 1U << 16;

// A cut needs pixels to move by 1/16 of the range on average (the earth mover's distance), and 1/4 of them to
// cross one level (the Kolmogorov-Smirnov distance). A fade fails the first test, and an entering object the
// second. Dark shots differ less, so 1/6 of `mean_level` suffices too, down to a floor that noise and
// quantisation to `bin_count` bins stay under. The first three arguments are in units of 1 / kCdfOne.
CF_DEVICE bool is_scene_cut(uint32_t mean_cdf_distance, uint32_t max_cdf_distance, uint32_t mean_level,
                            uint32_t bin_count) {
  const uint32_t noise_floor = max(kCdfOne / 128, 3 * kCdfOne / (2 * bin_count));
  return mean_cdf_distance > min(max(mean_level / 6, noise_floor), kCdfOne / 16) &&
         max_cdf_distance > kCdfOne / 4;
}

// Applies is_scene_cut() to two histograms of `pixel_count` pixels each. The whole warp calls it.
template <int kBins, class Counts>
CF_DEVICE bool detect_scene_cut(const Warp& warp, const Counts& current, const Counts& previous,
                                uint32_t pixel_count) {
  const float per_pixel = kCdfOne * reciprocal(static_cast<float>(max(pixel_count, 1U)));
  uint32_t sum = 0;
  uint32_t largest = 0;
  float bin_sum = 0;  // Over the pixels of both frames
  warp.inclusive_sum<kBins>(
      [&](int bin) { return current[bin] - previous[bin]; },
      [&](int bin, uint32_t count_difference) {
        bin_sum += static_cast<float>(bin) * static_cast<float>(current[bin] + previous[bin]);
        const uint32_t cdf_distance =
            round_to_uint(std::abs(static_cast<float>(static_cast<int>(count_difference))) * per_pixel);
        sum += cdf_distance;
        largest = max(largest, cdf_distance);
      });
  const uint32_t mean_level =
      warp.reduce_sum(round_to_uint(min(bin_sum * per_pixel * (0.5F / kBins), 1.0F * kCdfOne)));
  return is_scene_cut(warp.reduce_sum(sum) / kBins, warp.reduce_max(largest), mean_level, kBins);
}

}  // namespace cudafilters::CF_TARGET
