// Tracks detections forward and backward in time, so that a region is covered before its first detection and
// across the gaps of its track.
#pragma once

#include <deque>

#include "meta/region_tracker.h"

namespace cudafilters {

class LookAheadTracker {
 public:
  struct Region {
    GQuark label;
    Rect estimated;  // The nearest detection, or the interpolation between two
    Rect enclosing;  // Contains every position that the object can be expected at
  };

  // Appends a frame that is `delta_ns` after the previous one.
  void push_frame(std::vector<Detection> detections, uint64_t delta_ns);
  // Makes the oldest pushed frame the current one.
  void advance(uint64_t hold_time_ns, uint64_t look_ahead_ns);
  // No pushed frame may be pending.
  void rescale(const Rect& old_frame, const Rect& new_frame) { past_.rescale(old_frame, new_frame); }

  // Returns the regions of the current frame.
  std::vector<Region> get_regions() const;

 private:
  struct FrameDetections {
    std::vector<Detection> detections;
    uint64_t delta_ns;
  };

  // Returns the tracks that the pending frames give in reverse order, and that the current frame misses.
  std::vector<RegionTracker::Region> track_backward() const;

  RegionTracker past_;
  std::vector<Detection> current_detections_;
  std::deque<FrameDetections> pending_frames_;
  uint64_t hold_time_ns_ = 0;
};

}  // namespace cudafilters
