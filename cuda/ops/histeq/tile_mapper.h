// Maps each pixel by bilinear interpolation between the LUTs of the four nearest tiles.
#pragma once

#include "kernel/gather.h"
#include "ops/histeq/bin_scale.h"
#include "ops/histeq/lut_builder.h"
#include "ops/histeq/tiling.h"

namespace cudafilters::CF_TARGET::histeq {

// One entry of the LUTs of the top left, bottom left, top right and bottom right tiles of a cell: a code
// in 8.8 fixed point, or with a level map a fraction of 0xffff.
using LutQuad = PackedVector<uint16_t, 4>;

// With a level map, the output is a weighted sum of the LUTs and the linear stretch.
struct LinearStretch {
  CodeRange input_range;  // The LUTs apply to these levels. The stretch saturates outside them.
  float black, gain;
  float lut_weight;
  float output_black, output_span;

  CF_DEVICE float get_output_code(int level, float lut_value) const {
    return output_black + output_span * lerp(saturate((to_float(level) - black) * gain), lut_value,
                                             is_in_range(level, input_range) ? lut_weight : 0);
  }
};

template <class Accessor, bool kHasLevelMap>
struct TileMapper {
  static constexpr bool kIsHighBitDepth = Accessor::kIsHighBitDepth;
  static constexpr int kEntryCount = LutBuilder<kHasLevelMap>::kEntryCount;

  const Accessor& accessor;
  const Tiling& tiling;
  const BinScale& bin_scale;  // Without a level map
  const LutQuad* quads;       // Indexed by channel, cell and entry
  const LevelSpan* spans;     // With a level map, as is `stretch`
  LinearStretch stretch;

  // Writes an entry of a tile's LUT to the four cells around its centre. A border tile's LUT is replicated
  // outward.
  CF_DEVICE static void store_entry(LutQuad* quads, const Tiling& tiling, int lut_index, int entry_index,
                                    uint32_t value) {
    const Point tile = tiling.get_tile_position(lut_index);
    const int cell_index =
        tiling.get_channel(lut_index) * tiling.get_cell_count() + tile.y * (tiling.column_count + 1) + tile.x;
    // Along each axis, the tile is the far corner of the cell with its index and the near corner of the next.
    // A border tile is both corners of the outer cell.
    const bool has_corner_x[2][2] = {{tile.x == 0, true}, {true, tile.x == tiling.column_count - 1}};
    const bool has_corner_y[2][2] = {{tile.y == 0, true}, {true, tile.y == tiling.row_count - 1}};
    CF_UNROLL
    for (int y = 0; y < 2; ++y) {
      auto* values = reinterpret_cast<uint16_t*>(
          quads + ((cell_index + y * (tiling.column_count + 1)) * kEntryCount + entry_index));
      CF_UNROLL
      for (int i = 0; i < 8; ++i) {
        const int x = i / 4, corner = i % 4;
        if (has_corner_x[x][corner / 2] && has_corner_y[y][corner % 2])
          values[x * kEntryCount * 4 + corner] = static_cast<uint16_t>(value);
      }
    }
  }

  CF_DEVICE void map_chunk(const Accessor::PixelChunk& chunk, Point origin) const {
    constexpr uint32_t kHalfTile = Tiling::kFixedPointOne / 2;
    const uint32_t left = origin.x * tiling.x_step + kHalfTile;
    const uint32_t top = origin.y * tiling.y_step + kHalfTile;
    const auto get_cell_x = [&](int x) -> uint32_t { return left + x * tiling.x_step; };
    const auto get_cell_y = [&](int y) -> uint32_t { return top + y * tiling.y_step; };
    // The sum of these two is the index of a cell's first entry.
    const auto get_row_offset = [&](int channel, int y) -> uint32_t {
      return (channel * tiling.get_cell_count() +
              get_cell_y(y) / Tiling::kFixedPointOne * (tiling.column_count + 1)) *
             kEntryCount;
    };
    const auto get_column_offset = [&](int x) {
      return get_cell_x(x) / Tiling::kFixedPointOne * kEntryCount;
    };

    Lookups lookups;
    gather_entries(lookups, chunk, origin, [&](int channel, int x, int y) {
      return get_row_offset(channel, y) + get_column_offset(x);
    });
    accessor.map_and_store(chunk, origin, [&](int slot, int channel, int x, int y, int level) {
      const auto sample_quad = [&](int tap, uint32_t entry_index) {
        const LutQuad* entry = quads + (get_row_offset(channel, y) + get_column_offset(x) + entry_index);
        return interpolate_quad(lookups.quads[tap].get(slot, entry + tap), get_cell_x(x), get_cell_y(y));
      };
      if constexpr (kHasLevelMap) {
        const uint32_t position = lookups.spans.get(slot, spans + level).get_center();
        const float value = lerp(sample_quad(0, position / 256), sample_quad(1, position / 256),
                                 get_fraction(position << 15));
        return stretch.get_output_code(level, (value - kBias) * (1.0F / 0xffff));
      } else if constexpr (kIsHighBitDepth) {
        float fraction;
        const int bin = bin_scale.get_lower_bin(level, fraction);
        const float lower = sample_quad(0, bin) - kBias;
        const float upper = sample_quad(1, bin) - kBias;
        // The LUT continues with a slope of 1 after its last entry.
        return lerp(lower, bin == kBinCount - 1 ? lower + 256 : upper, fraction) *
               (bin_scale.output_gain / 256);
      } else {
        return sample_quad(0, level) * (1.0F / 256) - kBias / 256;
      }
    });
  }

 private:
  static constexpr float kBias = 0x1p23F;  // Of PackedVector::biased()

  // Returns the fractional part of a coordinate in units of Tiling::kFixedPointOne.
  CF_DEVICE static float get_fraction(uint32_t coordinate) {
    return uint_as_float(coordinate % Tiling::kFixedPointOne | float_as_uint(1)) - 1;
  }

  // `x` and `y` are fixed-point cell coordinates. The result includes kBias.
  CF_DEVICE static float interpolate_quad(const LutQuad& quad, uint32_t x, uint32_t y) {
    return lerp(lerp(quad.biased(0), quad.biased(1), get_fraction(y)),
                lerp(quad.biased(2), quad.biased(3), get_fraction(y)), get_fraction(x));
  }

  // High bit depth interpolates between two adjacent LUT entries.
  struct Lookups {
    Gather<LevelSpan, uint32_t, Accessor::kSlotCount> spans;
    Gather<LutQuad, uint16_t, Accessor::kSlotCount> quads[kIsHighBitDepth ? 2 : 1];
  };

  // get_offset(channel, x, y) returns the index of the first entry of a pixel's cell.
  template <class F>
  CF_DEVICE void gather_entries(Lookups& lookups, const Accessor::PixelChunk& chunk, Point origin,
                                F get_offset) const {
    accessor.for_each_slot_range(chunk, origin, [&](int first_slot, int slot_count, auto invoke_at) {
      const auto get_span_index = [&](int /*slot*/, int /*channel*/, int /*x*/, int /*y*/, int level) {
        return level;
      };
      const auto get_quad_index = [&](int slot, int channel, int x, int y, int level) {
        float fraction;
        return get_offset(channel, x, y) + (kHasLevelMap
                                                ? lookups.spans.get(slot, spans + level).get_center() / 256
                                            : kIsHighBitDepth ? bin_scale.get_lower_bin(level, fraction)
                                                              : level);
      };
      if (kHasLevelMap)
        lookups.spans.gather(spans, first_slot, slot_count,
                             [&](int i) { return invoke_at(i, get_span_index); });
      for (int tap = 0; tap < (kIsHighBitDepth ? 2 : 1); ++tap)
        lookups.quads[tap].gather(quads, first_slot, slot_count,
                                  [&](int i) { return invoke_at(i, get_quad_index) + tap; });
    });
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
