// Applies a tone curve from 4:2:0 to 4:2:0. The four pixels that share a chroma sample get one chromaticity,
// so colour is converted once for them, and only their brightness passes through the curve separately.
#pragma once

#include "ops/tonemap/decoder.h"
#include "ops/tonemap/row_mapper.h"

namespace cudafilters::CF_TARGET::tonemap {

// A piecewise linear approximation of the display light of a grey, in any unit, from its signal.
class GrayLut {
 public:
  CF_DEVICE void build(Block& block, const TransferLut& transfer_lut, bool is_hlg) {
    block.for_each(kCount + 1, [&](int i) {
      const auto get_knot = [&](int index) {
        const float linear = transfer_lut(to_float(min(index, kCount)) / kCount);
        return is_hlg ? linear * get_hlg_ootf_gain({linear, 0, 0}, {1, 0, 0}) : linear;
      };
      const float rise = get_knot(i + 1) - get_knot(i);
      segments_[i] = {get_knot(i) - rise * to_float(i), rise * kCount};
    });
  }

  // `signals` must be in [0, 1].
  template <int kWidth>
  CF_DEVICE void evaluate_row(const float (&signals)[kWidth], float (&outputs)[kWidth]) const {
    Gather<LinearSegment, float, kWidth> segments;
    segments.gather(segments_, 0, kWidth, [&](int x) { return static_cast<int>(signals[x] * kCount); });
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x)
      outputs[x] = segments.template get_by_fraction<kBits, 1>(x, segments_, signals[x])(signals[x]);
  }

 private:
  static constexpr int kBits = 9, kCount = 1 << kBits;
  LinearSegment segments_[kCount + 1];
};

// Requires an encoder without options or sRGB, and the same luma coefficient in each of the decoder's
// signals.
struct SharedChromaMapper {
  using Group = PixelGroup<true>;
  static constexpr int kWidth = Group::kChromaWidth;

  const Decoder& decoder;
  const RowMapper& mapper;
  const TransferLut& transfer_lut;
  const GrayLut& gray_lut;
  const ToneCurveLut& encoded_curve;  // From a level plus ToneCurveLut::kMinInput to the output's signal

  CF_DEVICE Group map_group(const Group& source, Point origin) const {
    float signals[4][kWidth];  // The largest of each pixel's three signals
    float mean_signals[kWidth];
    ColorRow<kWidth> color;
    CF_UNROLL
    for (ptrdiff_t x = 0; x < kWidth; ++x) {
      const Affine& to_signal = decoder.codes_to_signal;
      const Color codes{0, source.chroma[0][0][x], source.chroma[1][0][x]};
      const Color terms{to_signal.get_chroma_term(0, codes), to_signal.get_chroma_term(1, codes),
                        to_signal.get_chroma_term(2, codes)};
      const float max_term = terms.get_max();
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < 4; ++i)
        signals[i][x] = saturated_fma(to_signal.row[0][0], source.first[i / 2][2 * x + i % 2], max_term);
      mean_signals[x] = get_mean(signals, x);
      CF_UNROLL_EVERYWHERE
      for (int c = 0; c < 3; ++c) color.channel[c][x] = saturate(mean_signals[x] - max_term + terms[c]);
    }
    color = decoder.decode_signals<kWidth>(transfer_lut, [&](int c, int x) { return color.channel[c][x]; });

    float levels[kWidth];
    float gains[kWidth];  // From a grey's light to the level of the colour with that signal
    gray_lut.evaluate_row(mean_signals, gains);
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x) {
      levels[x] = max(mapper.get_level<true>(color[x]), kLuminanceEpsilon);
      gains[x] = levels[x] * reciprocal(max(gains[x], kLuminanceEpsilon));
    }
    float outputs[4][kWidth];
    CF_UNROLL
    for (int i = 0; i < 4; ++i) {
      float lights[kWidth];
      gray_lut.evaluate_row(signals[i], lights);
      encoded_curve.evaluate_row(
          [&](int x) { return gains[x] * std::abs(lights[x]) + ToneCurveLut::kMinInput; }, outputs[i]);
    }

    const Encoder& encoder = mapper.encoder;
    float mean_outputs[kWidth];
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x) mean_outputs[x] = max(get_mean(outputs, x), kLuminanceEpsilon);
    encoder.apply_gain_and_gamut_map<false>(
        color,
        [&, gamma = reciprocal(encoder.inverse_gamma)](int x, float numerator, float denominator) {
          const float output = approximate_pow(mean_outputs[x], gamma);
          return output * numerator *
                 reciprocal(RowMapper::get_gain_divisor(color[x], levels[x], output) * denominator);
        },
        /*can_overflow=*/false);
    encoder.apply_transfer_function<false>(color, /*should_use_srgb=*/false);
    return encoder.encode_shared_chroma(color, outputs, mean_outputs, origin);
  }

 private:
  CF_DEVICE static float get_mean(const float (&values)[4][kWidth], ptrdiff_t x) {
    return (values[0][x] + values[1][x] + values[2][x] + values[3][x]) * 0.25F;
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
