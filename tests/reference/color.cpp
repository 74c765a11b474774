#include "reference/color.h"

namespace cudafilters::reference {
namespace {

double dot(const Rgb& a, const Rgb& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
double get_chroma_range(const FrameView& frame) {
  return frame.color.full_range ? frame.format.get_max_code() : std::ldexp(224, frame.format.depth - 8);
}
double get_neutral_code(const FrameView& frame) { return std::ldexp(1, frame.format.depth - 1); }

// Returns the exponent of a pure power function.
double get_exponent(TransferFunction transfer) {
  switch (transfer) {
    case TransferFunction::kLinear: return 1;
    case TransferFunction::kGamma18: return 1.8;
    case TransferFunction::kGamma20: return 2;
    case TransferFunction::kGamma22: return 2.2;
    case TransferFunction::kGamma28: return 2.8;
    case TransferFunction::kAdobeRgb: return 2.19921875;
    default: return 2.4;
  }
}

constexpr double kM1 = 0.1593017578125, kM2 = 78.84375, kC1 = 0.8359375, kC2 = 18.8515625, kC3 = 18.6875;
constexpr double kHlgA = 0.17883277, kHlgB = 1 - 4 * kHlgA;
double get_hlg_c() { return 0.5 - kHlgA * std::log(4 * kHlgA); }

}  // namespace

// Returns the row of `component` that holds the samples of pixel row `y`. Interlaced 4:2:0 chroma rows
// alternate between the fields. If the last field row has no chroma row, it shares the other field's.
int get_sample_row(const FrameView& frame, int component, int y) {
  if (frame.format.get_shift_y(component) == 0) return y;
  return frame.interlaced ? min(y / 4 * 2 + y % 2, frame.get_row_count(component) - 1) : y / 2;
}

double get_black_code(const FrameView& frame) {
  return frame.color.full_range ? 0 : std::ldexp(16, frame.format.depth - 8);
}
double get_white_code(const FrameView& frame) {
  return frame.color.full_range ? frame.format.get_max_code() : std::ldexp(235, frame.format.depth - 8);
}

Rgb get_pixel_codes(const Picture& picture, int x, int y) {
  const PixelFormat& format = picture.format();
  Rgb codes{0, get_neutral_code(picture.get_layout()), get_neutral_code(picture.get_layout())};
  for (int c = 0; c < min(format.components, 3); ++c)
    codes[c] = picture.get_sample(c, x >> format.get_shift_x(c), get_sample_row(picture.get_layout(), c, y));
  return codes;
}

Rgb to_rgb(const FrameView& frame, const Rgb& codes) {
  const auto to_level = [&](double code) {
    return (code - get_black_code(frame)) / (get_white_code(frame) - get_black_code(frame));
  };
  if (frame.format.model == ColorModel::kRgb) return transform_channels(codes, to_level);
  const double kr = frame.color.kr;
  const double kb = frame.color.kb;
  const double y = to_level(codes[0]);
  const double b = y + 2 * (1 - kb) * (codes[1] - get_neutral_code(frame)) / get_chroma_range(frame);
  const double r = y + 2 * (1 - kr) * (codes[2] - get_neutral_code(frame)) / get_chroma_range(frame);
  return {r, (y - kr * r - kb * b) / (1 - kr - kb), b};
}

Rgb to_codes(const FrameView& frame, const Rgb& rgb) {
  const auto to_code = [&](double level) {
    return get_black_code(frame) + level * (get_white_code(frame) - get_black_code(frame));
  };
  if (frame.format.model == ColorModel::kRgb) return transform_channels(rgb, to_code);
  const double kr = frame.color.kr;
  const double kb = frame.color.kb;
  const double y = dot(rgb, {kr, 1 - kr - kb, kb});
  return {to_code(y), get_neutral_code(frame) + get_chroma_range(frame) * (rgb[2] - y) / (2 * (1 - kb)),
          get_neutral_code(frame) + get_chroma_range(frame) * (rgb[0] - y) / (2 * (1 - kr))};
}

double get_pixel_alpha(const Picture& picture, int x, int y) {
  return picture.format().components == 4
             ? picture.get_sample(3, x, y) / static_cast<double>(picture.format().get_max_code())
             : 1;
}

ComponentSamples subsample(const FrameView& frame, const std::function<Rgb(int, int)>& get_pixel_codes,
                           const std::function<double(int, int)>& get_alpha) {
  const PixelFormat& format = frame.format;
  ComponentSamples codes;
  for (int c = 0; c < format.components; ++c)
    codes.emplace_back(frame.get_column_count(c), frame.get_row_count(c));
  std::vector<int> rows_per_chroma_row(frame.get_row_count(1));
  for (int y = 0; y < frame.height; ++y) ++rows_per_chroma_row[get_sample_row(frame, 1, y)];
  for (int y = 0; y < frame.height; ++y) {
    for (int x = 0; x < frame.width; ++x) {
      const Rgb pixel_codes = get_pixel_codes(x, y);
      for (int c = 0; c < min(format.components, 3); ++c) {
        const int shift_x = format.get_shift_x(c);
        const int row = get_sample_row(frame, c, y);
        const int column_count = min(1 << shift_x, frame.width - (x >> shift_x << shift_x));
        codes[c].at(x >> shift_x, row) +=
            pixel_codes[c] / (column_count * (c == 0 ? 1 : rows_per_chroma_row[row]));
      }
      if (format.components == 4)
        codes[3].at(x, y) = (get_alpha ? get_alpha(x, y) : 1) * format.get_max_code();
    }
  }
  return codes;
}

ComponentSamples encode(const FrameView& frame, const std::function<Rgb(int, int)>& get_pixel_rgb,
                        const std::function<double(int, int)>& get_alpha) {
  return subsample(frame, [&](int x, int y) { return to_codes(frame, get_pixel_rgb(x, y)); }, get_alpha);
}

double pq_to_nits(double signal) {
  const double p = std::pow(signal, 1 / kM2);
  return 10000 * std::pow(max(p - kC1, 0.0) / (kC2 - kC3 * p), 1 / kM1);
}

double nits_to_pq(double nits) {
  const double p = std::pow(nits / 10000, kM1);
  return std::pow((kC1 + kC2 * p) / (1 + kC3 * p), kM2);
}

Rgb to_nits(const Colorimetry& color, const Rgb& signal, double sdr_white, double max_signal) {
  const Rgb clamped_signal = transform_channels(signal, [=](double v) { return clamp(v, 0.0, max_signal); });
  if (color.transfer == TransferFunction::kPq) return transform_channels(clamped_signal, pq_to_nits);
  if (color.transfer == TransferFunction::kHlg) {
    const Rgb scene = transform_channels(clamped_signal, [](double v) {
      return v <= 0.5 ? v * v / 3 : (std::exp((v - get_hlg_c()) / kHlgA) + kHlgB) / 12;
    });
    return transform_channels(
        scene, [&](double v) { return 1000 * std::pow(get_luminance(color, scene), 0.2) * v; });
  }
  return transform_channels(clamped_signal, [&](double v) {
    if (color.transfer == TransferFunction::kLog100) return v == 0 ? 0 : sdr_white * std::pow(100, v - 1);
    if (color.transfer == TransferFunction::kLog316)
      return v == 0 ? 0 : sdr_white * std::pow(100 * std::sqrt(10), v - 1);
    if (color.transfer != TransferFunction::kSrgb)
      return sdr_white * std::pow(v, get_exponent(color.transfer));
    return sdr_white * (v <= 0.04045 ? v / 12.92 : std::pow((v + 0.055) / 1.055, 2.4));
  });
}

Rgb from_nits(const Colorimetry& color, const Rgb& nits, double sdr_white) {
  if (color.transfer == TransferFunction::kPq)
    return transform_channels(nits, [](double v) { return nits_to_pq(clamp(v, 0.0, 10000.0)); });
  if (color.transfer == TransferFunction::kHlg) {
    const double gain = std::pow(max(get_luminance(color, nits), 1e-12) / 1000, -0.2 / 1.2) / 1000;
    return transform_channels(nits, [&](double v) {
      const double scene = clamp(v * gain, 0.0, 1.0);
      return scene <= 1.0 / 12 ? std::sqrt(3 * scene) : kHlgA * std::log(12 * scene - kHlgB) + get_hlg_c();
    });
  }
  return transform_channels(nits, [&](double v) {
    const double linear = clamp(v / sdr_white, 0.0, 1.0);
    if (color.transfer == TransferFunction::kLog100) return linear < 0.01 ? 0 : 1 + std::log10(linear) / 2;
    if (color.transfer == TransferFunction::kLog316)
      return linear < std::sqrt(10) / 1000 ? 0 : 1 + std::log10(linear) / 2.5;
    if (color.transfer != TransferFunction::kSrgb) return std::pow(linear, 1 / get_exponent(color.transfer));
    return linear <= 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055;
  });
}

Rgb convert_primaries(const Colorimetry& from, const Colorimetry& to, const Rgb& linear_rgb) {
  if (from.primaries == to.primaries) return linear_rgb;
  if (to.primaries == kBt709Primaries) {
    return {dot(linear_rgb, {1.6604910021, -0.5876411388, -0.0728498633}),
            dot(linear_rgb, {-0.1245504745, 1.1328998971, -0.0083494226}),
            dot(linear_rgb, {-0.0181507634, -0.1005788980, 1.1187296614})};
  }
  return {dot(linear_rgb, {0.6274038959, 0.3292830384, 0.0433130657}),
          dot(linear_rgb, {0.0690972894, 0.9195403951, 0.0113623156}),
          dot(linear_rgb, {0.0163914389, 0.0880133079, 0.8955952532})};
}

Rgb convert_rgb(const Colorimetry& from, const Colorimetry& to, const Rgb& signal) {
  const auto merge_srgb = [](TransferFunction transfer) {
    return transfer == TransferFunction::kSrgb ? TransferFunction::kBt1886 : transfer;
  };
  if (from.primaries == to.primaries && merge_srgb(from.transfer) == merge_srgb(to.transfer)) return signal;
  return from_nits(to, convert_primaries(from, to, to_nits(from, signal, 203)), 203);
}

double get_luminance(const Colorimetry& color, const Rgb& linear_rgb) {
  return dot(linear_rgb, color.primaries == kBt709Primaries ? Rgb{0.2126390059, 0.7151686788, 0.0721923154}
                                                            : Rgb{0.2627002120, 0.6779980715, 0.0593017165});
}

}  // namespace cudafilters::reference
