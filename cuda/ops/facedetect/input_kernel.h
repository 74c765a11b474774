// Converts a frame to the upright planar B'G'R' image of pyramid level 0.
#pragma once

#include "image/resampler.h"
#include "ops/facedetect/pyramid.h"

namespace cudafilters::CF_TARGET::facedetect {

using namespace cudafilters::facedetect;

constexpr float kMaxInputValue = 255;

// Converts HDR or linear R'G'B' to the SDR video that the network was trained on. It is not for display.
struct SdrConverter {
  // Linear values above this fraction of the reference white are compressed, to approach 1.
  static constexpr float kKnee = 0.4F;
  static constexpr int kTableSize = 129;

  bool is_enabled;
  Matrix to_bt709;
  // Linear light relative to the reference white, at equal steps of the signal.
  float linear_table[kTableSize];

  static SdrConverter make(const Colorimetry& color) {
    SdrConverter converter{color.is_hdr() || color.transfer == TransferFunction::kLinear,
                           get_primaries_matrix(color.primaries, kBt709Primaries),
                           {}};
    const float gain = get_nominal_peak(color.transfer, kReferenceWhite) / kReferenceWhite;
    // HLG's system gamma applies to each channel, which is accurate for greys.
    const float gamma = color.transfer == TransferFunction::kHlg ? kHlgSystemGamma : 1;
    for (int i = 0; converter.is_enabled && i < kTableSize; ++i)
      converter.linear_table[i] =
          gain * std::pow(to_linear(color.transfer, static_cast<float>(i) / (kTableSize - 1)), gamma);
    return converter;
  }

  // `signal` is in [0, 1]. `table` is a copy of linear_table.
  CF_DEVICE static float decode(const float* table, float signal) {
    float fraction;
    const int index = split_integer_fraction(signal * (kTableSize - 1.001F), fraction);
    return lerp(table[index], table[index + 1], fraction);
  }

  CF_DEVICE Color encode(const Color& linear) const {
    const Color rgb = to_bt709(linear);
    const float peak = max(rgb.get_max(), kKnee);
    const float gain = (1 - (1 - kKnee) * (1 - kKnee) * reciprocal(peak + 1 - 2 * kKnee)) * reciprocal(peak);
    const auto encode_channel = [&](int c) {
      return approximate_pow(saturate(rgb[c] * gain), 1 / kDisplayGamma);
    };
    return {encode_channel(0), encode_channel(1), encode_channel(2)};
  }
};

struct InputKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kTileWidth = Resampler::kTileWidth, kTileHeight = Resampler::kTileHeight;
  static constexpr int kTilePixelCount = kTileWidth * kTileHeight;

  struct SharedStorage {
    Resampler::SharedStorage resampler;
    float planes[3][kTilePixelCount];
    float linear_table[SdrConverter::kTableSize];
  };

  Resampler resamplers[2];  // For component 0, and for the other two
  Affine to_rgb;
  SdrConverter sdr_converter;
  Size size;  // Of level 0, in the frame's orientation
  // Pixel (x, y) of that orientation is origin[x × step.x + y × step.y] in the first plane.
  float* origin;
  Point step;
  int plane_size;

  CF_HOST_DEVICE int get_tile_column_count() const { return ceil_div(size.width, kTileWidth); }
  CF_HOST_DEVICE int get_tile_count() const {
    return get_tile_column_count() * ceil_div(size.height, kTileHeight);
  }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(get_tile_count(), [&](Block& block, SharedStorage& storage, int index) {
      const Point position = FastDivmod(get_tile_column_count()).divmod(index);
      const Rect tile =
          Rect{position.x * kTileWidth, position.y * kTileHeight, kTileWidth, kTileHeight}.intersect(
              {0, 0, size.width, size.height});
      resample_components(block, storage, tile);
      convert_to_rgb(block, storage);
      store_upright(block, storage, tile);
    });
  }

 private:
  CF_DEVICE void resample_components(Block& block, SharedStorage& storage, const Rect& tile) const {
    const int component_count = min(resamplers[0].source.format.components, 3);
    if (component_count < 3 || tile.width * tile.height < kTilePixelCount) {
      block.for_each_independent(kTilePixelCount, [&](int i) {
        for (auto& plane : storage.planes) plane[i] = 0;
      });
    }
    for (int component = 0; component < component_count; ++component) {
      resamplers[min(component, 1)].resample_tile(
          block, storage.resampler, component, false, tile, [&](int x, int y, float code) {
            storage.planes[component][(y - tile.y) * kTileWidth + x - tile.x] = code;
          });
    }
  }

  // Replaces each pixel of the tile with function(pixel).
  template <class F>
  CF_DEVICE static void transform_pixels(Block& block, SharedStorage& storage, F function) {
    block.for_each_independent(kTilePixelCount, [&](int i) {
      const Color result = function(Color{storage.planes[0][i], storage.planes[1][i], storage.planes[2][i]});
      CF_UNROLL_EVERYWHERE
      for (int c = 0; c < 3; ++c) storage.planes[c][i] = result[c];
    });
  }

  CF_DEVICE void convert_to_rgb(Block& block, SharedStorage& storage) const {
    transform_pixels(block, storage, [&](const Color& codes) {
      const Color rgb = to_rgb(codes);
      return Color{saturate(rgb[0]), saturate(rgb[1]), saturate(rgb[2])};
    });
    if (!sdr_converter.is_enabled) return;
    block.for_each(SdrConverter::kTableSize,
                   [&](int i) { storage.linear_table[i] = sdr_converter.linear_table[i]; });
    transform_pixels(block, storage, [&](const Color& signal) {
      const auto decode_channel = [&](int c) {
        return SdrConverter::decode(storage.linear_table, signal[c]);
      };
      return Color{decode_channel(0), decode_channel(1), decode_channel(2)};
    });
    transform_pixels(block, storage, [&](const Color& linear) { return sdr_converter.encode(linear); });
  }

  CF_DEVICE void store_upright(Block& block, const SharedStorage& storage, const Rect& tile) const {
    const auto store_pixel = [&](int x, int y, int step_x) {
      float* pixel = origin + (ptrdiff_t{tile.x + x} * step_x + ptrdiff_t{tile.y + y} * step.y);
      CF_UNROLL_EVERYWHERE
      for (int c = 0; c < 3; ++c)
        pixel[(2 - c) * plane_size] = kMaxInputValue * storage.planes[c][y * kTileWidth + x];
    };
    // Consecutive items write consecutive addresses.
    if (step.x == 1) {
      block.for_each(Rect{0, 0, tile.width, tile.height}, [&](int x, int y) { store_pixel(x, y, 1); });
    } else {
      block.for_each(Rect{0, 0, tile.height, tile.width}, [&](int y, int x) { store_pixel(x, y, step.x); });
    }
  }
};

}  // namespace cudafilters::CF_TARGET::facedetect
