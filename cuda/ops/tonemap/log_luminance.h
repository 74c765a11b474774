// The axis of the luminance histogram, log2(Y + 0.001) with Y in cd/m².
#pragma once

#include "ops/tonemap/scene_analyzer.h"

namespace cudafilters::CF_TARGET::tonemap {

// `luminance` is in units of `sdr_white`, which is in cd/m².
CF_DEVICE float to_log_luminance(float luminance, float sdr_white) {
  const float nits = max(luminance, 0.0F) * sdr_white;
  return fast_log2(nits + 0.001F);
}

// The histogram excludes black, such as letterbox bars. The threshold covers YCbCr rounding error.
CF_DEVICE bool is_above_black(float luminance, float sdr_white) { return luminance * sdr_white > 1e-8F; }

// An interval of log luminance, divided into kBinCount equal bins.
struct LogRange {
  float lower, upper;

  CF_DEVICE static LogRange make_empty() { return {INFINITY, -INFINITY}; }

  CF_DEVICE bool is_empty() const { return lower > upper; }
  CF_DEVICE float get_bin_width() const { return max(upper - lower, 1e-6F) / kBinCount; }
  CF_DEVICE float get_bin_center(int bin) const {
    return lower + (static_cast<float>(bin) + 0.5F) * get_bin_width();
  }
  CF_DEVICE int get_bin(float log_luminance) const {
    return static_cast<int>(
        clamp((log_luminance - lower) * reciprocal(get_bin_width()), 0.0F, kBinCount - 1.0F));
  }
};

// Returns the smallest range that contains both operands. Its identity is LogRange::make_empty().
struct RangeUnion {
  CF_DEVICE LogRange operator()(const LogRange& a, const LogRange& b) const {
    return {min(a.lower, b.lower), max(a.upper, b.upper)};
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
