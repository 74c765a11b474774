#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

// Returns Y^(gamma - 1), the gain that BT.2100's HLG OOTF applies to all three channels of `linear_rgb`.
// kHlgSystemGamma maps scene light to display light, and its reciprocal maps display light back.
CF_DEVICE float get_hlg_ootf_gain(const Color& linear_rgb, const Color& luminance_weights,
                                  float gamma = kHlgSystemGamma) {
  return approximate_pow(max(linear_rgb.dot(luminance_weights), 1e-20F), gamma - 1);
}

}  // namespace cudafilters::CF_TARGET
