// Face detection with a YuNet network.
#pragma once

#include <memory>
#include <span>

#include "core/frame.h"
#include "ops/facedetect/network.h"

namespace cudafilters {

class FaceDetect {
 public:
  // The transform that makes the frame upright: the transposition, then the flips.
  struct Orientation {
    bool is_transposed = false, is_flipped_horizontally = false, is_flipped_vertically = false;

    bool operator==(const Orientation&) const = default;
  };

  struct Settings {
    double threshold = 0.5;  // A face's minimum score
    int min_face_size = 20;  // In frame pixels
    Orientation orientation;
    double pixel_aspect_ratio = 1;
  };

  // The prediction of one anchor, before non-maximum suppression.
  struct Candidate {
    float x, y, width, height;  // In pixels of level 0 of the upright pyramid
    float score;
    int anchor_index;   // In the order of level, head, row and column
    bool is_oversized;  // A coarser level measures a face of this size more accurately
  };

  struct Face {
    Rect area;    // In frame pixels, and clipped to the frame
    float score;  // 0 to 1

    bool operator==(const Face&) const = default;
  };

  virtual ~FaceDetect() = default;

  static AccessRegion get_access_region(const FrameView& in) {
    return {in.format.get_plane_count(), in.get_bounds(), true, false};
  }

  // Throws Error if settings.min_face_size is too small for the size of `in`.
  virtual void process(const FrameView& in, const std::shared_ptr<const facedetect::Network>& network,
                       const Settings& settings) = 0;

  // These return the last frame's results, and are valid after the executor has been synchronised.
  virtual std::span<const Candidate> get_candidates() const = 0;  // In no particular order
  virtual std::vector<Face> get_faces() const = 0;                // In descending order of score
};

}  // namespace cudafilters
