// Relates a frame's level map to the previous frame's, so that the LUTs of GRAY16 can be smoothed.
#pragma once

#include "image/noise_estimate.h"
#include "ops/histeq/level_map.h"

namespace cudafilters::CF_TARGET::histeq {

struct LevelHistory {
  LevelMap current, previous;
  float history_weight;
  int level_count;
  uint32_t sample_count;  // The total of each frame's level histogram

  // Sets the fields of *current.summary that depend on the previous frame. The two frames are compared on
  // uniform bins that span 1.5 times the range between the previous frame's 1st and 99th percentiles.
  CF_DEVICE void update_summary(Block& block, HistogramShiftEstimator& estimator) const {
    LevelSummary& summary = *current.summary;
    block.invoke_one([&] {
      summary.is_flash = history_weight > 0 && detect_flash(summary.is_blank, previous.summary->is_blank);
    });
    if (summary.is_uniform || history_weight == 0 || previous.summary->is_uniform)
      return block.invoke_one([&] { summary.is_scene_cut = true; });
    const int bin_width =
        ceil_div(3 * (previous.summary->high_level - previous.summary->low_level + 1), 2 * kBinCount);
    const int first_level =
        (previous.summary->low_level + previous.summary->high_level - kBinCount * bin_width) / 2;
    const auto count_samples = [&](const uint32_t* cumulative_counts, int bin) {
      const auto get_count_below = [&](int edge) {
        const int level = edge == kBinCount ? level_count : min(first_level + edge * bin_width, level_count);
        return edge == 0 || level <= 0 ? 0 : cumulative_counts[level - 1];
      };
      return get_count_below(bin + 1) - get_count_below(bin);
    };
    block.for_each_warp(2, [&](const Warp& warp, int task_index) {
      if (task_index == 0)
        return estimator.set_previous_counts(
            warp, sample_count, [&](int bin) { return count_samples(previous.cumulative_counts, bin); });
      warp.for_each<kBinCount>(
          [&](int bin) { estimator.current_counts[bin] = count_samples(current.cumulative_counts, bin); });
    });
    block.for_each_warp(HistogramShiftEstimator::kTaskCount, [&](const Warp& warp, int task_index) {
      estimator.run_task(warp, task_index, sample_count);
    });
    const HistogramChange change = estimator.get_change();
    const auto get_previous_position = [&](float unclamped_level) {
      const float level = clamp(unclamped_level, 0.0F, to_float(level_count));
      const int integer_level = min(static_cast<int>(level), level_count - 1);
      const LevelSpan span = previous.spans[integer_level];
      return (to_float(span.get_start()) + (level - to_float(integer_level)) * to_float(span.get_width())) /
             256;
    };
    block.for_each(kEdgeCount, [&](int edge) {
      const float level = summary.level_at_edge[edge];
      const auto origin = static_cast<float>(first_level);
      summary.previous_position[edge] =
          get_previous_position(level - static_cast<float>(change.shift * bin_width));
      summary.faded_previous_position[edge] = get_previous_position(
          origin + to_float(bin_width) * change.fade.get_transform()((level - origin) / to_float(bin_width)));
      if (edge != 0) return;
      summary.is_scene_cut = change.is_scene_cut;
      summary.is_fade = change.fade.is_detected;
      summary.shift = change.shift * bin_width;
    });
  }

  // Replaces the level map of a flash with the previous one. The whole grid calls this last.
  template <class SharedStorage>
  CF_DEVICE void discard_flash(CooperativeGrid<SharedStorage>& grid) const {
    if (!current.summary->is_flash) return;
    grid.sync();
    copy_history(grid, previous.spans, current.spans, level_count);
    copy_history(grid, previous.cumulative_counts, current.cumulative_counts, level_count);
    // These are the fields that the next frame reads.
    grid.for_each(1, [&](int /*item*/) {
      LevelSummary& summary = *current.summary;
      summary.low_level = previous.summary->low_level;
      summary.high_level = previous.summary->high_level;
      summary.linear_black = previous.summary->linear_black;
      summary.linear_white = previous.summary->linear_white;
      summary.is_uniform = false;
    });
  }

  // `max_noise` is a fraction of the output range, or 0. The limit is never below the slope that maps all 16
  // bits to the output range.
  CF_DEVICE void update_max_slope(Block& block, MagnitudeHistogram& histogram, const ImageView& frame,
                                  float max_noise) const {
    const float deviation = max_noise > 0 ? estimate_noise_deviation(block, histogram, frame) : 0;
    block.invoke_one([&] {
      current.summary->max_slope = deviation > 0 ? max(max_noise / deviation, 1.0F / 0xffff) : kNoSlopeLimit;
    });
  }

  // Sets the summary's linear stretch, after its other fields. `bounds` are the settings' input_min and
  // input_max, each negative if it is not set.
  CF_DEVICE void update_linear_range(CodeRange bounds, CodeRange nominal_range) const {
    LevelSummary& summary = *current.summary;
    const bool has_black = bounds.black >= 0, has_white = bounds.white >= 0;
    const CodeRange range = summary.is_uniform ? nominal_range : summary.occupied_range;
    float black = to_float(has_black ? bounds.black : range.black);
    float white = to_float(has_white ? bounds.white : range.white);
    const float missing_span = max(reciprocal(summary.max_slope) - (white - black), 0.0F);
    black -= has_white ? missing_span : missing_span / 2;
    white += has_black ? missing_span : missing_span / 2;
    if (!summary.is_scene_cut) {
      black = lerp(black, previous.summary->linear_black + static_cast<float>(summary.shift), history_weight);
      white = lerp(white, previous.summary->linear_white + static_cast<float>(summary.shift), history_weight);
    }
    summary.linear_black = has_black ? to_float(bounds.black) : black;
    summary.linear_white = max(has_white ? to_float(bounds.white) : white, summary.linear_black + 1);
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
