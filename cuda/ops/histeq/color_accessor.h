// The accessor that loads all components, for packed formats and for LUTs on R, G and B. pixel_chunks.h
// describes the interface.
#pragma once

#include "image/histogram.h"
#include "image/pixel_group.h"
#include "ops/histeq/histeq.h"
#include "ops/histeq/rgb_luma.h"

namespace cudafilters::CF_TARGET::histeq {

template <bool kHasHighBitDepthInput>
struct ColorAccessor {
  using PixelChunk = PixelGroup<false>;
  static constexpr bool kIsHighBitDepth = kHasHighBitDepthInput;
  static constexpr int kWidth = PixelChunk::kWidth;
  static constexpr int kHeight = PixelChunk::kHeight;
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerSm = 1;
  static constexpr int kPrefetchDepth = 1;
  static constexpr int kSlotCount = 3 * kHeight * kWidth;
  static constexpr int kMaxLutsPerTile = 3;

  ImageView in, out;
  HistEq::Channels channels;
  CodeRange nominal_range;
  Affine codes_to_rgb;       // To R'G'B' levels that span nominal_range
  Matrix rgb_to_code_delta;  // From a difference of those levels to a difference of codes

  CF_HOST_DEVICE int get_luts_per_tile() const { return channels == HistEq::Channels::kSeparate ? 3 : 1; }
  CF_HOST_DEVICE int get_mapped_channel_count() const { return channels == HistEq::Channels::kLuma ? 1 : 3; }

  CF_DEVICE PixelChunk load_chunk(Point origin) const { return PixelChunk::load(in, origin); }

  // kLinked builds its LUT from luma, and applies it to R, G and B.
  template <class F>
  CF_DEVICE void for_each_histogram_level(const PixelChunk& chunk, int channel, F body) const {
    if (get_luts_per_tile() == 3) return for_each_rgb_level(chunk, channel, body);
    for_each_level([&](int x, int y) { return get_luma(chunk.at(x, y)); }, body);
  }

  template <class F>
  CF_DEVICE void for_each_slot_range(const PixelChunk& chunk, Point origin, F body) const {
    for (int range_index = 0; range_index < get_mapped_channel_count() * kHeight; ++range_index) {
      const int c = range_index / kHeight;
      const int y = range_index % kHeight;
      if (channels == HistEq::Channels::kLuma) {
        body(range_index * kWidth, kWidth,
             [&](int x, auto lut) { return apply_lut(lut, origin, 0, x, y, get_luma(chunk.at(x, y))); });
      } else {
        body(range_index * kWidth, kWidth, [&](int x, auto lut) {
          return apply_lut(lut, origin, c, x, y, get_rgb_level(chunk.at(x, y), c));
        });
      }
    }
  }

  template <class Lut>
  CF_DEVICE void map_and_store(PixelChunk chunk, Point origin, Lut lut) const {
    const auto get_delta = [&](int c, int x, int y, int level) {
      return apply_lut(lut, origin, c, x, y, level) - to_float(level);
    };
    if (channels != HistEq::Channels::kLuma) {
      PixelChunk::for_each_pixel([&](int x, int y) {
        const Color codes = chunk.at(x, y);
        Color rgb_delta;
        CF_UNROLL
        for (int c = 0; c < 3; ++c) rgb_delta[c] = get_delta(c, x, y, get_rgb_level(codes, c));
        const Color code_delta = rgb_to_code_delta(rgb_delta);
        chunk.set(x, y, {codes[0] + code_delta[0], codes[1] + code_delta[1], codes[2] + code_delta[2]});
      });
    } else if (in.format.model == ColorModel::kYuv) {
      PixelChunk::for_each_pixel(
          [&](int x, int y) { chunk.first[y][x] += get_delta(0, x, y, get_luma(chunk.at(x, y))); });
    } else {
      PixelChunk::for_each_pixel([&](int x, int y) {
        const Color rgb = chunk.at(x, y);
        const int level = get_luma(rgb);
        chunk.set(
            x, y,
            replace_luma(rgb, to_float(level), to_float(level) + get_delta(0, x, y, level), nominal_range));
      });
    }
    chunk.store(out, origin);
  }

 private:
  // Clamps the position to the frame, so that a replicated edge pixel has the same result as its source.
  template <class Lut>
  CF_DEVICE auto apply_lut(Lut& lut, const Point& origin, int c, int x, int y, int level) const {
    return lut((c * kHeight + y) * kWidth + x, min(c, get_luts_per_tile() - 1),
               min(x, in.width - 1 - origin.x),
               in.get_frame_row(origin.y, y == 1 && origin.y + 1 < in.height ? 1 : 0) - origin.y, level);
  }

  template <class F>
  CF_DEVICE void for_each_rgb_level(const PixelChunk& chunk, int channel, F body) const {
    for_each_level([&](int x, int y) { return get_rgb_level(chunk.at(x, y), channel); }, body);
  }

  template <class GetLevel, class F>
  CF_DEVICE static void for_each_level(GetLevel get_level, F body) {
    CF_UNROLL
    for (int y = 0; y < kHeight; ++y)
      for_each_bin<kWidth>([&](int x) { return get_level(x, y); },
                           [&](int x, int level) { body(x, y, level); });
  }

  CF_DEVICE int get_rgb_level(const Color& codes, int channel) const {
    return static_cast<int>(
        quantize(codes_to_rgb.component(channel, codes), to_float(in.format.get_max_code())));
  }

  CF_DEVICE int get_luma(const Color& codes) const {
    const uint32_t first_code = round_to_uint(codes[0]);
    const int rgb_luma = LumaWeights{}.get_luma(first_code, round_to_uint(codes[1]), round_to_uint(codes[2]));
    return in.format.model == ColorModel::kRgb ? rgb_luma : static_cast<int>(first_code);
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
