// The accessor for the first plane of a planar or grey frame. pixel_chunks.h describes the interface.
#pragma once

#include "image/samples.h"
#include "kernel/byte_lookup.h"

namespace cudafilters::CF_TARGET::histeq {

template <class InputSample, class OutputSample, int kResidentBlockCount = 1>
struct LumaAccessor {
  static constexpr bool kIsHighBitDepth = sizeof(InputSample) == 2;
  static constexpr int kWidth =
      kBackend == Backend::kCpu ? (kIsHighBitDepth ? 32 : 128) : 4 * kLanes / sizeof(InputSample);
  static constexpr int kHeight = 1;
  static constexpr int kBlocksPerSm = kResidentBlockCount;
  static constexpr int kThreads = 1024 / kBlocksPerSm;
  static constexpr int kPrefetchDepth = kIsHighBitDepth ? 2 : 4;
  static constexpr int kSlotCount = kWidth;
  static constexpr int kMaxLutsPerTile = 1;
  using PixelChunk = PackedVector<InputSample, kWidth>;

  ImageView in, out;

  CF_HOST_DEVICE static int get_luts_per_tile() { return 1; }

  CF_DEVICE PixelChunk load_chunk(Point origin) const {
    return PixelChunk::load(in.plane[0].at(origin.x * static_cast<int>(sizeof(InputSample)), origin.y),
                            in.width - origin.x);
  }

  template <class F>
  CF_DEVICE void for_each_histogram_level(const PixelChunk& chunk, int /*channel*/, F body) const {
    for_each_level<true>(chunk, body);
  }

  CF_DEVICE int get_level(const PixelChunk& chunk, int x) const {
    return get_level(chunk, SampleCodec(in.format), x);
  }

  template <class F>
  CF_DEVICE void for_each_slot_range(const PixelChunk& chunk, Point /*origin*/, F body) const {
    const SampleCodec codec(in.format);
    body(0, kWidth, [&](int x, auto lut) { return lut(x, 0, x, 0, get_level(chunk, codec, x)); });
  }

  template <class Lut>
  CF_DEVICE void map_and_store(const PixelChunk& chunk, Point origin, Lut lut) const {
    const SampleCodec codec(out.format);
    float codes[kWidth];
    for_each_level<false>(chunk, [&](int x, int /*y*/, int level) { codes[x] = lut(x, 0, x, 0, level); });
    if constexpr (sizeof(OutputSample) == 1) {
      PackedVector<OutputSample, kWidth>::pack_saturated_u8([&](int x) {
        return codes[x];
      }).store(out.plane[0].at(origin.x, origin.y), out.width - origin.x);
    } else {
      store_elements<OutputSample, kWidth>(out.plane[0], origin.x, origin.y, out.width, [&](int x) {
        return codec.encode(quantize(codes[x], to_float(out.format.get_max_code())));
      });
    }
  }

  // Stores table[level] for 8-bit samples.
  CF_DEVICE void look_up_and_store(const PixelChunk& chunk, Point origin, const uint8_t* table) const {
    look_up_bytes(table, chunk).store(out.plane[0].at(origin.x, origin.y), out.width - origin.x);
  }

 private:
  CF_DEVICE static int get_level(const PixelChunk& chunk, const SampleCodec& codec, int x) {
    return static_cast<int>(kIsHighBitDepth ? codec.decode(chunk[x]) : chunk[x]);
  }

  template <bool kIsScalar, class F>
  CF_DEVICE void for_each_level(const PixelChunk& chunk, F body) const {
    const SampleCodec codec(in.format);
    if constexpr (kIsScalar) {
      for_each_scalar<kWidth>([&](int x) { body(x, 0, get_level(chunk, codec, x)); });
    } else {
      CF_UNROLL
      for (int x = 0; x < kWidth; ++x) body(x, 0, get_level(chunk, codec, x));
    }
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
