// Applies a tone curve to a row of linear RGB, and returns the output's R'G'B'.
#pragma once

#include "ops/tonemap/encoder.h"
#include "ops/tonemap/local_mean_grid.h"
#include "ops/tonemap/log_luminance.h"
#include "ops/tonemap/tone_curve_lut.h"

namespace cudafilters::CF_TARGET::tonemap {

// Without kHasOptions, the methods assume detail == 0 and the Encoder's defaults. `origin` is the position of
// the row's first pixel.
struct RowMapper {
  Encoder encoder;
  float luminance_fraction;  // See get_level()
  float sdr_white;           // In cd/m²
  float detail;
  LocalMeanGrid local_means;  // Valid if detail > 0
  Size frame_size;

  // Returns a tone curve's input: max(R, G, B), interpolated toward the luminance by luminance_fraction,
  // which must be 0 without kUsesLuminance.
  template <bool kUsesLuminance>
  CF_DEVICE float get_level(const Color& linear) const {
    const float maximum = linear.get_max();
    return kUsesLuminance ? lerp(maximum, encoder.get_luminance(linear), luminance_fraction) : maximum;
  }

  // Returns d such that `linear` times output / d is the mapped colour, where output = curve(level). It is
  // `level` for dark outputs and rises to max(R, G, B) at 1, so that no channel overflows and the hue is
  // kept.
  CF_DEVICE static float get_gain_divisor(const Color& linear, float level, float output) {
    return lerp(level, linear.get_max(), output * output * output);
  }

  // With kIsMinimal, encoder.is_srgb must be false and luminance_fraction 0.
  template <bool kHasOptions, bool kIsMinimal, int kWidth>
  CF_DEVICE ColorRow<kWidth> apply_tone_curve(const ToneCurveLut& curve, ColorRow<kWidth> row,
                                              Point origin) const {
    float inputs[kWidth];
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x) inputs[x] = max(get_level<!kIsMinimal>(row[x]), ToneCurveLut::kMinInput);
    float outputs[kWidth];
    curve.evaluate_row([&](int x) { return inputs[x]; }, outputs);
    apply_gains<kHasOptions, !kIsMinimal, false>(row, inputs, outputs, origin, [&](float value) {
      return curve(max(value, ToneCurveLut::kMinInput));
    });
    encoder.apply_transfer_function<kHasOptions>(row, !kIsMinimal && encoder.is_srgb);
    return row;
  }

  // The curve's input is the luminance, and `lut` holds the output luminance of each bin of `range`. The
  // curve is defined on encoded values, so sRGB output has the same codes as BT.1886 output.
  template <bool kHasOptions, int kWidth>
  CF_DEVICE ColorRow<kWidth> apply_equalization(const float* lut, const LogRange& range, ColorRow<kWidth> row,
                                                Point origin) const {
    float inputs[kWidth];
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x) inputs[x] = max(encoder.get_luminance(row[x]), kLuminanceEpsilon);
    const auto get_bin = [&](float luminance) {
      return range.get_bin(to_log_luminance(luminance, sdr_white));
    };
    const auto mask_black = [&](float value, float luminance) {
      return value * (is_above_black(luminance, sdr_white) ? 1.0F : 0.0F);
    };
    Gather<float, float, kWidth> entries;
    entries.gather(lut, 0, kWidth, [&](int x) { return get_bin(inputs[x]); });
    float outputs[kWidth];
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x)
      outputs[x] = mask_black(entries.get(x, lut + get_bin(inputs[x])), inputs[x]);
    apply_gains<kHasOptions, false, true>(row, inputs, outputs, origin, [&](float luminance) {
      return mask_black(lut[get_bin(luminance)], luminance);
    });
    encoder.apply_transfer_function<kHasOptions>(row, /*should_use_srgb=*/false);
    return row;
  }

 private:
  // Scales all channels of pixel x by outputs[x] / inputs[x], where outputs[x] = curve(inputs[x]). `detail`
  // interpolates from that gain to the gain of the base layer.
  template <bool kHasOptions, bool kUsesLuminance, bool kCanOverflow, int kWidth, class Curve>
  CF_DEVICE void apply_gains(ColorRow<kWidth>& row, const float* inputs, float* outputs, Point origin,
                             Curve curve) const {
    if (kHasOptions && detail > 0) {
      CF_UNROLL
      for (int x = 0; x < kWidth; ++x) {
        const float max_channel = max(row[x].get_max(), kLuminanceEpsilon);
        const Point pixel{min(origin.x + x, frame_size.width - 1), min(origin.y, frame_size.height - 1)};
        const float base =
            inputs[x] * local_means.sample_base_layer(pixel, max_channel) * reciprocal(max_channel);
        outputs[x] = min(lerp(outputs[x], curve(base) * inputs[x] * reciprocal(base), detail), 1.0F);
      }
    }
    // One reciprocal serves both the gain and the gamut mapping.
    encoder.apply_gain_and_gamut_map<kHasOptions>(
        row,
        [&](int x, float numerator, float denominator) {
          const float divisor = kUsesLuminance ? get_gain_divisor(row[x], inputs[x], outputs[x]) : inputs[x];
          return outputs[x] * numerator * reciprocal(divisor * denominator);
        },
        kCanOverflow);
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
