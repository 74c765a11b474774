// Causal video denoising: a motion-compensated recursive average, followed by shrinkage of DCT coefficients.
#pragma once

#include "core/frame.h"
#include "temporal/frame_time.h"

namespace cudafilters {

class Denoise {
 public:
  struct Settings {
    double strength = 1;  // Up to 1, the weight of the denoised frame; above 1, a factor on the noise level
    double noise = 0;     // The noise's standard deviation in 8-bit codes; 0 estimates it
  };

  virtual ~Denoise() = default;

  static AccessRegion get_access_region(const FrameView& in, const Settings& settings) {
    return settings.strength == 0 ? AccessRegion::make_empty() : AccessRegion::make_whole(in, true);
  }

  // `out` has the format of `in`.
  virtual void process(const FrameView& in, const FrameView& out, const Settings& settings,
                       FrameTime time) = 0;
};

}  // namespace cudafilters
