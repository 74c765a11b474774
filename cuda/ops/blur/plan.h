// Resolves one frame's settings and regions into filter parameters and windows.
#pragma once

#include <vector>

#include "ops/blur/blur.h"
#include "ops/blur/mask/region_shape.h"

namespace cudafilters {

struct BlurPlan {
  static constexpr int kMaxWindowCount = 4;
  // Below these sigmas, every plane takes the FIR filter, which reads up to kMaxFirHalo frame rows on each
  // side.
  static constexpr double kMaxFirGaussianSigma = 6, kMaxFirExponentialSigma = 4;
  static constexpr int kMaxFirHalo = 28;

  Blur::Method method;
  Blur::RegionMode mode;
  double sigma_x, sigma_y, sharpen_amount;
  Size cell_size;                    // For kPixelate, in pixels; a whole number of chroma samples
  std::vector<RegionShape> regions;  // The visible ones
  // Disjoint. Within its regions, filtering a window alone equals filtering the whole frame.
  std::vector<Rect> windows;

  // The margin of each window that is read but not written. It is positive only for a Gaussian under
  // kOutside, where the rest of the frame is beyond the filter's support from any region and takes an
  // unmasked blur.
  int apron = 0;

  // If shapes.has_mask is set, `mask_bounds` contains the pixels whose weight is above 0.
  BlurPlan(const FrameView& frame, const Blur::Settings& settings, std::span<const Rect> input_regions,
           const BlurShapes& shapes, const Rect& mask_bounds);

  // Returns the windows without their aprons.
  std::vector<Rect> get_output_rects(const Rect& frame) const;

  struct FilteredArea {
    Rect window, output_rect;
  };
  struct Partition {
    std::vector<FilteredArea> filtered_areas;
    std::vector<Rect> copied_rects;
  };
  // Returns one FilteredArea per window. If under kOutside a region covers most of a window, its interior is
  // copied and only the strips around it are filtered.
  Partition partition_windows(const Rect& frame) const;
};

}  // namespace cudafilters
