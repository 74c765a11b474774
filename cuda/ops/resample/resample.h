// Scales a window of a frame to another frame of the same colour model and bit depth.
#pragma once

#include "core/frame.h"

namespace cudafilters {

class Resample {
 public:
  // Along a subsampled axis, chroma lies on the first of its two pixels if it is co-sited, and between them
  // otherwise. The default is that of MPEG-2, H.264 and HEVC.
  struct ChromaSiting {
    bool is_horizontally_cosited = true, is_vertically_cosited = false;
  };

  struct Settings {
    // The source window in pixels, which may be fractional. A width or height of 0 selects the frame's.
    double x = 0, y = 0, width = 0, height = 0;
    ChromaSiting input_siting, output_siting;
    // The pixels of the output that show the window, from an even origin. The others become black. An empty
    // rectangle selects the whole frame.
    Rect output_area{};
  };

  virtual ~Resample() = default;

  // Colour is weighted by alpha, and the fields of interlaced input are resampled separately. `out` must not
  // alias `in`, and may differ from it in chroma subsampling.
  virtual void process(const FrameView& in, const FrameView& out, const Settings& settings) = 0;
};

}  // namespace cudafilters
