// The layout of intermediate images in the workspace.
#pragma once

#include "core/portable.h"

namespace cudafilters::CF_TARGET::blur {

// One plane of floats per channel. Rows are padded to whole segments of the recursive filter.
struct PlanarFloatImage {
  static constexpr int kAlignment = 32;

  float* data;
  int width, height, plane_count;

  CF_HOST_DEVICE int get_pitch() const { return round_up(width, kAlignment); }
  CF_HOST_DEVICE float* get_row(int plane, int y) const {
    return data + (static_cast<size_t>(plane) * height + y) * get_pitch();
  }
  CF_HOST_DEVICE PlanarFloatImage make_transposed(float* storage) const {
    return {storage, height, width, plane_count};
  }
  // The height is padded too, so that the transposed image needs the same count.
  CF_HOST_DEVICE size_t get_float_count() const {
    return static_cast<size_t>(plane_count) * get_pitch() * round_up(height, kAlignment);
  }
};

}  // namespace cudafilters::CF_TARGET::blur
