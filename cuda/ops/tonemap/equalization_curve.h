// Builds the tone curve of method=histogram and method=ward from a histogram of log luminance.
#pragma once

#include "image/percentile.h"
#include "image/sampling.h"
#include "ops/tonemap/log_luminance.h"
#include "temporal/fade.h"

namespace cudafilters::CF_TARGET::tonemap {

// Fade detection uses a coarser histogram, whose counts are less noisy.
constexpr int kFadeBinCount = 256;

struct EqualizationCurve {
  LogRange range;
  float weight;             // Of this curve's output. BT.2390's output has 1 - weight.
  float signal[kBinCount];  // Each bin's output luminance, to the power 1/2.4
  Cdf<kFadeBinCount> cdf;
};

struct EqualizationStorage {
  uint32_t cumulative[kBinCount];
  float low_signal, high_signal;  // The PQ signals of the 1st and 99th percentiles
  Fade fade;
};

struct EqualizationCurveBuilder {
  HistogramBuffers histograms;
  bool is_ward;
  const EqualizationCurve* previous;
  EqualizationCurve* current;

  // Writes *current. Requires a complete histograms.current, whose bins span `range`.
  CF_DEVICE void build_curve(Block& block, EqualizationStorage& storage, const LogRange& range,
                             const SceneEstimate& scene) const {
    if (scene.is_flash) return copy_history(block, previous, current, 1);
    const float history_weight = scene.history_weight;
    accumulate_counts(block, storage, UINT32_MAX);
    const float weight = compute_curve_weight(block, storage, range);
    const bool has_history = history_weight > 0 && previous->weight > 0 && weight > 0;
    update_fade(block, storage, range, has_history);
    const int white_bin = is_ward ? find_white_bin(block, range, scene.max_level) : kBinCount - 1;
    if (is_ward && weight > 0) accumulate_counts(block, storage, find_ward_ceiling(block, range, white_bin));

    const auto get_count_below = [&](int bin) {
      return static_cast<float>(min(bin, white_bin) == 0 ? 0 : storage.cumulative[min(bin, white_bin) - 1]);
    };
    const float total_count = max(get_count_below(white_bin), 1.0F);
    // The limit of one bin width applies if the trimmed counts cannot fill kDisplayStops, which requires a
    // ceiling of 1.
    const float stops_per_count = min(kDisplayStops / total_count, range.get_bin_width());
    // The empty bins then divide the remaining stops, so that graphics with few levels keep their contrast.
    const float stops_per_empty_bin =
        clamp((kDisplayStops - total_count * stops_per_count) / max(to_float(white_bin) - total_count, 1.0F),
              0.0F, range.get_bin_width());
    block.for_each(kBinCount, [&](int bin) {
      const float count_above = total_count - get_count_below(bin);
      const float stops_below_white =
          count_above * stops_per_count +
          max(to_float(white_bin - bin) - count_above, 0.0F) * stops_per_empty_bin;
      float signal =
          is_ward ? fast_exp2(-stops_below_white / kDisplayGamma) : get_count_below(bin) / total_count;
      if (has_history) {
        float history = previous->signal[previous->range.get_bin(range.get_bin_center(bin))];
        if (storage.fade.is_detected) {
          const float position =
              kBinsPerFadeBin * storage.fade.get_transform()(to_float(bin) / kBinsPerFadeBin);
          history = limit_history(history, sample_linear(previous->signal, kBinCount, position), signal);
        }
        signal = lerp(signal, history, history_weight);
      }
      current->signal[bin] = signal;
      if (bin == 0) {
        current->range = range;
        current->weight = has_history ? lerp(weight, previous->weight, history_weight) : weight;
      }
    });
  }

 private:
  static constexpr float kDisplayStops = 10;  // A contrast ratio of about 1000:1
  static constexpr int kBinsPerFadeBin = kBinCount / kFadeBinCount;

  // Reads storage.cumulative. Sets current->cdf, and storage.fade if `has_history` is set.
  CF_DEVICE void update_fade(Block& block, EqualizationStorage& storage, const LogRange& range,
                             bool has_history) const {
    block.for_each_warp(1, [&](const Warp& warp, int /*task_index*/) {
      const auto get_count_below = [&](int edge) {
        return edge == 0 ? 0 : storage.cumulative[edge * kBinsPerFadeBin - 1];
      };
      const Moments moments = current->cdf.fill(warp, get_count_below(kFadeBinCount), [&](int bin) {
        return get_count_below(bin + 1) - get_count_below(bin);
      });
      if (!has_history) return;
      const float previous_bins_per_stop = reciprocal(previous->range.get_bin_width());
      const BinTransform to_previous_bins{
          range.get_bin_width() * previous_bins_per_stop,
          (range.lower - previous->range.lower) * previous_bins_per_stop / kBinsPerFadeBin};
      const Fade fade = detect_fade(warp, current->cdf, moments, previous->cdf, [&](int edge) {
        return sample_linear(previous->cdf.at_edge, kFadeBinCount + 1, to_previous_bins(to_float(edge)));
      });
      warp.invoke_one([&] { storage.fade = fade; });
    });
  }

  // Sets storage.cumulative to the prefix sums of the counts, each limited to `ceiling`.
  CF_DEVICE void accumulate_counts(Block& block, EqualizationStorage& storage, uint32_t ceiling) const {
    block.for_each(kBinCount,
                   [&](int bin) { storage.cumulative[bin] = min(histograms.current[bin], ceiling); });
    block.inclusive_sum(storage.cumulative, kBinCount);
  }

  // Returns a weight that rises from 0 to 1 as the PQ distance between the 1st and 99th percentiles goes from
  // kMinSpread to kMaxSpread. Equalising a nearly uniform frame would only amplify its noise.
  CF_DEVICE static float compute_curve_weight(Block& block, EqualizationStorage& storage,
                                              const LogRange& range) {
    constexpr float kMinSpread = 0.02F, kMaxSpread = 0.05F;
    const uint32_t pixel_count = storage.cumulative[kBinCount - 1];
    block.for_each(pixel_count == 0 ? 0 : kBinCount, [&](int bin) {
      const RankRange ranks = get_rank_range(storage.cumulative, bin);
      const auto get_pq_signal = [&] {
        return Pq<float>::from_linear(fast_exp2(range.get_bin_center(bin)) / kPqPeak);
      };
      if (ranks.contains(get_1st_percentile_rank(pixel_count))) storage.low_signal = get_pq_signal();
      if (ranks.contains(get_99th_percentile_rank(pixel_count))) storage.high_signal = get_pq_signal();
    });
    return pixel_count == 0 ? 0
                            : saturate((storage.high_signal - storage.low_signal - kMinSpread) /
                                       (kMaxSpread - kMinSpread));
  }

  // Returns the last occupied bin that is not above `max_level` cd/m², so that a logo does not become white
  // in place of the scene's highlights.
  CF_DEVICE int find_white_bin(Block& block, const LogRange& range, float max_level) const {
    return block.reduce(
        range.get_bin(to_log_luminance(max_level, 1)) + 1, 0,
        [&](int bin) { return histograms.current[bin] > 0 ? bin : 0; }, Maximum());
  }

  // Ward Larson, Rushmeier and Piatko 1997. Bisects for the largest ceiling, at least 1, that satisfies
  // ceiling / trimmed total <= bin width / kDisplayStops.
  CF_DEVICE uint32_t find_ward_ceiling(Block& block, const LogRange& range, int white_bin) const {
    const auto sum_trimmed_counts = [&](uint32_t ceiling) {
      return block.reduce(
          white_bin, 0U, [&](int bin) { return min(histograms.current[bin], ceiling); }, Plus());
    };
    const auto get_max_count = [&](uint32_t total) {
      return static_cast<uint32_t>(static_cast<float>(total) * range.get_bin_width() / kDisplayStops);
    };
    uint32_t lower_bound = 1;
    uint32_t upper_bound = get_max_count(sum_trimmed_counts(UINT32_MAX)) + 1;
    while (upper_bound > lower_bound + 1) {
      const uint32_t midpoint = (lower_bound + upper_bound) / 2;
      (midpoint <= get_max_count(sum_trimmed_counts(midpoint)) ? lower_bound : upper_bound) = midpoint;
    }
    return lower_bound;
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
