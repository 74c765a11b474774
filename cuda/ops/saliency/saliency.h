// Visual saliency: the model of Itti, Koch and Niebur, 1998, with corner, flicker, motion and region
// channels.
#pragma once

#include <span>

#include "core/frame.h"
#include "temporal/frame_time.h"

namespace cudafilters {

// An object that a detector found.
struct DetectedObject {
  Rect area;
  bool is_face;
  float confidence = 1;  // Above 0, up to 1

  bool operator==(const DetectedObject&) const = default;
};

// What the caller knows about a frame.
struct SaliencyHints {
  std::span<const DetectedObject> objects;  // The first Saliency::kMaxObjectCount form the region channel
  // The frame without its bars, from a whole chroma sample. An empty rectangle selects the whole frame.
  Rect picture_area{};
};

// The brightness of one row or column at a few positions, from 0 for black to 255 for white.
struct LineLevel {
  uint8_t median, maximum;
};

class Saliency {
 public:
  // kCrop writes no output, and locates the subject for a Reframer.
  enum class Output { kMap, kOverlay, kPassthrough, kCrop };
  enum class Normalization { kMax, kIterative };
  static constexpr int kMaxRegionCount = 16;
  static constexpr int kMaxObjectCount = 32;

  struct Settings {
    Output output = Output::kMap;
    // A channel with a weight of 0 is not computed.
    double intensity_weight = 0.5, color_weight = 1, orientation_weight = 0.5, corner_weight = 2;
    double flicker_weight = 8, motion_weight = 4;
    double region_weight =
        10;  // The peak at a certain detection, relative to that of the other channels' sum
    Normalization normalization = Normalization::kMax;
    double center_bias = 0.7;  // 0 to 1
    double map_blur = 0.02;    // Sigma, as a fraction of the frame's longer side
    int max_regions = 3;
    double threshold = 0.5;                    // A region's minimum score, as a fraction of the highest score
    uint64_t smoothing_time_ns = kSecond / 5;  // Time constant of the map's moving average, in nanoseconds
  };

  struct Region {
    Rect area;    // In the input's pixels
    float score;  // The map's value at its peak, 0 to 1
  };

  struct Result {
    int count;
    Region regions[kMaxRegionCount];  // In descending order of score
    bool has_scene_cut;               // Also set after a history reset
    bool is_flash;                    // A first blank or white frame, which leaves the history unchanged
    bool has_subject;                 // Only for kCrop
    Point subject;                    // The centre of the most salient object, in the input's pixels
  };

  virtual ~Saliency() = default;

  static AccessRegion get_access_region(const FrameView& in, const FrameView& out, const Settings& settings) {
    const bool has_same_layout = in.format == out.format && settings.output != Output::kCrop;
    return {in.format.get_plane_count(), in.get_bounds(), has_same_layout,
            settings.output != Output::kPassthrough};
  }

  // For kMap and kOverlay, `out` has the format and size of `in`, except that it may be GRAY8 for kMap.
  virtual void process(const FrameView& in, const FrameView& out, const Settings& settings, FrameTime time,
                       const SaliencyHints& hints = {}) = 0;

  // These return the last frame's results. They are valid after the executor has been synchronised.
  virtual const Result& get_result() const = 0;
  // One entry for each row of the whole frame, and then one for each column.
  virtual std::span<const LineLevel> get_line_levels() const = 0;
};

}  // namespace cudafilters
