// Robust estimates of an image's noise.
#pragma once

#include "image/percentile.h"
#include "image/samples.h"

namespace cudafilters::CF_TARGET {

// A histogram in shared memory, for quantiles of magnitudes from 2^-8 to 2^24. Each octave has 16 bins of
// equal width, so a value's bin is a part of its bit pattern.
class MagnitudeHistogram {
 public:
  static constexpr float kNoValue = -1;

  // Counts get_magnitude(0) to get_magnitude(count - 1), except kNoValue. The whole block calls this.
  template <class F>
  CF_DEVICE MagnitudeHistogram& fill(Block& block, int count, F get_magnitude) {
    block.for_each(kBinCount, [&](int bin) { counts_[bin] = 0; });
    block.for_each_prefetched(count, get_magnitude, [&](int /*index*/, float magnitude) {
      const int bin = static_cast<int>(float_as_uint(magnitude) >> kDroppedBitCount) - kFirstPattern;
      if (magnitude >= 0) shared_atomic_increment(counts_[clamp(bin, 0, kBinCount - 1)]);
    });
    block.inclusive_sum(counts_, kBinCount);
    return *this;
  }

  // Interpolates within the quantile's bin. Returns 0 for an empty histogram. The whole block calls this.
  CF_DEVICE float compute_quantile(Block& block, float fraction) const {
    const auto get_quantile_in_bin = [&](int bin) {
      const auto rank = static_cast<uint32_t>(fraction * to_float(counts_[kBinCount - 1]));
      const RankRange ranks = get_rank_range(counts_, bin);
      return ranks.contains(rank) ? lerp(get_edge(bin), get_edge(bin + 1), ranks.get_fraction_at(rank)) : 0;
    };
    return block.reduce(kBinCount, 0.0F, get_quantile_in_bin, Maximum());
  }

 private:
  static constexpr int kBinCount = 512;
  static constexpr int kDroppedBitCount = 19;
  static constexpr int kFirstPattern = (127 - 8) << (23 - kDroppedBitCount);

  CF_DEVICE static float get_edge(int bin) {
    return uint_as_float((bin + kFirstPattern) << kDroppedBitCount);
  }

  uint32_t counts_[kBinCount];
};

// Returns the median of |a - b - c + d| over the corners of up to 4096 squares in component 0, whose sides
// are `distance` pixels. Constant squares, as in padding or saturation, are skipped. The whole block calls
// this.
CF_DEVICE float compute_median_diagonal_difference(Block& block, MagnitudeHistogram& histogram,
                                                   const ImageView& frame, int distance) {
  // Runs of adjacent squares share cache lines. Each run has a pseudorandom position in its part of the
  // frame.
  constexpr int kRunCount = 512, kRunLength = 8;
  const int column_count = max(frame.width - distance, 0);
  const int square_count = column_count * max(frame.height - distance, 0);
  const int spacing = max(square_count / kRunCount, kRunLength);
  const FastDivmod row_divider(column_count);
  const auto get_magnitude = [&](int i) {
    const int run = i / kRunLength;
    const int index = run * spacing + run * 157 % 256 * (spacing - kRunLength) / 256 + i % kRunLength;
    if (index >= square_count) return MagnitudeHistogram::kNoValue;
    const Point position = row_divider.divmod(index);
    const int x = position.x, y = position.y;
    const float a = to_float(load_code(frame, 0, x, y));
    const float b = to_float(load_code(frame, 0, x + distance, y));
    const float c = to_float(load_code(frame, 0, x, y + distance));
    const float d = to_float(load_code(frame, 0, x + distance, y + distance));
    // Without a dither, the median would be an integer.
    const float dither = (to_float(i % 16) - 7.5F) / 16;
    return a == b && a == c && a == d ? MagnitudeHistogram::kNoValue : std::abs(a - b - c + d + dither);
  };
  return histogram.fill(block, kRunCount * kRunLength, get_magnitude).compute_quantile(block, 0.5F);
}

// Returns the standard deviation of the noise in component 0, in codes, or 0 for a constant frame. Gradients
// and stripes cancel in a diagonal difference, and edges are too rare to move its median.
CF_DEVICE float estimate_noise_deviation(Block& block, MagnitudeHistogram& histogram,
                                         const ImageView& frame) {
  constexpr float kMedianPerDeviation = 2 * 0.67449F;
  return compute_median_diagonal_difference(block, histogram, frame, 1) / kMedianPerDeviation;
}

}  // namespace cudafilters::CF_TARGET
