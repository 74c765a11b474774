// Blurring and redaction, of the whole frame or by regions.
#pragma once

#include <span>

#include "core/frame.h"

namespace cudafilters {

// What a frame's regions select, if not plain rectangles.
struct BlurShapes {
  // Empty, or the semi-axes of each region's elliptical corners. Half a region's size makes it an ellipse.
  std::span<const Size> corner_radii;
  // Adds the weights of the last Blur::set_mask() to the regions.
  bool has_mask = false;
};

class Blur {
 public:
  enum class Method { kGaussian, kExponential, kPixelate, kFill };
  enum class RegionMode { kFrame, kInside, kOutside };
  enum class OnMissing { kNone, kBlurFrame };

  struct Settings {
    Method method = Method::kGaussian;
    double sigma = 4;     // In luma pixels
    double sigma_y = -1;  // The vertical sigma; negative to use sigma
    double sharpen = 0;   // If positive, the amount of an unsharp mask that replaces the blur
    RegionMode region_mode = RegionMode::kFrame;
    int feather = 0;          // The width of the transition around a region, in pixels
    double roi_sigma = 0.25;  // Under kInside, the minimum sigma as a fraction of a region's shorter side
    OnMissing on_missing = OnMissing::kNone;
  };

  virtual ~Blur() = default;

  // Regions are in pixels, and may be empty or extend beyond the frame.
  static AccessRegion get_access_region(const FrameView& input, const Settings& settings,
                                        std::span<const Rect> regions, const BlurShapes& shapes = {});
  // Reads per-pixel weights from `mask`, of any format and size: its alpha if any pixel is not opaque, and
  // otherwise its largest R'G'B' component. process() stretches them over the frame. The weights' bounding
  // box determines sigma and the launches, so this synchronizes the executor, unless `is_unchanged` says that
  // the previous call had the same pixels.
  virtual void set_mask(const FrameView& mask, bool is_unchanged) = 0;
  virtual void process(const FrameView& input, const FrameView& output, const Settings& settings,
                       std::span<const Rect> regions, const BlurShapes& shapes = {}) = 0;
};

}  // namespace cudafilters
