// Normalised convolution, for region-mode=outside. Pixels in a region have weight 0. The filter runs on
// weight × sample and on the weight, and the output is their quotient.
#pragma once

#include "ops/blur/mask/coverage.h"
#include "ops/blur/sample_accessor.h"

namespace cudafilters::CF_TARGET::blur {

// Replaces SampleAccessor in any filter. Each sample takes two lanes, so task.channel_count must be twice the
// plane's.
template <class T>
struct MaskedSampleAccessor {
  static constexpr bool kIsWide = true;
  static constexpr bool kIsMasked = true;
  static constexpr int kPairCount = kLanes / 2;
  using Codes = PackedVector<T, kPairCount>;
  struct Samples {
    Codes codes;
    PackedVector<uint16_t, kPairCount> coverage;
    T alpha;         // In a format with alpha, all of `codes` belong to one pixel
    bool has_alpha;  // Whether `codes` includes that pixel's alpha sample
  };

  SampleParameters parameters;

  // There is no branch between the loads, so their latencies overlap.
  template <int kRowCount>
  CF_DEVICE void load_rows(const PlaneTask& task, int first_lane, int first_row,
                           Samples (&rows)[kRowCount]) const {
    const SampleRange range(task, first_lane);
    const int alpha_index =
        parameters.alpha_channel < 0 ? range.first : (range.first & ~3) + parameters.alpha_channel;
    CF_UNROLL
    for (int k = 0; k < kRowCount; ++k) {
      const int y = clamp(first_row + k, 0, task.height - 1);
      const uint8_t* row = task.source.at(0, y);
      rows[k].codes = Codes::load(row + range.first * kSampleBytes, range.remaining_count);
      CF_UNROLL
      for (int i = 0; i < kPairCount; ++i) rows[k].coverage.set(i, task.load_coverage(range.x[i], y));
      rows[k].alpha = load_value<T>(row + alpha_index * kSampleBytes);
      rows[k].has_alpha =
          parameters.alpha_channel >= 0 && alpha_index / kPairCount == range.first / kPairCount;
    }
  }

  // Returns weight × sample in the even lanes, and the weight in the odd lanes.
  CF_DEVICE Lanes decode_weighted(const Samples& samples) const {
    const float color_weight =
        parameters.alpha_channel < 0 ? 1 : decode_sample(samples.alpha) + kAlphaEpsilon;
    return Lanes::generate([&](int lane) {
      const int i = lane / 2;
      const bool is_alpha = samples.has_alpha && parameters.alpha_channel % kPairCount == i;
      const float weight = samples.coverage[i] == kFullCoverage ? 0 : is_alpha ? 1 : color_weight;
      return lane % 2 == 0 ? weight * decode_sample(samples.codes[i]) : weight;
    });
  }

  // Divides by the weight, blends with the input by the mask, and stores the part within task.output_rect.
  template <int kRowCount>
  CF_DEVICE void store_rows(const PlaneTask& task, int first_lane, int first_row,
                            Lanes (&rows)[kRowCount]) const {
    const SampleRange range(task, first_lane);
    if (range.x[0] < task.output_rect.x || range.x[0] >= task.output_rect.right()) return;
    const float max_code = to_float(parameters.codec.mask);
    Samples inputs[kRowCount];
    load_rows(task, first_lane, first_row, inputs);
    CF_UNROLL
    for (int k = 0; k < kRowCount; ++k) {
      Codes codes;
      CF_UNROLL
      for (int i = 0; i < kPairCount; ++i) {
        const float blurred = rows[k][2 * i] * reciprocal(max(rows[k][2 * i + 1], 1e-12F));
        const float original = decode_sample(inputs[k].codes[i]);
        const float filtered =
            parameters.sharpen_amount > 0 ? parameters.apply_unsharp_mask(original, blurred) : blurred;
        const uint32_t code = quantize(
            lerp(original, clamp(filtered, 0.0F, max_code), get_blend_weight(inputs[k].coverage[i], false)),
            max_code);
        codes.set(i, kSampleBytes == 1 ? code : parameters.codec.encode(code));
      }
      const int y = first_row + k;
      if (y >= task.output_rect.y && y < task.output_rect.bottom())
        codes.store(task.destination.at(range.first * kSampleBytes, y), range.remaining_count);
    }
  }

 private:
  static constexpr int kSampleBytes = sizeof(T);

  // The samples of the plane that one vector covers.
  struct SampleRange {
    int first;
    int remaining_count;  // From `first` to the end of the row
    int x[kPairCount];    // The pixel of each sample

    CF_DEVICE SampleRange(const PlaneTask& task, int first_lane)
        : first(first_lane / 2), remaining_count(task.get_samples_per_row() / 2 - first) {
      const FastDivmod channel_divider(task.channel_count / 2);
      CF_UNROLL
      for (int i = 0; i < kPairCount; ++i)
        x[i] = channel_divider.divmod(first + min(i, remaining_count - 1)).y;
    }
  };

  CF_DEVICE float decode_sample(uint32_t word) const {
    return to_float(kSampleBytes == 1 ? word : parameters.codec.decode(word));
  }
};

}  // namespace cudafilters::CF_TARGET::blur
