// Builds a tile's equalisation LUT from its histogram, and smooths it over time.
#pragma once

#include "image/sampling.h"
#include "ops/histeq/histeq.h"
#include "ops/histeq/slope_limiter.h"
#include "temporal/flash.h"

namespace cudafilters::CF_TARGET::histeq {

struct LutStorage {
  union {
    HistogramShiftEstimator shift_estimator;
    SlopeLimiter slope_limiter;  // With a level map
  };
  uint32_t counts[kBinCount];  // The tile's histogram, and later its inclusive prefix sum
  float previous_lut[kEdgeCount];
  uint32_t total_count;
  uint32_t cdf_min;         // The sum that maps to black; with a level map, the sum at the first edge
  CodeRange linear_range;   // The bins that Method::kLinear maps to black and white
  bool is_uniform;          // Whether all of the frame's pixels are in one bin
  bool is_blank, is_flash;  // Without a level map
};

// One LUT's inputs and history in global memory.
struct LutBuffers {
  uint32_t* tile_counts;
  uint32_t* frame_counts;
  const ReferenceHistogram<kBinCount>* previous_reference;
  ReferenceHistogram<kBinCount>* current_reference;  // Null if another block stores it
  const float* previous_lut;
  float* current_lut;  // Null if another block stores the LUT
};

// A LUT has one entry per 8-bit code, or with a level map one per bin edge. Each entry is
// between 0 and 1.
template <bool kHasLevelMap>
struct LutBuilder {
  static constexpr int kEntryCount = kHasLevelMap ? kEdgeCount : kBinCount;

  CodeRange bin_range;  // The first and last bins in use
  HistEq::Method method;
  CodeRange linear_bounds;  // Fixed ends of linear_range, each negative if there is none
  double clip_fraction;     // A bin's maximum count as a fraction of the tile's pixels, or 0 for no limit
  float history_weight;
  const LevelSummary* level_summary;  // Only with a level map
  // The histogram totals to spin-wait for, or 0 if a grid barrier has completed the histograms.
  uint32_t tile_pixel_count, frame_pixel_count;

  // Calls store_entry(entry_index, value, is_uniform) for each entry.
  template <class F>
  CF_DEVICE void build_lut(Block& block, LutStorage& storage, const LutBuffers& buffers,
                           F store_entry) const {
    block.for_each_warp(
        4, [&](const Warp& warp, int task_index) { load_inputs(warp, task_index, storage, buffers); });
    const bool should_estimate_shift = !kHasLevelMap && history_weight > 0;
    block.for_each_warp(1 + (should_estimate_shift ? HistogramShiftEstimator::kTaskCount : 0),
                        [&](const Warp& warp, int task_index) {
                          task_index == 0
                              ? compute_cdf(warp, storage)
                              : storage.shift_estimator.run_task(warp, task_index - 1, frame_pixel_count);
                        });
    block.for_each(kEntryCount, [&](int entry_index) {
      const HistogramChange change =
          should_estimate_shift
              ? storage.shift_estimator.get_change()
              : HistogramChange{
                    .shift = 0, .is_scene_cut = !kHasLevelMap || level_summary->is_scene_cut, .fade = {}};
      const uint32_t total_count = storage.total_count;
      const uint32_t cdf_min = storage.cdf_min;
      const int bin = kHasLevelMap ? entry_index - 1 : clamp(entry_index, bin_range.black, bin_range.white);
      const uint32_t sum = kHasLevelMap ? (bin < 0 ? cdf_min : storage.counts[bin])
                                        : max(storage.counts[bin], cdf_min) - cdf_min;
      const float identity_value = kHasLevelMap
                                       ? to_float(entry_index) / kBinCount
                                       : to_float(bin - bin_range.black) / to_float(bin_range.get_span());
      const uint32_t max_sum = kHasLevelMap ? total_count : total_count - cdf_min;
      float value = max_sum > 0 ? to_float(sum) / to_float(max_sum) : identity_value;
      const bool is_linear = !kHasLevelMap && method == HistEq::Method::kLinear;
      if (is_linear) {
        value = saturate(static_cast<float>(entry_index - storage.linear_range.black) /
                         to_float(max(storage.linear_range.get_span(), 1)));
      }
      if (kHasLevelMap) value = saturate(value);  // The rounded parts may exceed the total
      if (history_weight > 0 && !change.is_scene_cut)
        value = lerp(value, get_previous_value(storage, entry_index, change, value), history_weight);
      const bool is_flash = kHasLevelMap ? level_summary->is_flash : storage.is_flash;
      if (buffers.current_lut != nullptr)
        buffers.current_lut[entry_index] = is_flash ? storage.previous_lut[entry_index] : value;
      if (!kHasLevelMap && buffers.current_reference != nullptr)
        buffers.current_reference->store_bin(entry_index, storage.shift_estimator.current_counts[entry_index],
                                             storage.is_blank, is_flash, *buffers.previous_reference);
      const bool is_fixed_scale = is_linear && min(linear_bounds.black, linear_bounds.white) >= 0;
      store_entry(entry_index, value,
                  kHasLevelMap ? level_summary->is_uniform : storage.is_uniform && !is_fixed_scale);
    });
  }

 private:
  // Tasks 0 to 3 load the frame's histogram or slope limits, the tile's histogram, the previous LUT and the
  // previous frame's histogram.
  CF_DEVICE void load_inputs(const Warp& warp, int task_index, LutStorage& storage,
                             const LutBuffers& buffers) const {
    const bool is_single_tile = buffers.tile_counts == buffers.frame_counts;
    if (task_index == 0 && kHasLevelMap) storage.slope_limiter.load_limits(warp, *level_summary);
    if (task_index == 0 && !kHasLevelMap) {
      warp.spin_wait_for_total<kBinCount>(buffers.frame_counts, frame_pixel_count,
                                          storage.shift_estimator.current_counts);
      if (is_single_tile)
        warp.for_each<kBinCount>(
            [&](int bin) { storage.counts[bin] = storage.shift_estimator.current_counts[bin]; });
      warp.invoke_one([&, max_bin_count =
                              get_max_bin_count<kBinCount>(warp, storage.shift_estimator.current_counts)] {
        storage.is_uniform = max_bin_count == frame_pixel_count;
        storage.is_blank = is_blank_histogram(max_bin_count, frame_pixel_count);
        storage.is_flash = history_weight > 0 &&
                           detect_flash(storage.is_blank, buffers.previous_reference->is_last_frame_blank);
      });
    }
    if (task_index == 1 && (kHasLevelMap || !is_single_tile))
      warp.spin_wait_for_total<kBinCount>(buffers.tile_counts, tile_pixel_count, storage.counts);
    if (task_index == 2 && history_weight > 0)
      warp.for_each<kEntryCount>([&](int i) { storage.previous_lut[i] = buffers.previous_lut[i]; });
    if (task_index == 3 && history_weight > 0 && !kHasLevelMap)
      storage.shift_estimator.set_previous_counts(
          warp, frame_pixel_count, [&](int bin) { return buffers.previous_reference->counts[bin]; });
  }

  // Clamps storage.counts to bin_range, applies the clip limit, and computes the prefix sum in place.
  CF_DEVICE void compute_cdf(const Warp& warp, LutStorage& storage) const {
    uint32_t* counts = storage.counts;
    const auto sum_bins = [&](auto get_value) {
      uint32_t lane_sum = 0;
      warp.for_each<kBinCount>([&](int bin) { lane_sum += get_value(bin); });
      return warp.reduce_sum(lane_sum);
    };
    uint32_t total_count = kHasLevelMap ? sum_bins([&](int bin) { return counts[bin]; }) : tile_pixel_count;
    if (bin_range.get_span() < kBinCount - 1) {
      const uint32_t black_count =
          sum_bins([&](int bin) { return bin <= bin_range.black ? counts[bin] : 0; });
      const uint32_t white_count =
          sum_bins([&](int bin) { return bin >= bin_range.white ? counts[bin] : 0; });
      warp.for_each<kBinCount>([&](int bin) {
        counts[bin] = bin == bin_range.black                           ? black_count
                      : bin == bin_range.white                         ? white_count
                      : bin > bin_range.black && bin < bin_range.white ? counts[bin]
                                                                       : 0;
      });
    }
    if (!kHasLevelMap && method == HistEq::Method::kLinear) find_linear_range(warp, storage);
    if (method == HistEq::Method::kClahe && clip_fraction > 0) {
      // As in OpenCV, every bin gets an equal part of the excess, and evenly spaced bins get the remainder.
      const uint32_t clip_limit = max(static_cast<uint32_t>(min(clip_fraction * total_count, 1e9)), 1U);
      const uint32_t excess = sum_bins([&](int bin) { return max(counts[bin], clip_limit) - clip_limit; });
      const int used_bin_count = bin_range.get_span() + 1;
      const Point excess_divmod = FastDivmod(used_bin_count).divmod(static_cast<int>(excess));
      const int excess_per_bin = excess_divmod.y;
      const int remainder = excess_divmod.x;
      const FastDivmod remainder_spacing(used_bin_count / max(remainder, 1));
      warp.for_each<kBinCount>([&](int bin) {
        const Point position = remainder_spacing.divmod(max(bin - bin_range.black, 0));
        if (bin >= bin_range.black && bin <= bin_range.white)
          counts[bin] = min(counts[bin], clip_limit) + excess_per_bin +
                        (position.x == 0 && position.y < remainder ? 1 : 0);
      });
    }
    uint32_t margin = 0;
    if constexpr (kHasLevelMap) {
      margin = storage.slope_limiter.limit_heights(warp, *level_summary, counts, total_count);
      total_count = SlopeLimiter::kFullHeight;
    }
    uint32_t min_nonzero_sum = total_count;
    warp.inclusive_sum<kBinCount>([&](int bin) { return counts[bin]; },
                                  [&](int bin, uint32_t sum) {
                                    counts[bin] = margin + sum;
                                    min_nonzero_sum = min(min_nonzero_sum, sum == 0 ? total_count : sum);
                                  });
    // Global equalisation subtracts cdf_min, which maps the lowest occupied code to black.
    warp.invoke_one([&, cdf_min = method == HistEq::Method::kGlobal && !kHasLevelMap
                                      ? warp.reduce_min(min_nonzero_sum)
                                      : margin] {
      storage.total_count = total_count;
      storage.cdf_min = cdf_min;
    });
  }

  CF_DEVICE void find_linear_range(const Warp& warp, LutStorage& storage) const {
    uint32_t first_bin = kBinCount, last_bin = 0;
    warp.for_each<kBinCount>([&](uint32_t bin) {
      if (storage.counts[bin] == 0) return;
      first_bin = min(first_bin, bin);
      last_bin = max(last_bin, bin);
    });
    const CodeRange occupied_range{static_cast<int>(warp.reduce_min(first_bin)),
                                   static_cast<int>(warp.reduce_max(last_bin))};
    warp.invoke_one([&] {
      storage.linear_range = {linear_bounds.black >= 0 ? linear_bounds.black : occupied_range.black,
                              linear_bounds.white >= 0 ? linear_bounds.white : occupied_range.white};
    });
  }

  // Returns the previous LUT's value for this entry, compensated for a shift or a fade.
  CF_DEVICE float get_previous_value(const LutStorage& storage, int entry_index,
                                     const HistogramChange& change, float current_value) const {
    const auto sample_history = [&](float position) {
      return sample_linear(storage.previous_lut, kEntryCount, position);
    };
    if constexpr (kHasLevelMap) {
      const float history = sample_history(level_summary->previous_position[entry_index]);
      return level_summary->is_fade
                 ? limit_history(history, sample_history(level_summary->faded_previous_position[entry_index]),
                                 current_value)
                 : history;
    } else {
      const float history = storage.previous_lut[clamp(entry_index - change.shift, 0, kBinCount - 1)];
      if (!change.fade.is_detected) return history;
      // Entry i is the value at the upper edge of bin i.
      return limit_history(
          history, sample_history(change.fade.get_transform()(to_float(entry_index + 1)) - 1), current_value);
    }
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
