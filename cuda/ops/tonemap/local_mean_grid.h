// The base layer for the `detail` setting: the mean of log2 max(R, G, B) in each cell of a square grid.
#pragma once

#include "image/sampling.h"
#include "ops/tonemap/color_row.h"

namespace cudafilters::CF_TARGET::tonemap {

struct LocalMeanGrid {
  static constexpr float kMinStops = -16;  // Relative to SDR white
  static constexpr float kUnitsPerStop = 1024;

  // Fixed-point sums, which do not depend on the order of addition. normalize_cell() converts each to the
  // bits of a float.
  uint32_t* cells;
  int cell_shift;  // log2 of a cell's side in pixels
  Size size;       // In cells

  // The caller must point `cells` at get_cell_count() zeros.
  static LocalMeanGrid create(const ImageView& frame) {
    int shift = 3;
    while (min(frame.width, frame.height) >> shift > 96) ++shift;
    return {.cells = nullptr,
            .cell_shift = shift,
            .size = {ceil_shift_right(frame.width, shift), ceil_shift_right(frame.height, shift)}};
  }

  CF_HOST_DEVICE int get_cell_count() const { return size.width * size.height; }

  CF_DEVICE static float to_stops(float linear) { return max(fast_log2(max(linear, 1e-9F)), kMinStops); }

  template <int kWidth>
  CF_DEVICE void accumulate_row(const ImageView& frame, const ColorRow<kWidth>& linear, Point origin) const {
    constexpr int kPixelsPerAtomic = min(kWidth, 8);  // A cell's side is at least 8
    CF_UNROLL
    for (int first_x = 0; first_x < kWidth; first_x += kPixelsPerAtomic) {
      uint32_t sum = 0;
      CF_UNROLL
      for (int x = first_x; x < first_x + kPixelsPerAtomic; ++x) {
        sum += origin.x + x < frame.width
                   ? round_to_uint((to_stops(linear[x].get_max()) - kMinStops) * kUnitsPerStop)
                   : 0;
      }
      if (sum != 0)
        atomic_add(cells[(origin.y >> cell_shift) * size.width + ((origin.x + first_x) >> cell_shift)], sum);
    }
  }

  // Replaces the cell's sum with its mean in stops. Requires a grid barrier after accumulate_row().
  CF_DEVICE void normalize_cell(const ImageView& frame, int cell_index) const {
    const int side = 1 << cell_shift;
    const Rect area =
        Rect{cell_index % size.width * side, cell_index / size.width * side, side, side}.intersect(
            frame.get_bounds());
    cells[cell_index] = float_as_uint(static_cast<float>(cells[cell_index]) /
                                          (kUnitsPerStop * to_float(area.width * area.height)) +
                                      kMinStops);
  }

  // Returns the linear base layer at `pixel`, whose own max(R, G, B) is `linear`. A difference of d stops
  // from the local mean counts as d / (1 + d²), so that edges, where |d| > 1, cause no halo.
  CF_DEVICE float sample_base_layer(Point pixel, float linear) const {
    const float cells_per_pixel = reciprocal(to_float(1 << cell_shift));
    const auto get_mean = [&](int column, int row) {
      return uint_as_float(cells[row * size.width + column]);
    };
    const float pixel_stops = to_stops(linear);
    const float difference =
        sample_bilinear(get_mean, size, pixel, cells_per_pixel, cells_per_pixel) - pixel_stops;
    return fast_exp2(pixel_stops + difference * reciprocal(1 + difference * difference));
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
