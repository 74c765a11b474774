// A frame's relation to the previous one.
#pragma once

#include "core/portable.h"

namespace cudafilters {

constexpr uint64_t kSecond = 1'000'000'000;

struct FrameTime {
  uint64_t delta_ns = kSecond / 30;  // Stream time since the previous frame
  bool reset_history = false;        // Set after a flush, a change of caps, or frames that were not processed

  // Returns exp(-delta_ns / time_constant_ns), the weight of the previous value in the exponential moving
  // average. Returns 0 if reset_history is set or time_constant_ns is 0.
  float get_history_weight(uint64_t time_constant_ns) const {
    if (reset_history || time_constant_ns == 0) return 0;
    return static_cast<float>(
        std::exp(-static_cast<double>(delta_ns) / static_cast<double>(time_constant_ns)));
  }
};

}  // namespace cudafilters
