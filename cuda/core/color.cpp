#include "core/color.h"

#include <array>

namespace cudafilters {
namespace {

using Vector = std::array<double, 3>;
using DoubleMatrix = std::array<Vector, 3>;

Vector multiply(const DoubleMatrix& m, const Vector& v) {
  Vector out{};
  for (int i = 0; i < 3; ++i) out[i] = m[i][0] * v[0] + m[i][1] * v[1] + m[i][2] * v[2];
  return out;
}

DoubleMatrix invert(const DoubleMatrix& m) {
  const auto cofactor = [&](int i, int j) {
    return m[(i + 1) % 3][(j + 1) % 3] * m[(i + 2) % 3][(j + 2) % 3] -
           m[(i + 1) % 3][(j + 2) % 3] * m[(i + 2) % 3][(j + 1) % 3];
  };
  const double determinant = m[0][0] * cofactor(0, 0) + m[0][1] * cofactor(0, 1) + m[0][2] * cofactor(0, 2);
  DoubleMatrix out{};
  for (int i = 0; i < 9; ++i) out[i / 3][i % 3] = cofactor(i % 3, i / 3) / determinant;
  return out;
}

Color to_color(const Vector& v, double gain = 1) {
  return {static_cast<float>(v[0] * gain), static_cast<float>(v[1] * gain), static_cast<float>(v[2] * gain)};
}

DoubleMatrix get_rgb_to_xyz(const Primaries& primaries) {
  const auto xyz = [&](int i) {
    const auto [x, y] = primaries.xy[i];
    // Only white is normalised to Y = 1: SMPTE ST 428's red and blue have y = 0.
    const double scale = i == 3 ? 1 / y : 1;
    return Vector{x * scale, y * scale, (1 - x - y) * scale};
  };
  DoubleMatrix m{};
  for (int i = 0; i < 9; ++i) m[i / 3][i % 3] = xyz(i % 3)[i / 3];
  const Vector gains = multiply(invert(m), xyz(3));
  for (int i = 0; i < 9; ++i) m[i / 3][i % 3] *= gains[i % 3];
  return m;
}

struct Encoding {
  DoubleMatrix matrix;
  Vector offset;
};

// BT.2100, tables 6 and 9.
Encoding get_encoding(const PixelFormat& format, const Colorimetry& color) {
  const CodeRange range = get_code_range(format, color);
  const double span = range.get_span();
  const double black = range.black;
  if (format.model == ColorModel::kRgb)
    return {{{{span, 0, 0}, {0, span, 0}, {0, 0, span}}}, {black, black, black}};

  const double kg = 1 - color.kr - color.kb;
  const double chroma_span = color.full_range ? format.get_max_code() : 224 << (format.depth - 8);
  const double cb = chroma_span / (2 * (1 - color.kb));
  const double cr = chroma_span / (2 * (1 - color.kr));
  // Grey formats load chroma as 0.
  const double neutral = format.model == ColorModel::kGray ? 0 : 1 << (format.depth - 1);
  return {{{{span * color.kr, span * kg, span * color.kb},
            {-cb * color.kr, -cb * kg, cb * (1 - color.kb)},
            {cr * (1 - color.kr), -cr * kg, -cr * color.kb}}},
          {black, neutral, neutral}};
}

}  // namespace

CodeRange get_code_range(const PixelFormat& format, const Colorimetry& color) {
  if (color.full_range) return {0, format.get_max_code()};
  return {16 << (format.depth - 8), 235 << (format.depth - 8)};
}

Affine get_rgb_to_codes(const PixelFormat& format, const Colorimetry& color) {
  const auto [m, offset] = get_encoding(format, color);
  return {{to_color(m[0]), to_color(m[1]), to_color(m[2])}, to_color(offset)};
}

Affine get_codes_to_rgb(const PixelFormat& format, const Colorimetry& color) {
  const auto [forward, offset] = get_encoding(format, color);
  const DoubleMatrix m = invert(forward);
  return {{to_color(m[0]), to_color(m[1]), to_color(m[2])}, to_color(multiply(m, offset), -1)};
}

Matrix get_primaries_matrix(const Primaries& from, const Primaries& to) {
  const DoubleMatrix to_xyz = get_rgb_to_xyz(from);
  const DoubleMatrix from_xyz = invert(get_rgb_to_xyz(to));
  Matrix out{};
  for (int i = 0; i < 3; ++i) {
    Vector row{};
    for (int k = 0; k < 9; ++k) row[k % 3] += from_xyz[i][k / 3] * to_xyz[k / 3][k % 3];
    out.row[i] = to_color(row, 1 / (row[0] + row[1] + row[2]));
  }
  return out;
}

bool needs_linear_conversion(const Colorimetry& from, const Colorimetry& to) {
  constexpr double kChromaticityTolerance = 0.02;
  for (int i = 0; i < 8; ++i) {
    if (std::abs(from.primaries.xy[i / 2][i % 2] - to.primaries.xy[i / 2][i % 2]) >= kChromaticityTolerance)
      return true;
  }
  return !are_equivalent(from.transfer, to.transfer);
}

Color get_luminance_weights(const Primaries& primaries) { return to_color(get_rgb_to_xyz(primaries)[1]); }

}  // namespace cudafilters
