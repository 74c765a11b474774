// Block matching between the luma plane and the previous frame's recursive average.
#pragma once

#include "ops/denoise/planes.h"

namespace cudafilters::CF_TARGET::denoise {

// Each block tries the previous frame's vectors around it, and then refines the best by up to 13 pixels.
// Faster motion is therefore found over several frames, in which TemporalKernel rejects the mismatched
// history.
struct MotionKernel {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerSm = 8;
  static constexpr int kBlocksPerTile = kBackend == Backend::kCpu ? 32 : kThreads / kWarpSize;
  static constexpr int kSide = MotionField::kBlockSide;
  using SharedStorage = NoSharedStorage;

  WorkingPlane luma;
  MotionField field, previous_field;
  const NoiseLevel* previous_noise_level;

  CF_HOST_DEVICE int get_block_count() const { return field.column_count * field.row_count; }
  CF_HOST_DEVICE int get_tile_count() const { return ceil_div(get_block_count(), kBlocksPerTile); }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(get_tile_count(), [&](Block& block, SharedStorage& /*storage*/, int tile) {
      const int first = tile * kBlocksPerTile;
      block.for_each_warp(min(kBlocksPerTile, get_block_count() - first), [&](const Warp& warp, int i) {
        const MotionVector vector =
            find_vector(warp, (first + i) % field.column_count, (first + i) / field.column_count);
        warp.invoke_one([&] { field.vectors[first + i] = vector; });
      });
    });
  }

 private:
  static constexpr int kMaxDisplacement = 255;

  // Returns the mean absolute difference, in working samples, between the block at `origin` and the history.
  CF_DEVICE float compute_cost(const Warp& warp, Point origin, Point displacement) const {
    // On the GPU, each lane takes half of a column.
    constexpr int kItemWidth = kBackend == Backend::kCpu ? kSide : 1;
    constexpr int kItemHeight = kBackend == Backend::kCpu ? kSide : kSide / 2;
    uint32_t sums[kItemWidth] = {};
    warp.for_each<kSide * kSide / (kItemWidth * kItemHeight)>([&](int item) {
      luma.for_each_displaced_pair<kItemWidth, kItemHeight>(
          {origin.x + item % kSide, origin.y + item / kSide * kItemHeight}, displacement,
          [&](int x, int /*y*/, uint32_t sample, HistoryWord word) {
            sums[x] +=
                std::abs(word.get_fixed_point_value() - static_cast<int>(sample) * HistoryWord::kValueScale);
          });
    });
    uint32_t total = 0;
    for (const uint32_t sum : sums) total += sum;
    return to_float(warp.reduce_sum(total)) * (1.0F / (kSide * kSide * HistoryWord::kValueScale));
  }

  CF_DEVICE MotionVector find_vector(const Warp& warp, int column, int row) const {
    // The last block of a row or column overlaps its neighbour, so that it has no replicated samples.
    const Point origin{max(min(column * kSide, luma.width - kSide), 0),
                       max(min(row * kSide, luma.height - kSide), 0)};
    // A vector must lower the cost by these factors, so that noise alone does not select it.
    constexpr float kPredictorMargin = 1.03F;
    constexpr float kRefinementMargin = 1.04F;
    // The mean absolute value of unit noise, plus a tolerance. A block with a lower cost is not refined. A
    // moving block's history is noisier.
    constexpr float kStaticMatchedCost = 0.92F, kMovingMatchedCost = 1;
    const float deviation = previous_noise_level->deviation;
    // The block itself, and four at a knight's move from it.
    const MotionVector predictors[] = {previous_field.get_block_vector(column, row),
                                       previous_field.get_block_vector(column + 2, row + 1),
                                       previous_field.get_block_vector(column - 2, row - 1),
                                       previous_field.get_block_vector(column - 1, row + 2),
                                       previous_field.get_block_vector(column + 1, row - 2)};
    MotionVector best{};
    float best_cost = compute_cost(warp, origin, {0, 0});
    const auto try_candidate = [&](MotionVector candidate, float margin) {
      const float cost = compute_cost(warp, origin, {candidate.x, candidate.y});
      const bool is_better = cost * margin < best_cost;
      best.x = is_better ? candidate.x : best.x;
      best.y = is_better ? candidate.y : best.y;
      best_cost = is_better ? cost : best_cost;
    };
    CF_UNROLL
    for (const MotionVector predictor : predictors) {
      if (predictor != best && predictor != MotionVector{})
        try_candidate(predictor, best == MotionVector{} ? kPredictorMargin : 1);
    }
    constexpr int kLongestStep = 9;
    CF_NO_UNROLL
    for (int step = kLongestStep; step > 0; step /= 3) {
      const float matched_cost =
          deviation * (best == MotionVector{} ? kStaticMatchedCost : kMovingMatchedCost);
      if (best_cost <= matched_cost) break;
      // Every other badly matched block takes the longest step, and is a predictor of the rest.
      if (step == kLongestStep && (best_cost <= 2 * matched_cost || (column + row) % 2 == 1)) continue;
      const MotionVector center = best;
      CF_UNROLL
      for (int cell = 0; cell < 9; ++cell) {
        const auto displace = [&](int value, int offset) {
          return static_cast<int16_t>(clamp(value + step * offset, -kMaxDisplacement, kMaxDisplacement));
        };
        if (cell != 4)
          try_candidate({displace(center.x, cell % 3 - 1), displace(center.y, cell / 3 - 1)},
                        best == center ? kRefinementMargin : 1);
      }
    }
    return best;
  }
};

}  // namespace cudafilters::CF_TARGET::denoise
