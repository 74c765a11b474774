#include "core/pixel_format.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/error.h"

namespace cudafilters {
namespace {

constexpr int get_bytes_for_depth(int depth) { return depth > 8 ? 2 : 1; }

constexpr PixelFormat make_planar(const char* name, int depth, int shift_x, int shift_y, int cb_plane = 1) {
  const int bytes = get_bytes_for_depth(depth);
  return {name,
          ColorModel::kYuv,
          Packing::kPlanar,
          false,
          false,
          depth,
          0,
          shift_x,
          shift_y,
          3,
          {{0, 0, bytes}, {cb_plane, 0, bytes}, {3 - cb_plane, 0, bytes}}};
}

constexpr PixelFormat make_semi_planar(const char* name, int depth, int cb = 0, int shift_y = 1) {
  const int bytes = get_bytes_for_depth(depth);
  return {name,
          ColorModel::kYuv,
          Packing::kSemiPlanar,
          false,
          false,
          depth,
          8 * bytes - depth,
          1,
          shift_y,
          3,
          {{0, 0, bytes}, {1, cb * bytes, 2 * bytes}, {1, (1 - cb) * bytes, 2 * bytes}}};
}

constexpr PixelFormat make_packed_422(const char* name, std::string_view order) {
  const auto get_offset = [&](char letter) { return static_cast<int>(order.find(letter)); };
  return {name,
          ColorModel::kYuv,
          Packing::kPacked422,
          false,
          false,
          8,
          0,
          1,
          0,
          3,
          {{0, get_offset('Y'), 2}, {0, get_offset('U'), 4}, {0, get_offset('V'), 4}}};
}

constexpr PixelFormat make_rgb(const char* name, std::string_view order, int depth = 8) {
  const int bytes = get_bytes_for_depth(depth);
  const int count = static_cast<int>(order.size());
  const bool has_alpha = order.contains('A');
  PixelFormat format{name, ColorModel::kRgb, Packing::kPacked, has_alpha, false, depth, 0, 0, 0, count, {}};
  const std::string_view letters = has_alpha ? "RGBA" : "RGBx";
  for (int i = 0; i < count; ++i) {
    format.component[i] = {0, static_cast<int>(order.find(letters[i])) * bytes, count * bytes};
  }
  return format;
}

constexpr PixelFormat make_planar_rgb(const char* name, std::string_view plane_order, int depth = 8) {
  PixelFormat format = make_planar(name, depth, 0, 0);
  format.model = ColorModel::kRgb;
  for (int i = 0; i < 3; ++i) format.component[i].plane = static_cast<int>(plane_order.find("RGB"[i]));
  return format;
}

// `order` starts at the least significant bit.
constexpr PixelFormat make_rgb_bit_fields(const char* name, std::string_view order) {
  PixelFormat format = make_rgb(name, order);
  format.packing = Packing::kBitFields;
  format.depth = 10;
  return format;
}

// In `rgb_order`, R, G and B stand for Y, Cb and Cr.
constexpr PixelFormat make_packed_444(const char* name, std::string_view rgb_order, int depth = 8) {
  PixelFormat format = make_rgb(name, rgb_order, depth);
  format.model = ColorModel::kYuv;
  return format;
}

constexpr PixelFormat make_gray(const char* name, int depth, bool big_endian = false) {
  return {name,
          ColorModel::kGray,
          Packing::kPlanar,
          false,
          big_endian,
          depth,
          0,
          0,
          0,
          1,
          {{0, 0, get_bytes_for_depth(depth)}}};
}

constexpr std::array kFormats{
    make_semi_planar("NV12", 8),
    make_semi_planar("NV21", 8, 1),
    make_planar("I420", 8, 1, 1),
    make_planar("YV12", 8, 1, 1, 2),
    make_planar("Y42B", 8, 1, 0),
    make_planar("Y444", 8, 0, 0),
    make_semi_planar("NV16", 8, 0, 0),
    make_semi_planar("NV61", 8, 1, 0),
    make_packed_422("YUY2", "YUYV"),
    make_packed_422("UYVY", "UYVY"),
    make_packed_422("YVYU", "YVYU"),
    make_packed_444("AYUV", "ARGB"),
    make_packed_444("VUYA", "BGRA"),
    make_semi_planar("P010_10LE", 10),
    make_semi_planar("P012_LE", 12),
    make_semi_planar("P016_LE", 16),
    make_planar("I420_10LE", 10, 1, 1),
    make_planar("I420_12LE", 12, 1, 1),
    make_planar("I422_10LE", 10, 1, 0),
    make_planar("I422_12LE", 12, 1, 0),
    make_planar("Y444_10LE", 10, 0, 0),
    make_planar("Y444_12LE", 12, 0, 0),
    make_planar("Y444_16LE", 16, 0, 0),
    make_packed_444("AYUV64", "ARGB", 16),
    make_rgb("RGB", "RGB"),
    make_rgb("BGR", "BGR"),
    make_rgb("RGBA", "RGBA"),
    make_rgb("BGRA", "BGRA"),
    make_rgb("ARGB", "ARGB"),
    make_rgb("ABGR", "ABGR"),
    make_rgb("RGBx", "RGBx"),
    make_rgb("BGRx", "BGRx"),
    make_rgb("xRGB", "xRGB"),
    make_rgb("xBGR", "xBGR"),
    make_rgb("RGBA64_LE", "RGBA", 16),
    make_rgb("ARGB64", "ARGB", 16),
    make_rgb_bit_fields("RGB10A2_LE", "RGBA"),
    make_rgb_bit_fields("BGR10A2_LE", "BGRA"),
    make_planar_rgb("RGBP", "RGB"),
    make_planar_rgb("BGRP", "BGR"),
    make_planar_rgb("GBR", "GBR"),
    make_planar_rgb("GBR_10LE", "GBR", 10),
    make_planar_rgb("GBR_12LE", "GBR", 12),
    make_planar_rgb("GBR_16LE", "GBR", 16),
    make_gray("GRAY8", 8),
    make_gray("GRAY16_LE", 16),
    make_gray("GRAY16_BE", 16, true),
};

bool has_same_layout(const PixelFormat& a, const PixelFormat& b) {
  const auto has_same_position = [&](const ComponentFormat& in_a, const ComponentFormat& in_b) {
    return in_a.plane == in_b.plane &&
           in_a.offset / a.get_sample_bytes() == in_b.offset / b.get_sample_bytes();
  };
  return a.model == b.model && a.packing == b.packing && a.has_alpha == b.has_alpha &&
         a.chroma_shift_x == b.chroma_shift_x && a.chroma_shift_y == b.chroma_shift_y &&
         std::equal(a.component, a.component + a.components, b.component, b.component + b.components,
                    has_same_position);
}

}  // namespace

std::span<const PixelFormat> get_pixel_formats() { return kFormats; }

const PixelFormat& get_pixel_format(std::string_view name) {
  for (const PixelFormat& format : kFormats) {
    if (format.name == name) return format;
  }
  throw Error("The pixel format " + std::string(name) + " is not supported");
}

PixelFormat get_unpacked_format(PixelFormat format) {
  if (format.packing != Packing::kBitFields) return format;
  format.packing = Packing::kPacked;
  for (ComponentFormat& component : format.component) component = {0, 2 * component.offset, 8};
  return format;
}

const PixelFormat& get_8bit_format(const PixelFormat& format) {
  return *std::find_if(kFormats.begin(), kFormats.end(), [&](const PixelFormat& other) {
    return other.depth == 8 && has_same_layout(get_unpacked_format(format), other);
  });
}

}  // namespace cudafilters
