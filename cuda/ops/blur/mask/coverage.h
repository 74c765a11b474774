// The mask is a plane of 16-bit coverage: kFullCoverage in a region, falling to 0 over the feather.
#pragma once

#include "kernel/float_vector.h"

namespace cudafilters::CF_TARGET::blur {

constexpr uint16_t kFullCoverage = 0xffff;

// Returns the weight of the filtered image, from 0 to 1. is_inside_mode is true for region-mode=inside.
CF_DEVICE float get_blend_weight(uint32_t coverage, bool is_inside_mode) {
  return to_float(is_inside_mode ? coverage : kFullCoverage - coverage) * (1.0F / kFullCoverage);
}

}  // namespace cudafilters::CF_TARGET::blur
