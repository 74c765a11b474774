// Reads the pixels of the patch and of the mask, in any format.
#pragma once

#include "image/samples.h"
#include "ops/blend/cell_loops.h"

namespace cudafilters::CF_TARGET::blend {

// Maxima over an image with alpha. All zeros is the identity.
struct AlphaStatistics {
  float max_alpha, max_transparency;
  // Over the pixels with partial alpha. The excess is that of R', G' or B' over alpha.
  float max_soft_transparency, max_soft_excess;

  CF_DEVICE AlphaStatistics operator+(const AlphaStatistics& other) const {
    return {max(max_alpha, other.max_alpha), max(max_transparency, other.max_transparency),
            max(max_soft_transparency, other.max_soft_transparency),
            max(max_soft_excess, other.max_soft_excess)};
  }

  // Caps do not declare premultiplication. An opaque image with a faint edge, whose colour never exceeds its
  // alpha, is premultiplied, or else so dark there that the division changes little.
  CF_DEVICE bool is_premultiplied() const {
    return max_alpha > 0.9F && max_soft_transparency > 0.7F && max_soft_excess < 2.5F / 255;
  }
};

struct InputReader {
  static constexpr int kTileWidth = 128, kTileHeight = 8;

  ImageView image;
  bool is_interlaced;
  Affine to_rgb;

  static InputReader make(const FrameView& view) {
    return {view, view.interlaced, get_codes_to_rgb(view.format, view.color)};
  }

  CF_HOST_DEVICE int get_tile_count() const {
    return ceil_div(image.width, kTileWidth) * ceil_div(image.height, kTileHeight);
  }
  CF_DEVICE Rect get_tile_bounds(int tile) const {
    const Point position = FastDivmod(ceil_div(image.width, kTileWidth)).divmod(tile);
    return Rect{position.x * kTileWidth, position.y * kTileHeight, kTileWidth, kTileHeight}.intersect(
        image.get_bounds());
  }

  CF_DEVICE float load_alpha(int x, int y) const {
    const PixelFormat& format = image.format;
    if (!format.has_alpha) return 1;
    const uint32_t code = load_code(image, 3, x, y);
    return static_cast<int>(code) == format.get_max_code() ? 1
                                                           : to_float(code) / to_float(format.get_max_code());
  }

  CF_DEVICE Color load_rgb(int x, int y) const {
    const PixelFormat& format = image.format;
    const int chroma_row = is_interlaced && format.is_420()
                               ? min(y / 4 * 2 + y % 2, image.get_row_count(1) - 1)
                               : y >> format.chroma_shift_y;
    const auto load_chroma = [&](int c) {
      return format.components > 1 ? to_float(load_code(image, c, x >> format.chroma_shift_x, chroma_row))
                                   : 0.0F;
    };
    return to_rgb({to_float(load_code(image, 0, x, y)), load_chroma(1), load_chroma(2)});
  }

  // Returns zeros for a format without alpha. The whole grid calls this.
  template <class SharedStorage>
  CF_DEVICE AlphaStatistics compute_statistics(CooperativeGrid<SharedStorage>& grid) const {
    if (!image.format.has_alpha) return {};
    const auto reduce_tile = [&](Block& block, SharedStorage& /*storage*/, int tile) {
      return reduce_cells<2>(
          block, get_tile_bounds(tile), [&](int x, int y) { return load_alpha(x, min(y, image.height - 1)); },
          [&](int x, int y, float alpha) {
            if (alpha == 0 || alpha == 1) return AlphaStatistics{alpha, 1 - alpha, 0, 0};
            return AlphaStatistics{alpha, 1 - alpha, 1 - alpha, load_rgb(x, y).get_max() - alpha};
          },
          Plus());
    };
    return grid.reduce_tiles(get_tile_count(), AlphaStatistics{}, reduce_tile, Plus());
  }

  // Returns the pixel's weight as a mask, from 0 to 1: its alpha if the image has transparency, otherwise its
  // largest of R', G' and B'. The lowest and highest quarters of the latter are clipped, which removes JPEG
  // ringing.
  CF_DEVICE float load_mask_weight(int x, int y, const AlphaStatistics& statistics) const {
    if (statistics.max_transparency > 0) return load_alpha(x, y);
    return saturate(2 * load_rgb(x, y).get_max() - 0.5F);
  }
};

}  // namespace cudafilters::CF_TARGET::blend
