// Removes the noise that the recursive average left, by shrinking the DCT coefficients of 8×8 windows.
#pragma once

#include "kernel/float_vector.h"
#include "ops/denoise/dct.h"
#include "ops/denoise/planes.h"

namespace cudafilters::CF_TARGET::denoise {

// Windows lie 4 samples apart, so each sample is a weighted sum from four of them. Vertically adjacent
// windows share their row transforms.
struct SpatialKernel {
  static constexpr int kStep = kDctSize / 2;
  static constexpr int kWindowColumnCount = 32, kWindowRowCount = 9;  // Per tile
  static constexpr int kTileWidth = (kWindowColumnCount - 1) * kStep;
  static constexpr int kTileHeight = (kWindowRowCount - 1) * kStep;
  static constexpr int kPaddedHeight = kTileHeight + 2 * kStep;
  static constexpr int kThreads = kDctSize * kWindowColumnCount;
  static constexpr int kBlocksPerSm = 4;

  // One row of every window of a tile. The window is the last index, so that accesses are contiguous.
  struct alignas(32) Row {
    float values[kDctSize][kWindowColumnCount];  // Samples, or horizontal frequencies
    float variance_sums[2][kWindowColumnCount];  // In fixed point, of each half; then of both in the first
  };
  struct SharedStorage {
    Row rows[kPaddedHeight];
  };

  WorkingImage image;
  const NoiseLevel* noise_levels;
  float noise_factor;
  float denoised_weight;
  PlaneTiling tiling{image, {kTileWidth, kTileHeight}};

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(tiling.get_tile_count(), [&](Block& block, SharedStorage& storage, int tile_index) {
      const PlaneTiling::Tile tile = tiling.get_tile(tile_index);
      const WorkingPlane plane = image.planes[tile.plane_index];
      load_windows(block, storage, plane, tile.origin);
      transform_rows(block, storage, 0, kPaddedHeight, [](Vector(&values)[kDctSize], Row& row, int window) {
        apply_dct(values);
        (Vector::load(&row.variance_sums[0][window]) + Vector::load(&row.variance_sums[1][window]))
            .store(&row.variance_sums[0][window]);
      });
      block.for_each({0, 0, kWindowColumnCount / kVectorWidth, kDctSize}, [&](int i, int frequency) {
        filter_column(storage, i * kVectorWidth, frequency, noise_levels[tile.plane_index]);
      });
      transform_rows(
          block, storage, kStep, kTileHeight,
          [](Vector(&values)[kDctSize], Row& /*row*/, int /*window*/) { apply_inverse_dct(values); });
      store_samples(block, storage, plane, tile.origin);
    });
  }

 private:
  static constexpr int kVectorWidth = kBackend == Backend::kCpu ? kLanes : 1;
  using Vector = FloatVector<kVectorWidth>;

  // Returns the weight of a window's sample `index`, below kStep. The overlapping window has the remainder.
  CF_DEVICE static float get_overlap_weight(int index) { return 0.2F + 0.2F * to_float(index); }

  CF_DEVICE static void load_windows(Block& block, SharedStorage& storage, const WorkingPlane& plane,
                                     Point origin) {
    // On the GPU, each thread is one item, so that all its loads are in flight together.
    constexpr int kHalvesPerItem =
        kBackend == Backend::kCpu ? 1 : 2 * kPaddedHeight * kWindowColumnCount / kThreads;
    const auto load_halves = [&](auto load_words) {
      block.for_each(
          {0, 0, kWindowColumnCount, 2 * kPaddedHeight / kHalvesPerItem}, [&](int window, int item) {
            CF_UNROLL_EVERYWHERE
            for (int k = 0; k < kHalvesPerItem; ++k) {
              const int half = (item * kHalvesPerItem + k) % 2;
              const int y = (item * kHalvesPerItem + k) / 2;
              const auto get_word =
                  load_words(plane.history + clamp(origin.y + y - kStep, 0, plane.height - 1) * plane.stride,
                             origin.x + ptrdiff_t{kStep} * (half - 1) + ptrdiff_t{kStep} * window);
              uint32_t variance_sum = 0;
              CF_UNROLL_EVERYWHERE
              for (int i = 0; i < kStep; ++i) {
                const HistoryWord word{get_word(i)};
                storage.rows[y].values[half * kStep + i][window] = word.get_value();
                variance_sum += word.get_fixed_point_variance();
              }
              storage.rows[y].variance_sums[half][window] = to_float(variance_sum);
            }
          });
    };
    if (origin.x > 0 && origin.x + kTileWidth + kStep <= plane.width) {
      load_halves([](const uint32_t* words, ptrdiff_t x) {
        if constexpr (kBackend == Backend::kCpu) {
          return [=](int i) { return words[x + i]; };
        } else {
          const auto packed =
              PackedVector<uint32_t, kStep>::load(reinterpret_cast<const uint8_t*>(words + x));
          return [=](int i) { return packed[i]; };
        }
      });
    } else {
      load_halves([last = plane.width - 1](const uint32_t* words, ptrdiff_t x) {
        return [=](int i) { return words[clamp(static_cast<int>(x) + i, 0, last)]; };
      });
    }
  }

  template <class F>
  CF_DEVICE static void transform_rows(Block& block, SharedStorage& storage, int first_row, int row_count,
                                       F transform) {
    block.for_each({0, first_row, kWindowColumnCount / kVectorWidth, row_count}, [&](int i, int y) {
      Row& row = storage.rows[y];
      Vector values[kDctSize];
      CF_UNROLL_EVERYWHERE
      for (int k = 0; k < kDctSize; ++k) values[k] = Vector::load(&row.values[k][i * kVectorWidth]);
      transform(values, row, i * kVectorWidth);
      CF_UNROLL_EVERYWHERE
      for (int k = 0; k < kDctSize; ++k) values[k].store(&row.values[k][i * kVectorWidth]);
    });
  }

  // Filters one horizontal frequency of a column of windows in place, from top to bottom. A coefficient c is
  // multiplied by c^6 / (c^6 + t^6), where the threshold t is proportional to the noise left in its window.
  CF_DEVICE void filter_column(SharedStorage& storage, int window, int frequency, NoiseLevel noise) const {
    constexpr float kThreshold = 2.3F;        // In deviations
    constexpr float kLowFrequencyExtent = 6;  // The sum of both frequencies from which the noise is white
    const auto cube = [](auto value) { return value * value * value; };
    const float threshold = kThreshold * noise.deviation * noise_factor;
    const float variance_scale = threshold * threshold / (kDctSize * kDctSize * HistoryWord::kVarianceScale);
    float spectrum[kDctSize];
    CF_UNROLL_EVERYWHERE
    for (int k = 0; k < kDctSize; ++k) {
      const float gain =
          lerp(noise.low_frequency_gain, 1, saturate(to_float(frequency + k) / kLowFrequencyExtent));
      spectrum[k] = frequency + k == 0 ? 0 : cube(gain);
    }
    Vector carries[kStep] = {};
    CF_NO_UNROLL
    for (int top = 0; top < kWindowRowCount * kStep; top += kStep) {
      Row* rows = storage.rows + top;
      Vector values[kDctSize];
      Vector variance_sum{};
      CF_UNROLL_EVERYWHERE
      for (int k = 0; k < kDctSize; ++k) {
        values[k] = Vector::load(&rows[k].values[frequency][window]);
        variance_sum = variance_sum + Vector::load(&rows[k].variance_sums[0][window]);
      }
      apply_dct(values);
      const Vector window_power = cube(variance_sum * variance_scale);
      CF_UNROLL_EVERYWHERE
      for (int k = 0; k < kDctSize; ++k) {
        constexpr float kMinPower = 1e-20F;
        const Vector power = window_power * spectrum[k];
        values[k] =
            values[k] - values[k] * power.divide_clamped(cube(values[k] * values[k]) + power, kMinPower);
      }
      apply_inverse_dct(values);
      CF_UNROLL_EVERYWHERE
      for (int k = 0; k < kStep; ++k) {
        (carries[k] + (values[k] - carries[k]) * get_overlap_weight(k))
            .store(&rows[k].values[frequency][window]);
        carries[k] = values[kStep + k];
      }
    }
  }

  CF_DEVICE void store_samples(Block& block, const SharedStorage& storage, const WorkingPlane& plane,
                               Point origin) const {
    const ptrdiff_t stride = plane.stride;
    uint16_t* samples = plane.samples + origin.y * stride + origin.x;
    const Rect cells{0, 0, ceil_div(min(kTileWidth, plane.width - origin.x), kStep),
                     min(kTileHeight, plane.height - origin.y)};
    block.for_each(cells, [=, &storage, weight = denoised_weight](int cell, int y) {
      const Row& row = storage.rows[kStep + y];
      auto* address = reinterpret_cast<uint8_t*>(samples + y * stride + ptrdiff_t{kStep} * cell);
      const uint64_t input = kBackend == Backend::kCpu || weight < 1 ? load_value<uint64_t>(address) : 0;
      const uint32_t input_words[] = {static_cast<uint32_t>(input), static_cast<uint32_t>(input >> 32)};
      uint32_t output_words[2] = {};
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kStep; ++i) {
        const float value = lerp(row.values[kStep + i][cell], row.values[i][cell + 1], get_overlap_weight(i));
        const float sample = to_float(input_words[i / 2] >> (i % 2 * 16) & 0xffff);
        output_words[i / 2] |= round_to_uint(0xffff * saturate(lerp(sample, value, weight) * (1.0F / 0xffff)))
                               << (i % 2 * 16);
      }
      store_value(address, output_words[0] | uint64_t{output_words[1]} << 32);
    });
  }
};

}  // namespace cudafilters::CF_TARGET::denoise
