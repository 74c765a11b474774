// Compares the histograms of two consecutive frames, to find a shift, a fade or a scene cut.
#pragma once

#include "temporal/fade.h"
#include "temporal/flash.h"

namespace cudafilters::CF_TARGET::histeq {

constexpr int kBinCount = 256;
constexpr int kEdgeCount = kBinCount + 1;

struct HistogramChange {
  int shift;  // The translation of the whole histogram in bins, as after an exposure step
  bool is_scene_cut;
  Fade fade;
};

// Lives in shared memory, and is used in three phases with block barriers between them: fill current_counts
// and call set_previous_counts(); call run_task() for each task; call get_change().
class HistogramShiftEstimator {
 public:
  static constexpr int kMaxShift = 14;
  static constexpr int kTaskCount = 2 * kMaxShift + 3;

  alignas(16) uint32_t current_counts[kBinCount];

  // `pixel_count` is the sum of get_count(bin).
  template <class F>
  CF_DEVICE void set_previous_counts(const Warp& warp, uint32_t pixel_count, F get_count) {
    warp.for_each<kBinCount>([&](int bin) { previous_counts_[kMaxShift + bin] = get_count(bin); });
    warp.for_each<kMaxShift>(
        [&](int i) { previous_counts_[i] = previous_counts_[kMaxShift + kBinCount + i] = 0; });
    warp.invoke_one([&] { min_key_ = UINT32_MAX; });
    previous_cdf_.fill(warp, pixel_count, [&](int bin) { return previous_counts_[kMaxShift + bin]; });
  }

  // The last two tasks detect a fade and a scene cut. Each other task computes the L1 distance for one shift.
  CF_DEVICE void run_task(const Warp& warp, int task_index, uint32_t pixel_count) {
    if (task_index == kTaskCount - 2) {
      const Moments moments =
          current_cdf_.fill(warp, pixel_count, [&](int bin) { return current_counts[bin]; });
      const Fade fade = detect_fade(warp, current_cdf_, moments, previous_cdf_,
                                    [&](int edge) { return previous_cdf_.at_edge[edge]; });
      warp.invoke_one([&] { fade_ = fade; });
      return;
    }
    if (task_index == kTaskCount - 1) {
      const bool is_cut = detect_scene_cut<kBinCount, const uint32_t*>(
          warp, current_counts, previous_counts_ + kMaxShift, pixel_count);
      const bool was_uniform =
          get_max_bin_count<kBinCount>(warp, previous_counts_ + kMaxShift) == pixel_count;
      warp.invoke_one([&] { is_scene_cut_ = is_cut || was_uniform; });
      return;
    }
    const uint32_t* shifted_counts = previous_counts_ + kMaxShift - get_shift(task_index);
    uint32_t distance = 0;
    warp.for_each<kBinCount>(
        [&](int bin) { distance += abs_diff(current_counts[bin], shifted_counts[bin]); });
    const int dropped_bit_count = pixel_count < 1U << 26 ? 0 : 4;  // The distance must fit in 27 bits
    warp.invoke_one([&, key = (warp.reduce_sum(distance) >> dropped_bit_count) << 5 | task_index] {
      shared_atomic_min(min_key_, key);
    });
  }

  CF_DEVICE HistogramChange get_change() const {
    return {
        .shift = get_shift(static_cast<int>(min_key_ % 32)), .is_scene_cut = is_scene_cut_, .fade = fade_};
  }

 private:
  // Returns 0, 1, -1, 2, ..., so that the smaller shift is selected when distances are equal.
  CF_DEVICE static int get_shift(int task_index) {
    return task_index % 2 == 1 ? (task_index + 1) / 2 : -task_index / 2;
  }

  uint32_t previous_counts_[kBinCount + 2 * kMaxShift];  // Padded with kMaxShift zeros at each end
  uint32_t min_key_;                                     // distance << 5 | task_index
  bool is_scene_cut_;
  Cdf<kBinCount> current_cdf_, previous_cdf_;
  Fade fade_;
};

}  // namespace cudafilters::CF_TARGET::histeq
