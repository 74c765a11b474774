// Colour spaces, code ranges and conversion matrices.
#pragma once

#include "core/pixel_format.h"
#include "core/transfer.h"

namespace cudafilters {

struct Color {
  float c[3];

  CF_HOST_DEVICE float& operator[](int i) { return c[i]; }
  CF_HOST_DEVICE float operator[](int i) const { return c[i]; }
  CF_HOST_DEVICE float get_max() const { return max(max(c[0], c[1]), c[2]); }
  CF_HOST_DEVICE float get_min() const { return min(min(c[0], c[1]), c[2]); }
  CF_HOST_DEVICE float dot(const Color& other) const {
    return c[0] * other[0] + c[1] * other[1] + c[2] * other[2];
  }
  CF_HOST_DEVICE Color operator*(float gain) const { return {c[0] * gain, c[1] * gain, c[2] * gain}; }
};

struct Matrix {
  Color row[3];

  CF_HOST_DEVICE Color operator()(const Color& in) const {
    return {row[0].dot(in), row[1].dot(in), row[2].dot(in)};
  }
};

struct Affine {
  Color row[3];
  Color offset;

  // Returns output `i` without the first input's term, which pixels with the same chroma can share.
  CF_HOST_DEVICE float get_chroma_term(int i, const Color& in) const {
    return offset[i] + row[i][2] * in[2] + row[i][1] * in[1];
  }
  CF_HOST_DEVICE float component(int i, const Color& in) const {
    return get_chroma_term(i, in) + row[i][0] * in[0];
  }
  CF_HOST_DEVICE Color operator()(const Color& in) const {
    return {component(0, in), component(1, in), component(2, in)};
  }
};

// CIE 1931 x and y of red, green, blue and white.
struct Primaries {
  double xy[4][2];

  bool operator==(const Primaries&) const = default;
};

constexpr Primaries kBt709Primaries{{{0.64, 0.33}, {0.30, 0.60}, {0.15, 0.06}, {0.3127, 0.3290}}};
constexpr Primaries kBt2020Primaries{{{0.708, 0.292}, {0.170, 0.797}, {0.131, 0.046}, {0.3127, 0.3290}}};

struct Colorimetry {
  bool full_range = false;
  double kr = 0.2126, kb = 0.0722;  // The YCbCr matrix's weights of red and blue
  TransferFunction transfer = TransferFunction::kBt1886;
  Primaries primaries = kBt709Primaries;

  bool is_hdr() const { return transfer == TransferFunction::kPq || transfer == TransferFunction::kHlg; }
  bool operator==(const Colorimetry&) const = default;
};

// The codes of black and white in luma, or in each of R, G and B.
struct CodeRange {
  int black, white;

  CF_HOST_DEVICE int get_span() const { return white - black; }
};

CodeRange get_code_range(const PixelFormat& format, const Colorimetry& color);

// Convert between a frame's codes and non-linear R'G'B' in [0, 1].
Affine get_codes_to_rgb(const PixelFormat& format, const Colorimetry& color);
Affine get_rgb_to_codes(const PixelFormat& format, const Colorimetry& color);

// Returns the matrix between two linear RGB spaces, scaled so that white maps to white.
Matrix get_primaries_matrix(const Primaries& from, const Primaries& to);
Color get_luminance_weights(const Primaries& primaries);

// Whether R'G'B' values differ between the two colour spaces. The primaries of BT.601, BT.709 and EBU 3213
// count as equal.
bool needs_linear_conversion(const Colorimetry& from, const Colorimetry& to);

}  // namespace cudafilters
