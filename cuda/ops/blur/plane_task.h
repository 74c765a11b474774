// The unit of work of every blur kernel.
#pragma once

#include "image/samples.h"
#include "kernel/float_vector.h"
#include "ops/blur/planar_float_image.h"

namespace cudafilters::CF_TARGET::blur {

// One window of one field of one plane.
struct PlaneTask {
  Plane source, destination;
  Plane filtered;                    // The second input of MaskBlend
  int width, height, channel_count;  // Channels are interleaved
  int filter_index;                  // 0 for luma or RGB, 1 for chroma
  Plane coverage;                    // The mask at the window's origin; null without regions
  int coverage_step;                 // Bytes of `coverage` per pixel of this plane
  Rect output_rect;                  // The window without its apron
  Rect strip;                        // The part of the window that one launch computes; see Workspace
  size_t float_count;                // The size of `intermediate`, and of `auxiliary`
  PlanarFloatImage intermediate;
  float* auxiliary;

  CF_HOST_DEVICE int get_samples_per_row() const { return width * channel_count; }
  CF_HOST_DEVICE int get_vectors_per_row() const { return ceil_div(get_samples_per_row(), kLanes); }
  CF_DEVICE uint32_t load_coverage(int x, int y) const {
    return load_value<uint16_t>(coverage.at(x * coverage_step, y));
  }
  CF_DEVICE float* get_auxiliary_row(int y) const {
    return auxiliary + static_cast<size_t>(y) * get_vectors_per_row() * kLanes;
  }
};

}  // namespace cudafilters::CF_TARGET::blur
