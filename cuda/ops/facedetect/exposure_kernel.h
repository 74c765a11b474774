// Normalises the exposure of level 0, and builds the coarser levels from it.
//
// The gain is local, so that a lamp does not keep a dark room dark, and a dark background does not make a lit
// face clip. Amplified noise costs as much recall as darkness does, so noisy areas are also smoothed.
// The network misses many small or occluded faces that have no colour, so grey areas of level 0 get a tint of
// skin. On the coarser levels, that would mostly add false positives.
#pragma once

#include "kernel/float_vector.h"
#include "ops/facedetect/input_kernel.h"

namespace cudafilters::CF_TARGET::facedetect {

struct ExposureKernel {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerSm = 2;
  static constexpr int kCellSize = 16;
  static constexpr int kCellRadius = 2;       // Of the neighbourhood that determines a cell's correction
  static constexpr int kSampledRowCount = 4;  // Per cell
  static constexpr int kCellsPerTile = kThreads / kWarpSize;
  // The gain raises the brightest cell of the neighbourhood to this level.
  static constexpr float kTargetLevel = 140, kMaxGain = 12;
  // The weight of the 3×3 mean rises from 0 to 1 between these levels of amplified noise.
  static constexpr float kMinNoise = 2, kMaxNoise = 6;
  // The weight of the tint falls from 1 to 0 between these levels of amplified chroma.
  static constexpr float kMinChroma = 4, kMaxChroma = 12;
  static constexpr int kRowsPerItem = kLevelRatio;
  using SharedStorage = NoSharedStorage;

  struct alignas(16) CellStatistics {
    float level;   // The largest of the three planes' means
    float chroma;  // That mean less the smallest
    float noise;   // The mean absolute difference between green and its 3×3 mean
  };
  enum CorrectionField { kGain, kSmoothingWeight, kTintWeight, kCorrectionFieldCount };
  struct alignas(16) Correction {
    float fields[kCorrectionFieldCount];
  };

  Pyramid pyramid;
  const float* input;  // Has the layout of level 0, with unspecified padding
  float* output;
  CellStatistics* statistics;
  Correction* corrections;

  CF_HOST_DEVICE Size get_size() const { return pyramid.levels[0].size; }
  CF_HOST_DEVICE Size get_cell_counts() const {
    return {ceil_div(get_size().width, kCellSize), ceil_div(get_size().height, kCellSize)};
  }
  CF_HOST_DEVICE int get_cell_count() const { return get_cell_counts().width * get_cell_counts().height; }
  CF_HOST_DEVICE int get_tile_count() const { return ceil_div(get_cell_count(), kCellsPerTile); }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const FastDivmod cell_divider(get_cell_counts().width);
    grid.for_each_tile(get_tile_count(), [&](Block& block, SharedStorage& /*storage*/, int tile) {
      const int first = tile * kCellsPerTile;
      block.for_each_warp(min(kCellsPerTile, get_cell_count() - first), [&](const Warp& warp, int i) {
        const CellStatistics result = measure_cell(warp, cell_divider.divmod(first + i));
        warp.invoke_one([&] { statistics[first + i] = result; });
      });
    });
    grid.sync();
    grid.for_each(get_cell_count(),
                  [&](int i) { corrections[i] = compute_correction(cell_divider.divmod(i)); });
    grid.sync();
    const Size padded_size = pyramid.levels[0].padded_size;
    const FastDivmod run_divider(padded_size.width / kLanes);
    grid.for_each(padded_size.width / kLanes * padded_size.height / kRowsPerItem, [&](int i) {
      const Point run = run_divider.divmod(i);
      correct_pixels({run.x * kLanes, run.y * kRowsPerItem});
    });
    for (int level = 1; level < pyramid.level_count; ++level) {
      if (level > 1) grid.sync();
      const Size size = pyramid.levels[level].padded_size;
      const FastDivmod pixel_divider(size.width);
      grid.for_each(size.width * size.height,
                    [&](int i) { downsample_pixel(level, pixel_divider.divmod(i)); });
    }
  }

 private:
  // Loads kLanes pixels from (x, y), with replicated edges.
  CF_DEVICE Lanes load_run(int plane, int x, int y) const {
    const float* row = input + pyramid.get_index(0, plane, 0, clamp(y, 0, get_size().height - 1));
    const bool is_aligned = kBackend == Backend::kCpu || x % kLanes == 0;
    if (is_aligned && x >= 0 && x + kLanes <= get_size().width) return Lanes::load(row + x);
    return Lanes::generate([&](int i) { return row[clamp(x + i, 0, get_size().width - 1)]; });
  }

  CF_DEVICE Lanes load_3x3_mean(int plane, int x, int y) const {
    Lanes sum = Lanes::broadcast(0);
    for (int row = y - 1; row <= y + 1; ++row)
      sum = sum + (load_run(plane, x - 1, row) + load_run(plane, x, row) + load_run(plane, x + 1, row));
    return sum * (1.0F / 9);
  }

  CF_DEVICE CellStatistics measure_cell(const Warp& warp, Point cell) const {
    constexpr int kRunsPerRow = kCellSize / kLanes, kRowStep = kCellSize / kSampledRowCount;
    Lanes sums[3] = {};
    Lanes deviations{};
    warp.for_each<kRunsPerRow * kSampledRowCount>([&](int i) {
      const int x = cell.x * kCellSize + i % kRunsPerRow * kLanes;
      const int y = cell.y * kCellSize + i / kRunsPerRow * kRowStep + 1;
      CF_UNROLL
      for (int plane = 0; plane < 3; ++plane) sums[plane] = sums[plane] + load_run(plane, x, y);
      const Lanes difference = load_run(1, x, y) - load_3x3_mean(1, x, y);
      deviations = deviations + Lanes::generate([&](int lane) { return std::abs(difference[lane]); });
    });
    // A warp reduces integers only.
    const auto get_mean = [&](const Lanes& values) {
      constexpr float kFixedPointScale = 128;
      float sum = 0;
      CF_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) sum += values[lane];
      return to_float(warp.reduce_sum(round_to_uint(sum * kFixedPointScale))) *
             (1 / (kFixedPointScale * kCellSize * kSampledRowCount));
    };
    const Color means{get_mean(sums[0]), get_mean(sums[1]), get_mean(sums[2])};
    return {means.get_max(), means.get_max() - means.get_min(), get_mean(deviations)};
  }

  CF_DEVICE int get_cell_index(int x, int y) const {
    const Size counts = get_cell_counts();
    return clamp(y, 0, counts.height - 1) * counts.width + clamp(x, 0, counts.width - 1);
  }

  // The smoothest cell of the neighbourhood gives the noise, since the others also contain edges.
  CF_DEVICE Correction compute_correction(Point cell) const {
    float level = kTargetLevel / kMaxGain;
    float chroma = 0;
    float noise = kMaxInputValue;
    CF_UNROLL
    for (int dy = -kCellRadius; dy <= kCellRadius; ++dy) {
      CF_UNROLL
      for (int dx = -kCellRadius; dx <= kCellRadius; ++dx) {
        const CellStatistics neighbor = statistics[get_cell_index(cell.x + dx, cell.y + dy)];
        level = max(level, neighbor.level);
        chroma = max(chroma, neighbor.chroma);
        noise = min(noise, neighbor.noise);
      }
    }
    const float gain = max(kTargetLevel * reciprocal(level), 1.0F);
    return {gain, saturate((noise * gain - kMinNoise) * (1 / (kMaxNoise - kMinNoise))),
            saturate((kMaxChroma - chroma * gain) * (1 / (kMaxChroma - kMinChroma)))};
  }

  // Corrects kLanes × kRowsPerItem pixels from `first`, which never straddle a cell's centre. The corrections
  // are interpolated bilinearly between those centres.
  CF_DEVICE void correct_pixels(Point first) const {
    const Point offset{first.x + kCellSize / 2, first.y + kCellSize / 2};
    const Point cell{offset.x / kCellSize, offset.y / kCellSize};
    const Lanes fractions = Lanes::broadcast(to_float(offset.x % kCellSize) / kCellSize) +
                            Lanes::generate([](int i) { return (to_float(i) + 0.5F) / kCellSize; });
    Lanes cell_rows[2][kCorrectionFieldCount];
    bool is_smoothed = false;
    CF_UNROLL_EVERYWHERE
    for (int row = 0; row < 2; ++row) {
      const Correction left = corrections[get_cell_index(cell.x - 1, cell.y - 1 + row)];
      const Correction right = corrections[get_cell_index(cell.x, cell.y - 1 + row)];
      is_smoothed |= left.fields[kSmoothingWeight] + right.fields[kSmoothingWeight] > 0;
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kCorrectionFieldCount; ++i)
        cell_rows[row][i] = Lanes::broadcast(left.fields[i]) + fractions * (right.fields[i] - left.fields[i]);
    }
    Lanes is_visible = Lanes::broadcast(1);
    if (first.x + kLanes > get_size().width)
      is_visible = Lanes::generate([&](int i) { return first.x + i < get_size().width ? 1.0F : 0.0F; });

    CF_UNROLL
    for (int plane = 0; plane < 3; ++plane) {
      const float tint = plane == 0 ? -0.15F : plane == 1 ? -0.05F : 0.15F;
      Lanes sums = Lanes::broadcast(0);
      CF_UNROLL_EVERYWHERE
      for (int row = 0; row < kRowsPerItem; ++row) {
        const int y = first.y + row;
        const float fraction = (to_float(offset.y % kCellSize + row) + 0.5F) / kCellSize;
        const auto interpolate = [&](int i) {
          return cell_rows[0][i] + (cell_rows[1][i] - cell_rows[0][i]) * fraction;
        };
        Lanes values = load_run(plane, first.x, y);
        if (is_smoothed)
          values = values + (load_3x3_mean(plane, first.x, y) - values) * interpolate(kSmoothingWeight);
        values = clip(values * interpolate(kGain) * is_visible * (y < get_size().height ? 1.0F : 0.0F));
        sums = sums + values;
        clip(values + values * interpolate(kTintWeight) * tint)
            .store(output + pyramid.get_index(0, plane, first.x, y));
      }
      if (pyramid.level_count == 1) continue;
      float* means = output + pyramid.get_index(1, plane, first.x / kLevelRatio, first.y / kLevelRatio);
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kLanes / kLevelRatio; ++i) means[i] = get_block_mean(sums, i * kLevelRatio);
    }
  }

  CF_DEVICE static Lanes clip(const Lanes& values) {
#ifdef __CUDACC__
    return Lanes::generate([&](int i) { return min(values[i], kMaxInputValue); });
#else
    return {values.lane < kMaxInputValue ? values.lane : kMaxInputValue};
#endif
  }

  // Returns the mean of a square of kLevelRatio² pixels, whose columns' sums start at lane `first`.
  template <class Sums>
  CF_DEVICE static float get_block_mean(const Sums& sums, int first) {
    static_assert(kLevelRatio == 4);
    return (sums[first] + sums[first + 1] + sums[first + 2] + sums[first + 3]) / 16;
  }

  CF_DEVICE void downsample_pixel(int level, Point pixel) const {
    using Row = FloatVector<kLevelRatio>;
    const Size source_size = pyramid.levels[level - 1].padded_size;
    const Point source{pixel.x * kLevelRatio, pixel.y * kLevelRatio};
    const bool has_source = source.x < source_size.width && source.y < source_size.height;
    if (has_source && level == 1) return;  // correct_pixels() writes it.
    CF_UNROLL
    for (int plane = 0; plane < 3; ++plane) {
      Row sums = Row::broadcast(0);
      for (int row = 0; has_source && row < kLevelRatio; ++row)
        sums = sums + Row::load(output + pyramid.get_index(level - 1, plane, source.x, source.y + row));
      output[pyramid.get_index(level, plane, pixel.x, pixel.y)] = get_block_mean(sums, 0);
    }
  }
};

}  // namespace cudafilters::CF_TARGET::facedetect
