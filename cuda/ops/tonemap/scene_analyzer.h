// Measures a frame's peak and average from its histogram, and smooths them over time.
#pragma once

#include "image/percentile.h"
#include "image/samples.h"
#include "ops/tonemap/octave_scale.h"
#include "temporal/flash.h"
#include "temporal/histogram_buffers.h"
#include "temporal/scene_cut.h"

namespace cudafilters::CF_TARGET::tonemap {

using LevelScale = OctaveScale<-1, 16, 6>;  // In cd/m²
constexpr int kBinCount = LevelScale::kIntervalCount;

// Returns the bin of a level in cd/m². Bin 0 holds only black, such as letterbox bars.
CF_DEVICE int get_level_bin(float nits) {
  return max(LevelScale::get_clamped_index(nits), nits > 0.005F ? 1 : 0);
}

// In stops above SDR white.
struct SceneLevels {
  float peak;
  float average;  // The geometric mean of the pixels that are not black
};

struct SceneLevelHistory {
  SceneLevels measured, smoothed;
};

struct SceneHistory {
  SceneLevelHistory levels;
  ReferenceHistogram<kBinCount> cumulative;
};

struct SceneEstimate {
  SceneLevels levels;    // Smoothed. The peak is at least 0.
  float max_level;       // In cd/m². Only outliers exceed it.
  float history_weight;  // 0 after a scene cut
  bool is_flash;
};

struct SceneStorage {
  uint32_t counts[kBinCount], cumulative[kBinCount], previous_cumulative[kBinCount];
  uint32_t first_gap_bin;
  SceneEstimate estimate;
};

struct SceneAnalyzer {
  HistogramBuffers histograms;
  float tail_fraction;  // The fraction of the pixels that may exceed the peak, outliers aside
  float sdr_white;      // In cd/m²
  float history_weight;
  const SceneHistory* previous;
  SceneHistory* current;

  // Requires a complete histograms.current. Writes *current if `should_store` is set.
  CF_DEVICE SceneEstimate analyze(Block& block, SceneStorage& storage, bool should_store) const {
    const SceneLevelHistory history = history_weight > 0 ? previous->levels : SceneLevelHistory{};
    load_histograms(block, storage);
    const Comparison comparison = compare_histograms(block, storage);
    const bool is_blank = is_blank_histogram(comparison.max_bin_count, storage.cumulative[kBinCount - 1]);
    const bool is_flash =
        history_weight > 0 && detect_flash(is_blank, previous->cumulative.is_last_frame_blank);
    if (should_store) {
      block.for_each(kBinCount, [&](int bin) {
        current->cumulative.store_bin(bin, storage.cumulative[bin], is_blank, is_flash, previous->cumulative);
      });
    }
    remove_outliers(block, storage);
    const float average = get_log_average(block, storage);
    const uint32_t pixel_count = storage.cumulative[kBinCount - 1];
    const uint32_t peak_rank = get_upper_tail_rank(pixel_count, tail_fraction);
    block.for_each(kBinCount, [&](int bin) {
      const RankRange ranks = get_rank_range(storage.cumulative, bin);
      if (ranks.contains(pixel_count - 1)) storage.estimate.max_level = LevelScale::get_lower_edge(bin + 1);
      if (!ranks.contains(peak_rank)) return;
      const float peak = lerp(LevelScale::get_lower_edge(bin), LevelScale::get_lower_edge(bin + 1),
                              ranks.get_fraction_at(peak_rank));
      const SceneLevels measured{fast_log2(peak / sdr_white), average - fast_log2(sdr_white)};
      storage.estimate.history_weight = comparison.has_scene_cut() ? 0 : history_weight;
      storage.estimate.is_flash = is_flash;
      storage.estimate.levels = smooth_levels(measured, history, storage.estimate.history_weight);
      if (should_store)
        current->levels = is_flash ? history : SceneLevelHistory{measured, storage.estimate.levels};
    });
    return storage.estimate;
  }

 private:
  static constexpr float kMaxOutlierFraction = 0.015F;
  static constexpr int kWindowBinCount = 8;  // An eighth of a stop

  // The distances and the level are in units of 1 / kCdfOne. max_bin_count omits bin 1, which spans all the
  // levels below the scale.
  struct Comparison {
    uint32_t distance_sum, max_distance, level_sum, max_bin_count;

    CF_DEVICE bool has_scene_cut() const {
      return is_scene_cut(distance_sum / kBinCount, max_distance, level_sum / kBinCount, kBinCount);
    }
  };

  CF_DEVICE void load_histograms(Block& block, SceneStorage& storage) const {
    block.for_each(kBinCount, [&](int bin) {
      const uint32_t count = histograms.current[bin];
      storage.previous_cumulative[bin] = history_weight > 0 ? previous->cumulative.counts[bin] : 0;
      storage.counts[bin] = storage.cumulative[bin] = count;
      if (bin == 0) storage.first_gap_bin = kBinCount;
    });
    block.inclusive_sum(storage.cumulative, kBinCount);
  }

  CF_DEVICE static Comparison compare_histograms(Block& block, const SceneStorage& storage) {
    const uint32_t pixel_count = storage.cumulative[kBinCount - 1];
    const float per_pixel = kCdfOne * reciprocal(to_float(max(pixel_count, 1U)));
    return block.reduce(
        kBinCount, Comparison{},
        [&](int bin) {
          const uint32_t count = storage.cumulative[bin],
                         previous_count = min(storage.previous_cumulative[bin], pixel_count);
          const uint32_t distance = round_to_uint(to_float(abs_diff(count, previous_count)) * per_pixel);
          return Comparison{distance, distance,
                            round_to_uint(to_float(2 * pixel_count - count - previous_count) * per_pixel / 2),
                            bin == 1 ? 0 : storage.counts[bin]};
        },
        [](const Comparison& a, const Comparison& b) {
          return Comparison{a.distance_sum + b.distance_sum, max(a.max_distance, b.max_distance),
                            a.level_sum + b.level_sum, max(a.max_bin_count, b.max_bin_count)};
        });
  }

  // A subtitle or a logo is a spike among the brightest pixels, or lies above a gap in the histogram, whereas
  // a scene's highlights become rarer gradually. Removes both kinds of outlier from storage.cumulative.
  CF_DEVICE void remove_outliers(Block& block, SceneStorage& storage) const {
    const auto pixel_count = static_cast<float>(storage.cumulative[kBinCount - 1]);
    const auto get_count_below = [&](int bin) {
      return bin <= 0 ? 0 : storage.cumulative[min(bin, kBinCount) - 1];
    };
    const auto get_window_count = [&](int first_bin) {
      return to_float(get_count_below(first_bin + kWindowBinCount) - get_count_below(first_bin));
    };
    block.for_each(kBinCount, [&](int bin) {
      if (tail_fraction == 0 || to_float(get_count_below(bin)) < (1 - kMaxOutlierFraction) * pixel_count)
        return;
      if (get_window_count(bin) < min(tail_fraction, 0.001F) / 8 * pixel_count)
        shared_atomic_min(storage.first_gap_bin, bin);
      const int first_bin = bin - kWindowBinCount / 2;
      const float count = get_window_count(first_bin);
      const float count_above = get_window_count(first_bin + 3 * kWindowBinCount / 2);
      if (count > 3 * max(count_above, get_window_count(first_bin - 3 * kWindowBinCount / 2)))
        storage.counts[bin] = round_to_uint(to_float(storage.counts[bin]) * count_above / count);
    });
    block.for_each(kBinCount, [&](uint32_t bin) {
      storage.counts[bin] = storage.cumulative[bin] = bin < storage.first_gap_bin ? storage.counts[bin] : 0;
    });
    block.inclusive_sum(storage.cumulative, kBinCount);
  }

  // Returns the mean of log2(level in cd/m²) over the pixels that are not black.
  CF_DEVICE static float get_log_average(Block& block, const SceneStorage& storage) {
    // At most 2^20 pixels are counted, so the sum fits.
    const uint32_t level_sum = block.reduce(
        kBinCount, 0U,
        [&](int bin) {
          const float center = (LevelScale::get_lower_edge(bin) + LevelScale::get_lower_edge(bin + 1)) / 2;
          return bin == 0 ? 0 : storage.counts[bin] * round_to_uint((fast_log2(center) + 1) * 256);
        },
        Plus());
    return static_cast<float>(level_sum) / 256 /
               to_float(max(storage.cumulative[kBinCount - 1] - storage.cumulative[0], 1U)) -
           1;
  }

  // A curve that lags a fade overshoots and then recovers. In a fade the average and the peak move together,
  // so the history moves with them.
  CF_DEVICE static SceneLevels smooth_levels(const SceneLevels& measured, const SceneLevelHistory& history,
                                             float weight) {
    const float peak_change = measured.peak - history.measured.peak;
    const float average_change = measured.average - history.measured.average;
    const float max_change = max(max(std::abs(peak_change), std::abs(average_change)), 1e-6F);
    const float change_ratio = peak_change * average_change / (max_change * max_change);
    constexpr float kMinFadeRatio = 0.15F, kMaxFadeRatio = 0.3F;
    const float fade_weight = saturate((change_ratio - kMinFadeRatio) / (kMaxFadeRatio - kMinFadeRatio));
    const float peak = max(measured.peak, 0.0F);
    const float previous_peak =
        history.smoothed.peak + fade_weight * (peak - max(history.measured.peak, 0.0F));
    return {max(lerp(peak, previous_peak, weight), 0.0F),
            lerp(measured.average, history.smoothed.average + fade_weight * average_change, weight)};
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
