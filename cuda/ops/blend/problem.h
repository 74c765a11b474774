// The parameters that the kernels share. Throughout, `c` is the index of a colour component and of its
// LinearSystem, and a cell of the finest level is one sample of that component.
#pragma once

#include "ops/blend/patch_sampler.h"
#include "ops/blend/solver.h"

namespace cudafilters::CF_TARGET::blend {

// One colour component of the frame and of the patch. Loops copy it, so that their stores cannot alias it.
struct Component {
  Rect roi;     // The samples of the frame that the finest level covers
  Point shift;  // The subsampling
  Size frame_size;
  bool has_field_rows;  // Interlaced 4:2:0 chroma
  // The frame from the corner of `roi`. It holds the background, and is overwritten with the result.
  Plane samples;
  int step;  // In bytes
  SampleCodec codec;
  PatchSampler patch;             // Has no pixels for inpainting
  CellArray smoothed_correction;  // The moving average of x; NaN in cells that are not unknowns
  CellArray hole_distances;  // For inpainting: four bytes per cell, shared by the components of a hierarchy

  // `pixels` is the access region, and `patch` samples component `c`.
  static Component make(int c, const FrameView& frame, const Rect& pixels, const PatchSampler& patch) {
    const Point shift{frame.format.get_shift_x(c), frame.format.get_shift_y(c)};
    const Rect roi = pixels.to_subsampled(shift.x, shift.y);
    const ComponentFormat& layout = frame.format.component[c];
    return {.roi = roi,
            .shift = shift,
            .frame_size = {frame.width, frame.height},
            .has_field_rows = frame.interlaced && shift.y == 1,
            .samples = {frame.get_address(c, roi.x, roi.y), frame.plane[layout.plane].stride},
            .step = layout.step,
            .codec = SampleCodec(frame.format),
            .patch = patch,
            .smoothed_correction = {},
            .hole_distances = {}};
  }

  CF_DEVICE int get_cell_count() const { return roi.width * roi.height; }
  CF_DEVICE uint32_t get_max_code() const { return codec.mask; }

  CF_DEVICE uint32_t load_background(int x, int y) const {
    const uint8_t* address = samples.at(x * step, y);
    return get_max_code() == 0xff ? *address : codec.decode(load_value<uint16_t>(address));
  }
  CF_DEVICE void store_result(int x, int y, uint32_t code) const {
    if (get_max_code() == 0xff) {
      *samples.at(x * step, y) = static_cast<uint8_t>(code);
    } else {
      store_value(samples.at(x * step, y), static_cast<uint16_t>(codec.encode(code)));
    }
  }

  // Returns the frame's pixels whose patch colour cell (x, y) takes.
  CF_DEVICE Rect get_footprint(int x, int y) const {
    const int row = roi.y + y;
    Rect pixels{(roi.x + x) * (1 << shift.x), row * (1 << shift.y), 1 << shift.x, 1 << shift.y};
    // An interlaced 4:2:0 chroma sample overlaps one row of each field, and uses the row of its own field.
    if (has_field_rows) pixels = {pixels.x, min(pixels.y + row % 2, frame_size.height - 1), pixels.width, 1};
    return pixels.intersect({0, 0, frame_size.width, frame_size.height});
  }

  CF_HOST_DEVICE bool is_inpainted() const { return patch.pixels.data == nullptr; }
  // Whether each cell is one pixel of a patch.
  CF_DEVICE bool has_pixel_samples() const { return !is_inpainted() && shift.x == 0; }

  // Inpainting clones an opaque black patch.
  CF_DEVICE PatchSample sample_patch(int x, int y) const {
    if (is_inpainted()) return {0, 0, 1};
    return shift.x == 0 ? patch.sample_pixel(roi.x + x, roi.y + y)
                        : patch.sample_footprint(get_footprint(x, y));
  }
};

struct BlendProblem {
  Solver solver;
  Component components[kMaxSystemCount];
};

// Returns a positive value if cell (x, y) of `level` is fixed: no unknown, but adjacent to one. The value
// depends on which neighbours are unknowns. Otherwise returns 0.
CF_DEVICE float get_fixed_cell_signature(const Level& level, const CellArray& inverse_diagonal, int x,
                                         int y) {
  const float sum = inverse_diagonal(x - 1, y) + 2 * inverse_diagonal(x + 1, y) +
                    4 * inverse_diagonal(x, y - 1) + 8 * inverse_diagonal(x, y + 1);
  return to_weight(inverse_diagonal(x, y) == 0) * to_weight(is_inside(level.get_bounds(), x, y)) * sum;
}

}  // namespace cudafilters::CF_TARGET::blend
