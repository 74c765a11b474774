// Limits the slope of a GRAY16 LUT, so that it amplifies noise no further than max_noise.
#pragma once

#include "ops/histeq/level_map.h"

namespace cudafilters::CF_TARGET::histeq {

// Lives in shared memory. A bin's height is its part of the output range.
class SlopeLimiter {
 public:
  static constexpr uint32_t kFullHeight = 1 << 22;

  // Prepares the values that all tiles share. The whole warp calls this, and a block barrier must follow.
  CF_DEVICE void load_limits(const Warp& warp, const LevelSummary& summary) {
    if (!has_limit(summary)) return;
    const float* edges = summary.level_at_edge;
    const auto get_width = [&](int bin) { return edges[bin + 1] - edges[bin]; };
    const float low_level = to_float(summary.low_level), high_level = to_float(summary.high_level);
    constexpr float kPriorityFalloff = 20;  // Per distance between the two percentiles
    const float falloff = kPriorityFalloff * reciprocal(high_level - low_level + 1);
    warp.for_each<kBinCount>([&](int bin) {
      // A bin at the edge of a gap holds occupied levels too, which the gap's height would scatter.
      const float width =
          min(get_width(bin), 2 * min(get_width(max(bin - 1, 0)), get_width(min(bin + 1, kBinCount - 1))));
      max_heights_[bin] = kFullHeight * saturate(width * summary.max_slope);
      const float distance =
          1 + falloff * max(max(low_level - edges[bin + 1], edges[bin] - high_level), 0.0F);
      priorities_[bin] = reciprocal(distance * distance);
    });
  }

  // Replaces `counts` by the bins' limited heights. The range that this frees raises the other bins toward
  // their limits: first those between the frame's 1st and 99th percentiles, and then those nearest to them,
  // which are the gap to a warm target. Returns half of the range that remains. The whole warp calls this.
  CF_DEVICE uint32_t limit_heights(const Warp& warp, const LevelSummary& summary, uint32_t* counts,
                                   uint32_t total_count) const {
    const bool is_limited = has_limit(summary);
    const float scale = kFullHeight / to_float(max(total_count, 1U));
    uint32_t freed_height = 0;
    warp.for_each<kBinCount>([&](int bin) {
      const uint32_t height = total_count > 0
                                  ? round_to_uint(min(to_float(counts[bin]) * scale, 1.0F * kFullHeight))
                                  : kFullHeight / kBinCount;
      counts[bin] = is_limited ? min(height, static_cast<uint32_t>(max_heights_[bin])) : height;
      freed_height += height - counts[bin];
    });
    freed_height = warp.reduce_sum(freed_height);
    if (freed_height == 0) return 0;

    const auto get_increase = [&](int bin, float factor) {
      return (max_heights_[bin] - to_float(counts[bin])) * saturate(factor * priorities_[bin]);
    };
    const auto sum_increases = [&](float factor) {
      uint32_t sum = 0;
      warp.for_each<kBinCount>([&](int bin) { sum += round_to_uint(get_increase(bin, factor)); });
      return warp.reduce_sum(sum);
    };
    // Bisects for the lowest factor that uses up freed_height.
    float log_factor = 48;
    CF_NO_UNROLL
    for (int i = 0; i < 12; ++i) {
      const float candidate = log_factor - 64 / to_float(2 << i);
      if (sum_increases(fast_exp2(candidate)) >= freed_height) log_factor = candidate;
    }
    const float factor = fast_exp2(log_factor);
    const uint32_t increase_sum = sum_increases(factor);
    const float fraction = saturate(to_float(freed_height) / to_float(max(increase_sum, 1U)));
    warp.for_each<kBinCount>(
        [&](int bin) { counts[bin] += round_to_uint(fraction * get_increase(bin, factor)); });
    return (freed_height - min(increase_sum, freed_height)) / 2;
  }

 private:
  // A uniform frame's LUT is not applied, and its level_at_edge may be undefined.
  CF_DEVICE static bool has_limit(const LevelSummary& summary) {
    return summary.max_slope < kNoSlopeLimit && !summary.is_uniform;
  }

  float max_heights_[kBinCount], priorities_[kBinCount];
};

}  // namespace cudafilters::CF_TARGET::histeq
