// Converts the patch to the background's colour space and codes, and applies its masks.
#pragma once

#include "image/hlg_ootf.h"
#include "ops/blend/blend.h"
#include "ops/blend/input_reader.h"

namespace cudafilters::CF_TARGET::blend {

// The background's three codes, shifted left to 16 bits, and straight alpha.
using PreparedPixel = PackedVector<uint16_t, 4>;
constexpr const char* kPreparedFormatName = "RGBA64_LE";

inline float get_prepared_code_scale(const PixelFormat& format) {
  return static_cast<float>(1 << (16 - format.depth));
}

// Converts R'G'B' between two colour spaces through display-referred linear RGB. SDR white is 203 cd/m².
struct ColorSpaceConversion {
  TransferFunction input_transfer, output_transfer;
  Matrix primaries_matrix;  // Scaled by the ratio of the two nominal peaks
  Color input_luminance_weights, output_luminance_weights;

  static ColorSpaceConversion make(const Colorimetry& input, const Colorimetry& output) {
    Matrix matrix = get_primaries_matrix(input.primaries, output.primaries);
    for (Color& row : matrix.row) {
      row = row * (get_nominal_peak(input.transfer, kReferenceWhite) /
                   get_nominal_peak(output.transfer, kReferenceWhite));
    }
    return {input.transfer, output.transfer, matrix, get_luminance_weights(input.primaries),
            get_luminance_weights(output.primaries)};
  }

  CF_DEVICE Color operator()(const Color& input) const {
    Color rgb;
    CF_NO_UNROLL
    for (int c = 0; c < 3; ++c) rgb[c] = to_linear(input_transfer, saturate(input[c]));
    if (input_transfer == TransferFunction::kHlg) rgb = rgb * get_hlg_ootf_gain(rgb, input_luminance_weights);
    rgb = primaries_matrix(rgb);
    if (output_transfer == TransferFunction::kHlg)
      rgb = rgb * get_hlg_ootf_gain(rgb, output_luminance_weights, 1 / kHlgSystemGamma);
    CF_NO_UNROLL
    for (int c = 0; c < 3; ++c) rgb[c] = from_linear(output_transfer, saturate(rgb[c]));
    return rgb;
  }
};

struct ConvertPatchKernel {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerSm = 2;
  using SharedStorage = NoSharedStorage;

  InputReader patch;
  InputReader mask;  // Of the patch's size, or zeros
  // Pixels whose R', G' and B' all reach it are outside the mask. 0 disables the test.
  float white_threshold;
  bool needs_conversion;
  ColorSpaceConversion conversion;
  Affine to_codes;
  float code_scale;  // From the background's depth to 16 bits
  Plane pixels;      // Receives a PreparedPixel per pixel
  uint32_t* max_alpha;

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const bool is_premultiplied = patch.compute_statistics(grid).is_premultiplied();
    const AlphaStatistics mask_statistics = mask.compute_statistics(grid);
    const auto convert_tile = [&](Block& block, SharedStorage& /*storage*/, int tile) {
      struct Pixel {
        Color rgb;
        float alpha;
      };
      const auto load_pixel = [&](int x, int y) {
        const int row = min(y, patch.image.height - 1);
        return Pixel{patch.load_rgb(x, row), patch.load_alpha(x, row)};
      };
      const auto convert_pixel = [&](int x, int y, Pixel pixel) {
        if (is_premultiplied && pixel.alpha > 0 && pixel.alpha < 1)
          pixel.rgb = pixel.rgb * reciprocal(pixel.alpha);
        if (white_threshold > 0 && pixel.rgb.get_min() >= white_threshold) pixel.alpha = 0;
        if (mask.image.width > 0) pixel.alpha *= mask.load_mask_weight(x, y, mask_statistics);
        return store_pixel(x, y, pixel.rgb, pixel.alpha);
      };
      return reduce_cells<2>(block, patch.get_tile_bounds(tile), load_pixel, convert_pixel, Maximum());
    };
    const uint32_t maximum = grid.reduce_tiles(patch.get_tile_count(), 0U, convert_tile, Maximum());
    grid.for_each(1, [&](int /*index*/) { *max_alpha = maximum; });
  }

 private:
  // Returns the stored alpha code.
  CF_DEVICE uint32_t store_pixel(int x, int y, const Color& rgb, float alpha) const {
    const uint32_t alpha_code = round_to_uint(alpha * 0xffff);
    PreparedPixel pixel{};
    if (alpha_code > 0) {
      const Color codes = to_codes(needs_conversion ? conversion(rgb) : rgb) * code_scale;
      CF_UNROLL_EVERYWHERE
      for (int c = 0; c < 3; ++c) pixel.set(c, quantize(codes[c], 0xffff));
      pixel.set(3, alpha_code);
    }
    pixel.store(pixels.at(x * static_cast<int>(sizeof pixel), y));
    return alpha_code;
  }
};

}  // namespace cudafilters::CF_TARGET::blend
