// Converts between a task's stored samples and the vectors of floats that the filters process.
#pragma once

#include "ops/blur/plane_task.h"

namespace cudafilters::CF_TARGET::blur {

// Added to the alpha code in a weight. It preserves the colour of a fully transparent area, and is negligible
// beside any other alpha.
constexpr float kAlphaEpsilon = 1e-4F;

// The parameters that all tasks of a frame share.
struct SampleParameters {
  SampleCodec codec;
  float sharpen_amount;
  int alpha_channel;  // 0 or 3; negative without alpha

  template <class T>
  CF_DEVICE T apply_unsharp_mask(const T& original, const T& blurred) const {
    return original + (original - blurred) * sharpen_amount;
  }
};

// Accesses kLanes consecutive samples of a row. With kHasAlpha, the filters see premultiplied colour.
template <class T, bool kHasAlpha = false>
struct SampleAccessor {
  using Samples = PackedVector<T, kLanes>;
  static constexpr bool kIsWide = sizeof(T) > 1;  // Whether Samples takes more than a byte per lane
  static constexpr bool kIsMasked = false;

  SampleParameters parameters;

  // Clamps row indices to the task, which replicates its top and bottom edges.
  template <int kRowCount>
  CF_DEVICE static void load_rows(const PlaneTask& task, int first_sample, int first_row,
                                  Samples (&rows)[kRowCount]) {
    const uint8_t* column = task.source.at(first_sample * static_cast<int>(sizeof(T)), 0);
    const int stride = task.source.stride;
    const int last_row = task.height - 1;
    const int sample_count = task.get_samples_per_row() - first_sample;
    CF_UNROLL
    for (int i = 0; i < kRowCount; ++i)
      rows[i] = Samples::load(column + static_cast<ptrdiff_t>(clamp(first_row + i, 0, last_row)) * stride,
                              sample_count);
  }

  CF_DEVICE Lanes decode(const Samples& samples) const {
    if constexpr (kIsWide) {
      return Lanes::from(samples, [&](uint32_t word) { return to_float(parameters.codec.decode(word)); });
    } else {
      return Lanes::from(samples);
    }
  }

  CF_DEVICE Lanes decode_weighted(const Samples& samples) const {
    const Lanes values = decode(samples);
    if constexpr (!kHasAlpha) {
      return values;
    } else {
      const bool is_alpha_first = parameters.alpha_channel == 0;
      const Lanes weights = values.broadcast_alpha(is_alpha_first) + Lanes::broadcast(kAlphaEpsilon);
      // On the GPU a fused multiply-add removes the bias of 2^23 exactly, which saves a subtraction.
      const auto premultiply = [&](int i) {
        return std::fma(samples.biased(i), weights[i], -0x1p23F * weights[i]);
      };
      return (kBackend == Backend::kCuda ? Lanes::generate(premultiply) : values * weights)
          .replace_alpha(is_alpha_first, weights);
    }
  }

  // Divides `rows` by alpha, applies the unsharp mask and stores the result.
  template <int kRowCount>
  CF_DEVICE void store_rows(const PlaneTask& task, int first_sample, int first_row,
                            Lanes (&rows)[kRowCount]) const {
    if constexpr (kHasAlpha) {
      const bool is_alpha_first = parameters.alpha_channel == 0;
      CF_UNROLL
      for (Lanes& row : rows)
        row = row.divide_clamped(row.broadcast_alpha(is_alpha_first), kAlphaEpsilon / 2)
                  .replace_alpha(is_alpha_first, row);
    }
    if (parameters.sharpen_amount > 0) {
      Samples originals[kRowCount];
      load_rows(task, first_sample, first_row, originals);
      CF_UNROLL
      for (int i = 0; i < kRowCount; ++i)
        rows[i] = parameters.apply_unsharp_mask(decode(originals[i]), rows[i]);
    }
    store_codes(task, first_sample, first_row, rows);
  }

  // Quantises and stores `rows`, except those at or below task.height.
  template <int kRowCount>
  CF_DEVICE void store_codes(const PlaneTask& task, int first_sample, int first_row,
                             const Lanes (&rows)[kRowCount]) const {
    uint8_t* address = task.destination.at(first_sample * static_cast<int>(sizeof(T)), first_row);
    const int stride = task.destination.stride;
    const int sample_count = task.get_samples_per_row() - first_sample;
    const int row_count = task.height - first_row;
    CF_UNROLL_EVERYWHERE
    for (int row = 0; row < kRowCount; ++row, address += stride) {
      Samples samples;
      if constexpr (kIsWide) {
        CF_UNROLL
        for (int i = 0; i < kLanes; ++i)
          samples.set(i, parameters.codec.encode(quantize(rows[row][i], to_float(parameters.codec.mask))));
      } else {
        samples = rows[row].rounded();
      }
      if (row < row_count) samples.store(address, sample_count);
    }
  }
};

}  // namespace cudafilters::CF_TARGET::blur
