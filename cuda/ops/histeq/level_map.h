// GRAY16 has more levels than histogram bins, and often occupies few of them. A level map assigns consecutive
// intervals of the bin axis to the levels, and nearly all of the axis to the occupied ones.
#pragma once

#include "ops/histeq/histogram_shift_estimator.h"

namespace cudafilters::CF_TARGET::histeq {

CF_DEVICE bool is_in_range(int level, CodeRange range) {
  return static_cast<uint32_t>(level - range.black) <= static_cast<uint32_t>(range.get_span());
}

// A level's interval on the bin axis, in units of 1/256 bin.
struct LevelSpan {
  uint32_t packed;  // Two uint16_t members would take twice as many instructions to unpack

  CF_DEVICE static LevelSpan create(int start, int width) {
    return {static_cast<uint32_t>(min(start, 0xffff)) | static_cast<uint32_t>(min(width, 0xffff)) << 16};
  }
  CF_DEVICE uint32_t get_start() const { return packed & 0xffff; }
  CF_DEVICE uint32_t get_width() const { return packed >> 16; }
  CF_DEVICE uint32_t get_center() const { return get_start() + get_width() / 2; }

  // Distributes the level's pixels over the bins that it covers, by a hash of the pixel position (x, y).
  CF_DEVICE int get_dithered_bin(int x, int y) const {
    return (get_start() + ((get_width() * ((x * 193 + y * 145) & 255)) >> 8)) >> 8;
  }
};

constexpr float kNoSlopeLimit = 1e6F;

// A frame's level statistics, which LutBuilder and the next frame read.
struct LevelSummary {
  float level_at_edge[kEdgeCount];  // The inverse of the level map at each bin edge
  // The position of level_at_edge on the previous frame's bin axis, compensated for a shift or for a fade.
  float previous_position[kEdgeCount];
  float faded_previous_position[kEdgeCount];
  int low_level, high_level;  // The 1st and 99th percentiles
  CodeRange occupied_range;   // Within input_range
  int shift;                  // The translation of the histogram since the previous frame, in levels
  // The fraction of the output range that one level may take, so that the noise stays within max_noise.
  float max_slope;
  float linear_black, linear_white;  // The levels that the linear stretch maps to black and white
  bool is_uniform, is_scene_cut, is_fade, is_blank, is_flash;
};

// Both arrays have one element per level.
struct LevelMap {
  LevelSpan* spans;
  uint32_t* cumulative_counts;
  LevelSummary* summary;
};

}  // namespace cudafilters::CF_TARGET::histeq
