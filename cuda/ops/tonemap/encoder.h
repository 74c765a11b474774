// Converts linear RGB to output codes: gain, gamut mapping, transfer function, matrix and dither.
#pragma once

#include "image/pixel_group.h"
#include "ops/tonemap/color_row.h"

namespace cudafilters::CF_TARGET::tonemap {

constexpr float kLuminanceEpsilon = 1e-12F;

// Without kHasOptions, the methods assume should_desaturate, saturation == 1 and decade_count == 0.
struct Encoder {
  Color luminance_weights;
  bool should_desaturate;  // Whether out-of-gamut colours are desaturated rather than clipped
  float saturation;
  bool is_srgb;
  float inverse_gamma;
  float decade_count;  // The range of a logarithmic transfer function, otherwise 0
  Affine signal_to_codes;
  uint32_t dither_mask;  // kDitherBits, or 0 to disable dither

  static constexpr uint32_t kDitherBits = 15U << 19;  // The top four bits of a float's mantissa

  CF_DEVICE float get_luminance(const Color& linear) const { return linear.dot(luminance_weights); }

  // Scales each pixel by its gain and maps it into the gamut. get_gain(x, numerator, denominator) returns the
  // gain times numerator / denominator. Unless `can_overflow` is set, no gain may raise a channel above 1.
  template <bool kHasOptions, int kWidth, class F>
  CF_DEVICE void apply_gain_and_gamut_map(ColorRow<kWidth>& linear, F get_gain, bool can_overflow) const {
    if (!kHasOptions || should_desaturate) {
      // Desaturates at constant luminance until no channel is negative.
      linear.fill([&](int x) {
        const Color color = linear[x];
        const float lift = max(-color.get_min(), 0.0F);
        const float luminance = max(get_luminance(color), kLuminanceEpsilon);
        return Color{color[0] + lift, color[1] + lift, color[2] + lift} *
               get_gain(x, luminance, luminance + lift);
      });
    } else {
      linear.fill([&](int x) {
        const Color color = linear[x];
        return Color{max(color[0], 0.0F), max(color[1], 0.0F), max(color[2], 0.0F)} * get_gain(x, 1.0F, 1.0F);
      });
    }
    const bool has_saturation = kHasOptions && saturation != 1;
    if (has_saturation) linear.fill([&](int x) { return apply_saturation(linear[x]); });
    if (has_saturation || can_overflow) linear.fill([&](int x) { return limit_to_white(linear[x]); });
  }

  // Converts `row` from linear RGB to R'G'B' in place.
  template <bool kHasOptions, int kWidth>
  CF_DEVICE void apply_transfer_function(ColorRow<kWidth>& row, bool should_use_srgb) const {
    const auto encode_gamma = [this](float value) { return approximate_pow(value, inverse_gamma); };
    if (kHasOptions && decade_count > 0) {
      constexpr float kDecadesPerStop = 0.30103F;
      const auto encode_log = [scale = kDecadesPerStop / decade_count](float value) {
        return saturate(1 + scale * fast_log2(max(value, kLuminanceEpsilon)));
      };
      row.fill(
          [&](int x) { return Color{encode_log(row[x][0]), encode_log(row[x][1]), encode_log(row[x][2])}; });
    } else if (should_use_srgb) {
      const auto encode_srgb = [&](float value) {
        return Srgb<float>::from_linear(value, encode_gamma(value));
      };
      row.fill([&](int x) {
        return Color{encode_srgb(row[x][0]), encode_srgb(row[x][1]), encode_srgb(row[x][2])};
      });
    } else {
      row.fill([&](int x) {
        return Color{encode_gamma(row[x][0]), encode_gamma(row[x][1]), encode_gamma(row[x][2])};
      });
    }
  }

  // Writes the codes of frame row origin.y + y to row `row_index` of `group`. With k420, the call for y = 0
  // initialises the chroma sums and the call for y = 1 completes them.
  template <bool k420, int kWidth>
  CF_DEVICE void encode_row(const ColorRow<kWidth>& signal, Point origin, int y, int row_index,
                            PixelGroup<k420>& group) const {
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x) {
      const float dither = get_dither(origin.x, x, origin.y + y);
      group.first[row_index][x] = encode_component(0, signal[x], dither);
      if constexpr (!k420) {
        CF_UNROLL
        for (int c = 0; c < 2; ++c)
          group.chroma[c][row_index][x] = encode_component(c + 1, signal[x], dither);
      }
    }
    if constexpr (k420) {
      CF_UNROLL
      for (int x = 0; x < kWidth / 2; ++x) {
        const Color left = signal[2 * x];
        const Color right = signal[2 * x + 1];
        const Color pair_sum{left[0] + right[0], left[1] + right[1], left[2] + right[2]};
        CF_UNROLL
        for (int c = 0; c < 2; ++c) {
          float& code = group.chroma[c][0][x];
          if (y == 0) code = get_code_offset(c + 1) + get_dither(origin.x / 2, x, origin.y / 2);
          const Color weights = signal_to_codes.row[c + 1] * 0.25F;
          code = code + weights[0] * pair_sum[0] + weights[1] * pair_sum[1] + weights[2] * pair_sum[2];
        }
      }
    }
  }

  // Encodes 2×2 pixels for each signal[x]. Pixel i of them is that colour times levels[i][x] /
  // mean_levels[x].
  template <int kWidth>
  CF_DEVICE PixelGroup<true> encode_shared_chroma(const ColorRow<kWidth>& signal,
                                                  const float (&levels)[4][kWidth],
                                                  const float (&mean_levels)[kWidth], Point origin) const {
    PixelGroup<true> group;
    float luma_gains[kWidth];
    CF_UNROLL
    for (int x = 0; x < kWidth; ++x) {
      luma_gains[x] = signal_to_codes.row[0].dot(signal[x]) * reciprocal(mean_levels[x]);
      CF_UNROLL_EVERYWHERE
      for (int c = 0; c < 2; ++c)
        group.chroma[c][0][x] = encode_component(c + 1, signal[x], get_dither(origin.x / 2, x, origin.y / 2));
    }
    CF_UNROLL_EVERYWHERE
    for (int y = 0; y < 2; ++y) {
      CF_UNROLL
      for (ptrdiff_t x = 0; x < kWidth; ++x) {
        CF_UNROLL_EVERYWHERE
        for (int i = 0; i < 2; ++i)
          group.first[y][2 * x + i] = get_code_offset(0) + luma_gains[x] * levels[2 * y + i][x];
      }
      CF_UNROLL
      for (int x = 0; x < 2 * kWidth; ++x) group.first[y][x] += get_dither(origin.x, x, origin.y + y);
    }
    return group;
  }

 private:
  // Returns the ordered dither 1 + k/16. Each k from 0 to 15 is equally frequent in every row and column.
  // `first_x` and `x` must have no set bit in common, so that only the last XOR is computed per pixel.
  CF_DEVICE float get_dither(int first_x, int x, int y) const {
    const auto reverse_bits = [](uint32_t bits) {
      return (bits & 1) << 22 | (bits & 2) << 20 | (bits & 4) << 18 | (bits & 8) << 16;
    };
    const uint32_t row_bits =
        ((reverse_bits(first_x) ^ reverse_bits(y) ^ reverse_bits(y) >> 1) & dither_mask) | float_as_uint(1);
    return uint_as_float(row_bits ^ (reverse_bits(x) & dither_mask));
  }

  // Subtracts the mean of get_dither(). The noise is then within ±15/32, so integer codes such as black and
  // white round to themselves.
  CF_DEVICE float get_code_offset(int c) const {
    return signal_to_codes.offset[c] - (dither_mask != 0 ? 1 + 15.0F / 32 : 1);
  }

  CF_DEVICE float encode_component(int c, const Color& signal, float dither) const {
    return get_code_offset(c) + dither + signal_to_codes.row[c][0] * signal[0] +
           signal_to_codes.row[c][1] * signal[1] + signal_to_codes.row[c][2] * signal[2];
  }

  // Raises each channel's ratio to the luminance to the power `saturation`.
  CF_DEVICE Color apply_saturation(const Color& color) const {
    const float luminance = max(get_luminance(color), kLuminanceEpsilon);
    const auto adjust_channel = [&](float value) {
      return luminance * approximate_pow(max(value * reciprocal(luminance), kLuminanceEpsilon), saturation);
    };
    return {adjust_channel(color[0]), adjust_channel(color[1]), adjust_channel(color[2])};
  }

  // Limits every channel to 1, by desaturation or by clipping.
  CF_DEVICE Color limit_to_white(const Color& color) const {
    const float luminance = min(get_luminance(color), 1.0F);
    const float max_channel = color.get_max();
    const float chroma_scale =
        should_desaturate && max_channel > 1 ? (1 - luminance) * reciprocal(max_channel - luminance) : 1.0F;
    const auto limit_channel = [&](float value) {
      return min(chroma_scale < 1 ? lerp(luminance, value, chroma_scale) : value, 1.0F);
    };
    return {limit_channel(color[0]), limit_channel(color[1]), limit_channel(color[2])};
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
