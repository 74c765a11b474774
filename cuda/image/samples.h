// Loads and stores of an image's samples, singly or in vectorised rows.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

// Converts between a code and the 16-bit word that stores it. Duplicating the word turns a byte swap into a
// shift.
struct SampleCodec {
  int decode_shift, encode_shift;
  uint32_t mask;

  CF_HOST_DEVICE explicit SampleCodec(const PixelFormat& format)
      : decode_shift(format.big_endian ? 8 : format.shift),
        encode_shift(16 - decode_shift),
        mask(format.get_max_code()) {}
  CF_HOST_DEVICE uint32_t decode(uint32_t word) const { return ((word * 0x10001) >> decode_shift) & mask; }
  CF_HOST_DEVICE uint32_t encode(uint32_t code) const { return ((code * 0x10001) >> encode_shift) & 0xffff; }
};

CF_DEVICE uint32_t load_code(const ImageView& frame, int component, int x, int y) {
  const uint8_t* address = frame.get_address(component, x, y);
  return frame.format.depth == 8 ? *address : SampleCodec(frame.format).decode(load_value<uint16_t>(address));
}

CF_DEVICE void store_code(const ImageView& frame, int component, int x, int y, uint32_t code) {
  uint8_t* address = frame.get_address(component, x, y);
  if (frame.format.depth == 8) {
    *address = static_cast<uint8_t>(code);
  } else {
    store_value(address, static_cast<uint16_t>(SampleCodec(frame.format).encode(code)));
  }
}

CF_DEVICE float to_float(uint32_t code) { return static_cast<float>(static_cast<int>(code)); }

// Loads kCount codes of a component whose samples are kStep bytes apart, from sample (x, y), and replicates
// the right and bottom edges. With kInFirstPlane, the compiler merges the loads of components in plane 0.
template <int kCount, int kStep, bool kInFirstPlane>
class SampleRowLoader {
 public:
  CF_DEVICE SampleRowLoader(const ImageView& frame, int component, int x, int y, int columns, int rows)
      : format_(frame.format),
        offset_(frame.format.component[component].offset),
        count_(columns - x),
        elements_(Elements::load(frame.plane[kInFirstPlane ? 0 : format_.component[component].plane].at(
                                     x * kStep, min(y, rows - 1)),
                                 count_ * (kStep / static_cast<int>(sizeof(Unit))))) {}

  CF_DEVICE void unpack(float* codes) const {
    const int shift = 8 * (offset_ % 4) + format_.shift;
    const uint32_t mask = format_.get_max_code();
    CF_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if constexpr (kStep == 1) {
        codes[i] = elements_.biased(i) - 0x1p23F;
      } else if constexpr (kStep == 2) {
        const float unit = uint_as_float((127 - shift) << 23);
        codes[i] = elements_.biased(i, mask << shift) * unit - 0x1p23F * unit;
      } else if constexpr (kStep == 3) {
        codes[i] = to_float(
            ((elements_[3 * i] | elements_[3 * i + 1] << 8 | elements_[3 * i + 2] << 16) >> shift) & mask);
      } else if constexpr (kStep == 8) {
        codes[i] = to_float(((offset_ < 4 ? elements_[2 * i] : elements_[2 * i + 1]) >> shift) & mask);
      } else {
        codes[i] = to_float((elements_[i] >> shift) & mask);
      }
    }
    if (count_ >= kCount && (kStep != 2 || !format_.big_endian)) return;
    CF_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if (kStep == 2 && format_.big_endian)
        codes[i] = to_float(SampleCodec(format_).decode(round_to_uint(codes[i])));
      if (i > 0 && i >= count_) codes[i] = codes[i - 1];
    }
  }

 private:
  using Unit =
      std::conditional_t<kStep % 4 == 0, uint32_t, std::conditional_t<kStep == 2, uint16_t, uint8_t>>;
  using Elements = PackedVector<Unit, kCount * kStep / sizeof(Unit)>;

  const PixelFormat& format_;
  int offset_, count_;
  Elements elements_;
};

// Calls use.operator()<kStep>() with the component's step, for SampleRowLoader.
template <class F>
CF_DEVICE void dispatch_sample_step(const PixelFormat& format, int component, F use) {
  switch (format.component[component].step) {
    case 1: return use.template operator()<1>();
    case 2: return use.template operator()<2>();
    case 3: return use.template operator()<3>();
    case 4: return use.template operator()<4>();
    default: return use.template operator()<8>();
  }
}

// Stores element_at(0) to element_at(kCount - 1) from element (x, y) of a plane that is `columns` elements
// wide.
template <class T, int kCount, class F>
CF_DEVICE void store_elements(const Plane& plane, int x, int y, int columns, F element_at) {
  PackedVector<T, kCount> pack;
  CF_UNROLL
  for (int i = 0; i < kCount; ++i) pack.set(i, element_at(i));
  pack.store(plane.at(x * static_cast<int>(sizeof(T)), y), columns - x);
}

}  // namespace cudafilters::CF_TARGET
