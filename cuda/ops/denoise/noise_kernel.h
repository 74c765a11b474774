// The cooperative kernel that estimates each plane's noise from a grid of patches.
#pragma once

#include "image/noise_estimate.h"
#include "ops/denoise/planes.h"

namespace cudafilters::CF_TARGET::denoise {

// Three estimates of the noise's deviation in one patch. Each may be MagnitudeHistogram::kNoValue.
struct PatchNoise {
  float spatial;        // From diagonal differences. Texture raises it, and correlated noise lowers it.
  float temporal;       // From the motion-compensated difference to the history. Motion raises it.
  float low_frequency;  // The same from the means of 4×4 cells
};

// The spatial estimate follows a cut or a change of gain at once. It is multiplied by its averaged ratio to
// the temporal estimate, which is near 0 for clean texture and above 1 for a camera's correlated noise.
struct NoiseKernel {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerSm = 1;
  static constexpr int kGridSide = 16;
  static constexpr int kPatchCount = kGridSide * kGridSide;  // Per plane
  static constexpr int kCellSide = 4, kCellColumnCount = 8, kCellRowCount = 4;
  static constexpr int kCellArea = kCellSide * kCellSide;
  static constexpr int kCellCount = kCellColumnCount * kCellRowCount;  // Per patch
  static constexpr int kPatchesPerTile = 8;

  struct CellSums {
    float diagonal_magnitude, difference, squared_difference, history_variance;
    float mean, squared_deviation;
  };
  union SharedStorage {
    CellSums cells[kPatchesPerTile][kCellCount + 1];  // Padded against bank conflicts
    MagnitudeHistogram histogram;
  };

  WorkingImage image;
  MotionField field;
  int history_frame_count;    // The frames since the last reset
  float code_size;            // One code in working samples
  float fixed_deviations[3];  // Of white noise, or 0 to estimate
  PatchNoise* patches;
  const NoiseLevel* previous_levels;
  NoiseLevel* levels;

  CF_HOST_DEVICE int get_tile_count() const {
    return image.color_plane_count * kPatchCount / kPatchesPerTile;
  }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    grid.for_each_tile(get_tile_count(), [&](Block& block, SharedStorage& storage, int tile) {
      const int first_patch = tile * kPatchesPerTile;
      block.for_each(kPatchesPerTile * kCellCount, [&](int i) {
        storage.cells[i / kCellCount][i % kCellCount] =
            sum_cell(first_patch + i / kCellCount, i % kCellCount);
      });
      block.for_each(kPatchesPerTile,
                     [&](int i) { patches[first_patch + i] = measure_patch(storage.cells[i]); });
    });
    grid.sync();
    grid.for_each_tile(image.color_plane_count, [&](Block& block, SharedStorage& storage, int plane_index) {
      const NoiseLevel level = estimate_level(block, storage.histogram, plane_index);
      block.invoke_one([&] { levels[plane_index] = level; });
    });
  }

 private:
  // A plane that is smaller than a patch repeats its cells.
  CF_DEVICE CellSums sum_cell(int patch_index, int cell) const {
    const WorkingPlane& plane = image.planes[patch_index / kPatchCount];
    const auto get_start = [](int size, int patch, int cell_count, int cell_index) {
      const int available_count = max(size / kCellSide, 1);
      return (patch * max(available_count - cell_count, 0) / (kGridSide - 1) + cell_index % available_count) *
             kCellSide;
    };
    const int left =
        get_start(plane.width, patch_index % kGridSide, kCellColumnCount, cell % kCellColumnCount);
    const int top =
        get_start(plane.height, patch_index / kGridSide % kGridSide, kCellRowCount, cell / kCellColumnCount);
    float samples[kCellSide][kCellSide];
    CF_UNROLL_EVERYWHERE
    for (int i = 0; i < kCellArea; ++i) {
      samples[i / kCellSide][i % kCellSide] =
          plane.samples[plane.get_clamped_index(left + i % kCellSide, top + i / kCellSide)];
    }
    CellSums sums{};
    CF_UNROLL_EVERYWHERE
    for (int i = 0; i < 4; ++i) {
      const int x = i % 2 * 2, y = i / 2 * 2;
      sums.diagonal_magnitude +=
          std::abs(samples[y][x] - samples[y][x + 1] - samples[y + 1][x] + samples[y + 1][x + 1]);
      sums.mean +=
          (samples[y][x] + samples[y][x + 1] + samples[y + 1][x] + samples[y + 1][x + 1]) / kCellArea;
    }
    CF_UNROLL_EVERYWHERE
    for (int i = 0; i < kCellArea; ++i) {
      const float deviation = samples[i / kCellSide][i % kCellSide] - sums.mean;
      sums.squared_deviation += deviation * deviation;
    }
    if (history_frame_count == 0) return sums;
    plane.for_each_displaced_pair<kCellSide, kCellSide>(
        {left, top}, field.get_displacement(plane, left, top),
        [&](int /*x*/, int /*y*/, uint32_t sample, HistoryWord word) {
          const float difference = to_float(sample) - word.get_value();
          sums.difference += difference;
          sums.squared_difference += difference * difference;
          sums.history_variance += word.get_variance();
        });
    return sums;
  }

  CF_DEVICE PatchNoise measure_patch(const CellSums* cells) const {
    CellSums total{};
    float squared_cell_difference = 0, cell_count = 0;
    CF_UNROLL
    for (int i = 0; i < kCellCount; ++i) {
      // Letterboxing and saturated areas say nothing about the noise elsewhere.
      if (cells[i].squared_deviation == 0) continue;
      cell_count += 1;
      total.diagonal_magnitude += cells[i].diagonal_magnitude;
      total.difference += cells[i].difference;
      total.squared_difference += cells[i].squared_difference;
      total.history_variance += cells[i].history_variance;
      total.mean += cells[i].mean;
      total.squared_deviation += cells[i].squared_deviation;
      squared_cell_difference += cells[i].difference * cells[i].difference;
    }
    constexpr float kNoValue = MagnitudeHistogram::kNoValue;
    if (2 * cell_count < kCellCount) return {kNoValue, kNoValue, kNoValue};
    const float area = cell_count * kCellArea;
    constexpr float kMeanMagnitudePerDeviation = 2 * 0.79788F;
    const float spatial = total.diagonal_magnitude / (area / 4 * kMeanMagnitudePerDeviation);

    // The patch's mean difference is subtracted, since it is a change of exposure.
    const auto get_deviation = [&](float energy, float degrees_of_freedom) {
      return std::sqrt(max(energy - total.difference * total.difference / area, 0.0F) /
                       ((1 + total.history_variance / area) * degrees_of_freedom));
    };
    const float temporal = get_deviation(total.squared_difference, area - 1);
    const float low_frequency = get_deviation(squared_cell_difference / kCellArea, cell_count - 1);

    // Clipping lowers the deviation near an end of the code range, to 0.58 of it at the end. This fits the
    // inverse.
    const float headroom = min(total.mean / cell_count, 0x10000 - code_size - total.mean / cell_count);
    const float proximity = saturate(1.4F - 0.58F * headroom / max(spatial, 1.0F));
    const float clipping_factor = 1 + 0.72F * proximity * proximity * proximity * proximity;
    return {.spatial = clipping_factor * spatial,
            .temporal = clipping_factor * temporal,
            .low_frequency = clipping_factor * low_frequency};
  }

  CF_DEVICE NoiseLevel estimate_level(Block& block, MagnitudeHistogram& histogram, int plane_index) const {
    // A low quantile ignores the patches with texture or motion. Each is divided by its value for unit noise.
    constexpr float kQuantile = 0.3F, kLowestQuantile = 0.05F;
    constexpr float kSpatialBias = 0.965F, kTemporalBias = 0.983F, kLowFrequencyBias = 0.923F;
    constexpr float kQuantizationNoise = 0.29F, kMinDeviation = 0.05F;  // In codes
    const auto fill_histogram = [&](float PatchNoise::* member) -> const MagnitudeHistogram& {
      return histogram.fill(block, kPatchCount,
                            [&](int i) { return patches[plane_index * kPatchCount + i].*member; });
    };
    // Noise is about equal in all patches, unlike texture. This is the largest ratio of its two quantiles.
    constexpr float kMaxSpread = 1.3F;
    const float lowest_spatial =
        fill_histogram(&PatchNoise::spatial).compute_quantile(block, kLowestQuantile);
    const float spatial =
        max(min(histogram.compute_quantile(block, kQuantile), kMaxSpread * lowest_spatial) / kSpatialBias,
            kQuantizationNoise * code_size);
    NoiseLevel level{.deviation = 0, .low_frequency_gain = 1, .temporal_ratio = 1};
    if (history_frame_count > 0) {
      const float lowest_temporal =
          fill_histogram(&PatchNoise::temporal).compute_quantile(block, kLowestQuantile);
      const float temporal =
          max(histogram.compute_quantile(block, kQuantile) / kTemporalBias, kMinDeviation * code_size);
      const float low_frequency =
          fill_histogram(&PatchNoise::low_frequency).compute_quantile(block, kQuantile) /
          (kLowFrequencyBias * temporal);
      // After a cut, or with motion everywhere, the patches disagree, and the averages may only fall.
      // Compressed noise is uneven too, but an error below one code does no harm.
      constexpr float kMinAgreement = 0.7F, kFullAgreement = 0.825F;
      const float confidence =
          temporal < code_size
              ? 1
              : saturate((lowest_temporal / temporal - kMinAgreement) / (kFullAgreement - kMinAgreement));
      const auto update = [&](float previous, float measured) {
        constexpr float kMinWeight = 0.25F, kMaxValue = 5;
        const float limit = lerp(previous, min(1.5F * previous + 0.25F, kMaxValue), confidence);
        return lerp(previous, min(measured, limit),
                    max(reciprocal(to_float(history_frame_count)), kMinWeight));
      };
      const NoiseLevel& previous = previous_levels[plane_index];
      level.temporal_ratio = update(previous.temporal_ratio, temporal / spatial);
      level.low_frequency_gain =
          update(previous.low_frequency_gain, max(low_frequency * low_frequency, 1.0F));
    }
    // Correlated noise has larger excursions within a window, and after compression it varies between blocks.
    level.deviation = spatial * level.temporal_ratio * std::sqrt(std::sqrt(level.low_frequency_gain));
    if (fixed_deviations[plane_index] > 0) {
      level.deviation = fixed_deviations[plane_index];
      level.low_frequency_gain = 1;
    }
    level.deviation = max(level.deviation, kMinDeviation * code_size);
    return level;
  }
};

}  // namespace cudafilters::CF_TARGET::denoise
