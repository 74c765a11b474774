// Pixel formats as data.
#pragma once

#include <span>
#include <string_view>

#include "core/portable.h"

namespace cudafilters {

enum class ColorModel : uint8_t { kGray, kYuv, kRgb };
// kBitFields is 10:10:10:2 bits in a 32-bit word. Only BitPacker reads and writes it.
enum class Packing : uint8_t { kPlanar, kSemiPlanar, kPacked422, kPacked, kBitFields };

constexpr int kMaxPlanes = 3;

struct ComponentFormat {
  int plane;
  int offset;  // Bytes from the start of a row to its first sample; for kBitFields, the field's index
  int step;    // Bytes between samples
};

struct PixelFormat {
  const char* name;  // GStreamer's format name
  ColorModel model;
  Packing packing;
  bool has_alpha;
  bool big_endian;
  int depth;  // Significant bits
  int shift;  // Unused bits below them
  int chroma_shift_x, chroma_shift_y;
  int components;                // The fourth is alpha or padding
  ComponentFormat component[4];  // Y, Cb, Cr or R, G, B, then the fourth

  CF_HOST_DEVICE int get_sample_bytes() const { return depth > 8 ? 2 : 1; }
  CF_HOST_DEVICE int get_max_code() const { return (1 << depth) - 1; }
  CF_HOST_DEVICE int get_shift_x(int index) const { return index == 1 || index == 2 ? chroma_shift_x : 0; }
  CF_HOST_DEVICE int get_shift_y(int index) const { return index == 1 || index == 2 ? chroma_shift_y : 0; }
  CF_HOST_DEVICE bool is_420() const { return chroma_shift_y == 1; }
  CF_HOST_DEVICE bool is_planar() const {
    return packing == Packing::kPlanar || packing == Packing::kSemiPlanar;
  }
  CF_HOST_DEVICE bool has_luma_plane() const { return is_planar() && model != ColorModel::kRgb; }

  CF_HOST_DEVICE int get_plane_count() const {
    if (packing == Packing::kPlanar) return components;
    return packing == Packing::kSemiPlanar ? 2 : 1;
  }

  bool operator==(const PixelFormat& other) const { return std::string_view(name) == other.name; }
};

std::span<const PixelFormat> get_pixel_formats();

// Throws Error for a name that is not in get_pixel_formats().
const PixelFormat& get_pixel_format(std::string_view name);

// For kBitFields, the same name and components with one 10-bit code per 16-bit word, alpha included. Returns
// any other format unchanged.
PixelFormat get_unpacked_format(PixelFormat format);

// Returns the 8-bit format with the same layout, such as NV12 for P010_10LE.
const PixelFormat& get_8bit_format(const PixelFormat& format);

}  // namespace cudafilters
