// Non-owning views of frames in host or device memory.
#pragma once

#include <utility>

#include "core/color.h"
#include "core/geometry.h"
#include "core/pixel_format.h"

namespace cudafilters {

constexpr int kMaxFrameSide = 16384;

struct Plane {
  uint8_t* data;
  int stride;  // Bytes

  CF_HOST_DEVICE uint8_t* at(int byte, int row) const {
    return data + static_cast<ptrdiff_t>(row) * stride + byte;
  }
  Plane from(int byte, int row) const { return {at(byte, row), stride}; }
};

// The format, size and plane addresses of an image.
struct ImageView {
  PixelFormat format;
  int width, height;
  Plane plane[kMaxPlanes];
  int field_paired_row_count = 0;  // Set by pair_field_rows()

  // Returns the frame row of row `y`, 0 or 1, of the pixel group at the even row `group_y`. A group's two
  // rows share 4:2:0 chroma.
  CF_HOST_DEVICE int get_frame_row(int group_y, int y) const {
    const int is_paired = group_y < field_paired_row_count ? 1 : 0;
    return group_y - (group_y >> 1 & is_paired) + (y << is_paired);
  }

  CF_HOST_DEVICE Rect get_bounds() const { return {0, 0, width, height}; }
  CF_HOST_DEVICE int get_column_count(int component) const {
    return ceil_shift_right(width, format.get_shift_x(component));
  }
  CF_HOST_DEVICE int get_row_count(int component) const {
    return ceil_shift_right(height, format.get_shift_y(component));
  }

  // `x` and `y` are in the component's own, possibly subsampled, coordinates.
  CF_HOST_DEVICE uint8_t* get_address(int component, int x, int y) const {
    const ComponentFormat& layout = format.component[component];
    return plane[layout.plane].at(x * layout.step + layout.offset, y);
  }

  // Returns the rectangle of a plane, in bytes and rows, that holds the pixels of `area`.
  CF_HOST_DEVICE Rect get_byte_rect(int plane_index, const Rect& area) const {
    const int component = format.packing == Packing::kPacked422 ? 1 : plane_index;
    const Rect samples = area.to_subsampled(format.get_shift_x(component), format.get_shift_y(component));
    const int step = format.component[component].step;
    return {samples.x * step, samples.y, samples.width * step, samples.height};
  }

  // Returns the size of the planes without their padding.
  size_t get_byte_count() const {
    size_t byte_count = 0;
    for (int i = 0; i < format.get_plane_count(); ++i) {
      const Rect bytes = get_byte_rect(i, get_bounds());
      byte_count += static_cast<size_t>(bytes.width) * bytes.height;
    }
    return byte_count;
  }

  // `area` must start on a whole chroma sample.
  ImageView crop(const Rect& area) const {
    ImageView cropped_view{format, area.width, area.height, {}};
    for (int i = 0; i < format.get_plane_count(); ++i) {
      const Rect bytes = get_byte_rect(i, area);
      cropped_view.plane[i] = plane[i].from(bytes.x, bytes.y);
    }
    return cropped_view;
  }
};

struct FrameView : ImageView {
  Colorimetry color;
  bool interlaced = false;

  // `rows` must start on a whole chroma sample of both fields.
  FrameView crop_rows(IndexRange rows) const {
    return {crop({0, rows.first, width, rows.count}), color, interlaced};
  }

  // For allocation: the planes are not valid for the new format.
  FrameView with_unpacked_format() const {
    FrameView view = *this;
    view.format = get_unpacked_format(format);
    return view;
  }
};

// In interlaced 4:2:0, rows 0 and 2 of every four share chroma, and so do rows 1 and 3. Returns views whose
// pixel groups pair those rows. Two rows that remain at the bottom have one chroma row, which they share.
inline std::pair<FrameView, FrameView> pair_field_rows(FrameView in, FrameView out) {
  if (in.interlaced && (in.format.is_420() || out.format.is_420()))
    in.field_paired_row_count = out.field_paired_row_count = (in.height + 1) / 4 * 4;
  return {in, out};
}

// GRAY16 from a camera holds sensor counts from 0 to 65535, although v4l2src labels it limited range.
inline FrameView as_sensor_counts(FrameView frame) {
  if (frame.format.model == ColorModel::kGray && frame.format.depth == 16 && !frame.color.is_hdr())
    frame.color.full_range = true;
  return frame;
}

// One of the horizontal strips of a frame, which are processed from top to bottom.
struct Strip {
  // Of a strip's first row. It keeps the phase of chroma, fields and dither.
  static constexpr int kRowAlignment = 32;

  const FrameView& frame;  // The whole input. Kernels may read it if AccessRegion::samples_frame is set.
  bool is_first;
};

// The part of a frame that an operation reads and writes. The caller copies the rest, or works in place.
struct AccessRegion {
  int plane_count;  // Starting at plane 0
  Rect roi;
  bool in_place;       // The output may alias the input
  bool writes = true;  // If false, the output is a copy of the input
  // If not negative, the operation can process strips, and needs this many input rows above and below each.
  int strip_halo = -1;
  bool samples_frame = false;  // The first strip also reads a sparse sample of the whole frame

  static AccessRegion make_empty() { return {0, {}, true, false}; }
  static AccessRegion make_whole(const ImageView& frame, bool in_place) {
    return {frame.format.get_plane_count(), frame.get_bounds(), in_place};
  }
  bool empty() const { return plane_count == 0 || roi.empty(); }
};

}  // namespace cudafilters
