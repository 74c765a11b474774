// Two rows of a few pixels in any format: the work item of kernels that need all components of a pixel.
#pragma once

#include "image/samples.h"

namespace cudafilters::CF_TARGET {

// Holds codes as floats. With k420, the frames must be 4:2:0, and 2×2 pixels share their chroma. Otherwise
// each pixel has its own: load() replicates subsampled chroma, and store() averages it.
template <bool k420>
struct PixelGroup {
  static constexpr int kShift = k420 ? 1 : 0;
  // Chroma samples per row. GCC fully unrolls short loops before it vectorises, so the CPU needs long rows.
  static constexpr int kChromaWidth = kBackend == Backend::kCpu ? 32 : kLanes;
  static constexpr int kWidth = kChromaWidth << kShift;
  static constexpr int kHeight = 2;
  static constexpr int kChromaRows = kHeight >> kShift;

  float first[kHeight][kWidth];                // Y or R
  float chroma[2][kChromaRows][kChromaWidth];  // Cb and Cr, or G and B
  float fourth[kHeight][kWidth];               // Alpha or padding, from 0 to 1

  CF_HOST_DEVICE static int get_column_count(const ImageView& frame) { return ceil_div(frame.width, kWidth); }
  CF_HOST_DEVICE static int get_row_count(const ImageView& frame) { return ceil_div(frame.height, kHeight); }
  CF_HOST_DEVICE static Point get_origin(Point group) { return {group.x * kWidth, group.y * kHeight}; }

  CF_DEVICE Color at(int x, int y) const {
    return {first[y][x], chroma[0][y >> kShift][x >> kShift], chroma[1][y >> kShift][x >> kShift]};
  }

  // Returns at(x, y) as a function of x, in a form that vectorises.
  CF_DEVICE auto row(int y) const {
    if constexpr (k420 && kBackend == Backend::kCpu) {
      float repeated[2][kWidth];
      for (int c = 0; c < 2; ++c) {
        for (ptrdiff_t i = 0; i < kChromaWidth; ++i)
          repeated[c][2 * i] = repeated[c][2 * i + 1] = chroma[c][0][i];
      }
      return [=, this](int x) { return Color{first[y][x], repeated[0][x], repeated[1][x]}; };
    } else {
      return [=, this](int x) { return at(x, y); };
    }
  }

  CF_DEVICE void set(int x, int y, const Color& codes) {
    static_assert(!k420);
    first[y][x] = codes[0];
    chroma[0][y][x] = codes[1];
    chroma[1][y][x] = codes[2];
  }

  template <class F>
  CF_DEVICE static void for_each_pixel(F body) {
    CF_UNROLL
    for (int y = 0; y < kHeight; ++y) {
      CF_UNROLL
      for (int x = 0; x < kWidth; ++x) body(x, y);
    }
  }

  // Lets a loop over the rows stay rolled, since registers cannot be indexed at run time.
  CF_DEVICE void swap_rows() {
    const PixelGroup original = *this;
    for_each_pixel([&](int x, int y) {
      first[y][x] = original.first[1 - y][x];
      CF_UNROLL
      for (int c = 0; c < 2 && !k420; ++c) chroma[c][y][x] = original.chroma[c][1 - y][x];
    });
  }

  CF_DEVICE static PixelGroup load(const ImageView& frame, Point origin) {
    const int first_step = frame.format.component[0].step;
    const int chroma_step = frame.format.component[1].step;
    if (k420 || frame.format.chroma_shift_x == 1) {
      if (first_step == 1)
        return chroma_step == 1 ? load_as<1, 1, 1>(frame, origin) : load_as<1, 2, 1>(frame, origin);
      return chroma_step == 2 ? load_as<2, 2, 1>(frame, origin) : load_as<2, 4, 1>(frame, origin);
    }
    if constexpr (!k420) {
      if (first_step == 1) return load_as<1, 1, 0>(frame, origin);
      if (first_step == 2) return load_as<2, 2, 0>(frame, origin);
      if (first_step == 3) return load_as<3, 3, 0>(frame, origin);
      return first_step == 4 ? load_as<4, 4, 0>(frame, origin) : load_as<8, 8, 0>(frame, origin);
    }
    return {};
  }

  // Rounds and clamps the codes, and skips pixels outside the frame.
  CF_DEVICE void store(const ImageView& frame, Point origin) const {
    const PixelFormat& format = frame.format;
    if constexpr (!k420) {
      if (!format.is_planar()) {
        store_packed_row(frame, origin, 0);
        if (origin.y + 1 < frame.height) store_packed_row(frame, origin, 1);
        return;
      }
    }
    store_plane<kWidth>(frame, 0, get_row_start(frame, origin, 0), first[0]);
    if (origin.y + 1 < frame.height) store_plane<kWidth>(frame, 0, get_row_start(frame, origin, 1), first[1]);
    if constexpr (k420) {
      store_chroma<kChromaWidth>(frame, {origin.x / 2, origin.y / 2}, chroma[0][0], chroma[1][0]);
    } else if (format.components > 1) {
      store_averaged_chroma(frame, origin, 0);
      if (origin.y + 1 < frame.height && !format.is_420()) store_averaged_chroma(frame, origin, 1);
    }
  }

 private:
  CF_DEVICE static Point get_row_start(const ImageView& frame, Point origin, int y) {
    return {origin.x, frame.get_frame_row(origin.y, y)};
  }

  // Issues all loads before it uses any, so that their latencies overlap.
  template <int kFirstStep, int kChromaStep, int kChromaShift>
  CF_DEVICE static PixelGroup load_as(const ImageView& frame, Point origin) {
    constexpr bool kPacked = kFirstStep > 2;
    constexpr bool kInFirstPlane = kPacked || kChromaShift == 1;  // Planar RGB may store R in any plane
    constexpr int kChromaCount = kWidth >> kChromaShift;
    constexpr int kRepeats = kChromaWidth / kChromaCount;
    const PixelFormat& format = frame.format;
    const bool gray = !kPacked && kChromaShift == 0 && format.components == 1;
    const auto get_row = [&](int y) {
      return frame.get_frame_row(origin.y, y == 1 && origin.y + 1 < frame.height ? 1 : 0);
    };
    const auto load_full_row = [&](int c, int y) {
      return SampleRowLoader<kWidth, kFirstStep, kInFirstPlane>(frame, c, origin.x, get_row(y), frame.width,
                                                                frame.height);
    };
    const auto load_chroma_row = [&](int c, int y) {
      const int shift_y = k420 ? 1 : kChromaShift == 0 ? 0 : format.chroma_shift_y;
      return SampleRowLoader<kChromaCount, kChromaStep, kPacked>(
          frame, gray ? 0 : c, origin.x >> kChromaShift, shift_y == 0 ? get_row(y) : origin.y >> 1,
          ceil_shift_right(frame.width, kChromaShift), ceil_shift_right(frame.height, shift_y));
    };
    const decltype(load_full_row(0, 0)) firsts[] = {load_full_row(0, 0), load_full_row(0, 1)};
    const decltype(load_chroma_row(0, 0)) chromas[2][2] = {
        {load_chroma_row(1, 0), load_chroma_row(1, kChromaRows - 1)},
        {load_chroma_row(2, 0), load_chroma_row(2, kChromaRows - 1)}};

    PixelGroup group;
    CF_UNROLL
    for (int y = 0; y < kHeight; ++y) {
      firsts[y].unpack(group.first[y]);
      if constexpr (kFirstStep >= 4) load_full_row(3, y).unpack(group.fourth[y]);
      CF_UNROLL
      for (float& alpha : group.fourth[y])
        alpha = kFirstStep < 4 ? 1
                               : alpha * (kFirstStep == 4      ? 1.0F / 0xff
                                          : format.depth == 10 ? 1.0F / 0x3ff
                                                               : 1.0F / 0xffff);
    }
    CF_UNROLL
    for (int i = 0; i < 2 * kChromaRows; ++i) {
      float codes[kChromaCount];
      chromas[i % 2][i / 2].unpack(codes);
      CF_UNROLL
      for (ptrdiff_t x = 0; x < kChromaCount; ++x) {
        CF_UNROLL
        for (int k = 0; k < kRepeats; ++k) group.chroma[i % 2][i / 2][x * kRepeats + k] = gray ? 0 : codes[x];
      }
    }
    return group;
  }

  template <int kCount>
  CF_DEVICE static void store_plane(const ImageView& frame, int component, Point at, const float* codes) {
    const PixelFormat& format = frame.format;
    const Plane& plane = frame.plane[format.component[component].plane];
    const float max_code = to_float(format.get_max_code());
    const SampleCodec codec(format);
    if (format.depth == 8) {
      PackedVector<uint8_t, kCount>::pack_saturated_u8([&](int i) {
        return codes[i];
      }).store(plane.at(at.x, at.y), frame.get_column_count(component) - at.x);
    } else {
      store_elements<uint16_t, kCount>(plane, at.x, at.y, frame.get_column_count(component),
                                       [&](int i) { return codec.encode(quantize(codes[i], max_code)); });
    }
  }

  // Returns the quantised code, shifted to its bit offset in a 32-bit word of the plane.
  CF_DEVICE static uint32_t encode_in_word(const PixelFormat& format, int component, float code) {
    return quantize(code, to_float(format.get_max_code()))
           << (8 * (format.component[component].offset % 4) + format.shift);
  }

  template <int kCount>
  CF_DEVICE static void store_chroma(const ImageView& frame, Point at, const float* cb, const float* cr) {
    const PixelFormat& format = frame.format;
    const auto pair = [&](int i) {
      return encode_in_word(format, 1, cb[i]) | encode_in_word(format, 2, cr[i]);
    };
    if (format.packing == Packing::kPlanar) {
      store_plane<kCount>(frame, 1, at, cb);
      store_plane<kCount>(frame, 2, at, cr);
    } else if (format.depth == 8) {
      const bool swapped = format.component[1].offset == 1;
      PackedVector<uint8_t, 2 * kCount>::pack_saturated_u8_pairs([&](int i, bool second) {
        return second == swapped ? cb[i] : cr[i];
      }).store(frame.plane[1].at(2 * at.x, at.y), 2 * (frame.get_column_count(1) - at.x));
    } else {
      store_elements<uint32_t, kCount>(frame.plane[1], at.x, at.y, frame.get_column_count(1), pair);
    }
  }

  CF_DEVICE float get_pair_mean(int c, int pair, int y) const {
    return 0.5F * (chroma[c][y][2 * pair] + chroma[c][y][2 * pair + 1]);
  }

  CF_DEVICE void store_averaged_chroma(const ImageView& frame, Point origin, int y) const {
    const PixelFormat& format = frame.format;
    if (format.chroma_shift_x == 0) {
      store_plane<kChromaWidth>(frame, 1, get_row_start(frame, origin, y), chroma[0][y]);
      store_plane<kChromaWidth>(frame, 2, get_row_start(frame, origin, y), chroma[1][y]);
      return;
    }
    float mean[2][kChromaWidth / 2];
    CF_UNROLL
    for (int i = 0; i < kChromaWidth / 2; ++i) {
      CF_UNROLL
      for (int c = 0; c < 2; ++c)
        mean[c][i] = lerp(get_pair_mean(c, i, y), get_pair_mean(c, i, 1), format.is_420() ? 0.5F : 0.0F);
    }
    const int row = format.is_420() ? origin.y / 2 : get_row_start(frame, origin, y).y;
    store_chroma<kChromaWidth / 2>(frame, {origin.x / 2, row}, mean[0], mean[1]);
  }

  CF_DEVICE void store_packed_row(const ImageView& frame, Point origin, int y) const {
    const PixelFormat& format = frame.format;
    const Plane& plane = frame.plane[0];
    const int row = get_row_start(frame, origin, y).y;
    const auto code = [&](int c, int x) {
      return encode_in_word(format, c, c < 3 ? at(x, y)[c] : fourth[y][x] * to_float(format.get_max_code()));
    };
    const auto rgb = [&](int x) { return code(0, x) | code(1, x) | code(2, x); };
    if (format.packing == Packing::kPacked422) {
      store_elements<uint32_t, kChromaWidth / 2>(plane, origin.x / 2, row, frame.get_column_count(1),
                                                 [&](int i) {
                                                   return code(0, 2 * i) | code(0, 2 * i + 1) << 16 |
                                                          encode_in_word(format, 1, get_pair_mean(0, i, y)) |
                                                          encode_in_word(format, 2, get_pair_mean(1, i, y));
                                                 });
    } else if (format.components == 3) {
      store_elements<uint8_t, 3 * kChromaWidth>(plane, 3 * origin.x, row, 3 * frame.width,
                                                [&](int i) { return rgb(i / 3) >> (8 * (i % 3)); });
    } else if (format.depth == 8) {
      store_elements<uint32_t, kChromaWidth>(plane, origin.x, row, frame.width,
                                             [&](int x) { return rgb(x) | code(3, x); });
    } else {
      store_elements<uint32_t, 2 * kChromaWidth>(plane, 2 * origin.x, row, 2 * frame.width, [&](int i) {
        uint32_t word = 0;
        CF_UNROLL
        for (int c = 0; c < 4; ++c) word |= format.component[c].offset / 4 == i % 2 ? code(c, i / 2) : 0;
        return word;
      });
    }
  }
};

}  // namespace cudafilters::CF_TARGET
