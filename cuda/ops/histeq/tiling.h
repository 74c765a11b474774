// CLAHE's tile grid. A cell is the rectangle between the centres of four adjacent tiles.
#pragma once

#include "kernel/kernel.h"
#include "ops/histeq/histeq.h"

namespace cudafilters::CF_TARGET::histeq {

struct Tiling {
  static constexpr uint32_t kFixedPointOne = 1 << 23;  // One tile in fixed-point tile coordinates

  int column_count, row_count;
  int tile_width, tile_height;  // Tiles may extend beyond the frame, which is then mirrored
  // One pixel in fixed-point tile coordinates.
  uint32_t x_step = (kFixedPointOne + tile_width / 2) / tile_width;
  uint32_t y_step = (kFixedPointOne + tile_height / 2) / tile_height;

  FastDivmod column_count_divider{column_count}, tile_count_divider{column_count * row_count};

  CF_HOST_DEVICE int get_tile_count() const { return column_count * row_count; }
  CF_HOST_DEVICE int get_cell_count() const { return (column_count + 1) * (row_count + 1); }

  // lut_index = channel * get_tile_count() + tile_index.
  CF_HOST_DEVICE int get_channel(int lut_index) const { return tile_count_divider.divmod(lut_index).y; }
  CF_HOST_DEVICE int get_tile_index(int lut_index) const { return tile_count_divider.divmod(lut_index).x; }
  CF_HOST_DEVICE Point get_tile_position(int lut_index) const {
    return column_count_divider.divmod(get_tile_index(lut_index));
  }
};

inline Tiling make_tiling(const ImageView& frame, const HistEq::Settings& settings) {
  if (settings.method != HistEq::Method::kClahe)
    return {.column_count = 1, .row_count = 1, .tile_width = frame.width, .tile_height = frame.height};
  // As in OpenCV, both tile dimensions grow by 1 unless the tile counts divide both frame dimensions.
  const int padding = frame.width % settings.tiles_x == 0 && frame.height % settings.tiles_y == 0 ? 0 : 1;
  return {.column_count = settings.tiles_x,
          .row_count = settings.tiles_y,
          .tile_width = frame.width / settings.tiles_x + padding,
          .tile_height = frame.height / settings.tiles_y + padding};
}

}  // namespace cudafilters::CF_TARGET::histeq
