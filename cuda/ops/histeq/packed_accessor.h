// The accessor for the luma of the packed 8-bit formats that cameras and screens deliver. pixel_chunks.h
// describes the interface.
#pragma once

#include "image/histogram.h"
#include "ops/histeq/rgb_luma.h"

namespace cudafilters::CF_TARGET::histeq {

// Word holds one pixel: uint16_t for 4:2:2, and uint32_t for RGB with a fourth byte.
template <class Word>
struct PackedAccessor {
  static constexpr bool kIsRgb = sizeof(Word) == 4;
  static constexpr bool kIsHighBitDepth = false;
  static constexpr int kWidth = kBackend == Backend::kCpu ? 32 : 16 / sizeof(Word);
  static constexpr int kHeight = 1;
  static constexpr int kThreads = 1024;
  static constexpr int kBlocksPerSm = 1;
  static constexpr int kPrefetchDepth = 4;
  static constexpr int kSlotCount = kWidth;
  static constexpr int kMaxLutsPerTile = 1;
  using PixelChunk = PackedVector<Word, kWidth>;

  ImageView in, out;
  CodeRange nominal_range;
  int shift;            // Of the luma, or of the lowest of the three colour bytes
  LumaWeights weights;  // Of those bytes

  static PackedAccessor create(const FrameView& in, const FrameView& out) {
    const auto& components = in.format.component;
    const int first_byte = kIsRgb ? min(components[0].offset, components[2].offset) : components[0].offset;
    PackedAccessor accessor{in, out, get_code_range(in.format, in.color), 8 * first_byte, {}};
    for (int c = 0; kIsRgb && c < 3; ++c)
      accessor.weights.values[components[c].offset - first_byte] = LumaWeights{}.values[c];
    return accessor;
  }

  CF_HOST_DEVICE static int get_luts_per_tile() { return 1; }

  CF_DEVICE PixelChunk load_chunk(Point origin) const {
    return PixelChunk::load(in.plane[0].at(origin.x * static_cast<int>(sizeof(Word)), origin.y),
                            get_word_count() - origin.x);
  }

  template <class F>
  CF_DEVICE void for_each_histogram_level(const PixelChunk& chunk, int /*channel*/, F body) const {
    for_each_bin<kWidth>([&](int x) { return get_level(chunk[x]); },
                         [&](int x, int level) { body(x, 0, level); });
  }

  template <class F>
  CF_DEVICE void for_each_slot_range(const PixelChunk& chunk, Point /*origin*/, F body) const {
    body(0, kWidth, [&](int x, auto lut) { return lut(x, 0, x, 0, get_level(chunk[x])); });
  }

  template <class Lut>
  CF_DEVICE void map_and_store(const PixelChunk& chunk, Point origin, Lut lut) const {
    store_elements<Word, kWidth>(out.plane[0], origin.x, origin.y, get_word_count(), [&](int x) {
      const uint32_t word = chunk[x];
      const int level = get_level(word);
      const float new_luma = lut(x, 0, x, 0, level);
      if constexpr (kIsRgb) {
        // Cheaper than a conversion instruction on the GPU.
        const auto as_float = [](uint32_t code) {
          return uint_as_float(float_as_uint(0x1p23F) | code) - 0x1p23F;
        };
        const Color rgb = replace_luma(
            {as_float(get_byte(word, 0)), as_float(get_byte(word, 1)), as_float(get_byte(word, 2))},
            as_float(level), new_luma, nominal_range);
        const auto get_code = [&](int c) { return round_to_uint(saturate(rgb[c] * (1.0F / 255)) * 255); };
        return (word & ~(0xffffffU << shift)) | (get_code(0) + (get_code(1) << 8) + (get_code(2) << 16))
                                                    << shift;
      } else {
        return (word & ~(0xffU << shift)) | round_to_uint(new_luma) << shift;
      }
    });
  }

 private:
  // In 4:2:2 of an odd width, the word after the last pixel holds half of its chroma.
  CF_DEVICE int get_word_count() const { return kIsRgb ? in.width : round_up(in.width, 2); }
  CF_DEVICE uint32_t get_byte(uint32_t word, int index) const { return word >> shift >> (8 * index) & 0xff; }
  CF_DEVICE int get_level(uint32_t word) const {
    return kIsRgb ? weights.get_luma(get_byte(word, 0), get_byte(word, 1), get_byte(word, 2))
                  : static_cast<int>(get_byte(word, 0));
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
