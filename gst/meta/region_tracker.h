// Matches detections into tracks, so that a region stays covered while its detector misses it.
#pragma once

#include <optional>
#include <span>

#include "meta/regions.h"

namespace cudafilters {

class RegionTracker {
 public:
  struct Region {
    GQuark label;
    Rect last_detected;
    // `last_detected`, enlarged to the track's recent size: a detector's box shrinks to the visible part of
    // an occluded object.
    Rect extent;
    // Contains `extent` and the position that the velocity predicts, with a margin that grows with the time
    // since that detection.
    Rect predicted;
    Rect extrapolated;  // `last_detected`, moved by the velocity
    uint64_t age_ns;    // Time since that detection
    int missed_frame_count;

    // Returns whether update() with `hold_time_ns` would have kept the track.
    bool is_held(uint64_t hold_time_ns) const;
  };

  // A detection replaces its track's region if it covers `min_replaced_fraction` of it. Otherwise it may be a
  // neighbour, or a part of an occluded object, so the old region is held too.
  explicit RegionTracker(double min_replaced_fraction) : min_replaced_fraction_(min_replaced_fraction) {}
  RegionTracker() = default;

  // Advances by one frame. A track without a detection ends after `hold_time_ns`, but unless that is 0, not
  // before it has covered two frames.
  void update(std::span<const Detection> detections, uint64_t delta_ns, uint64_t hold_time_ns);

  // Scales the tracks from the size of `old_frame` to that of `new_frame`.
  void rescale(const Rect& old_frame, const Rect& new_frame);

  std::vector<Region> get_regions() const;

 private:
  struct Velocity {
    double x, y;  // Pixels per second
  };

  struct Track {
    Detection detection;
    std::optional<Velocity> velocity;  // Unknown until the second detection
    uint64_t age_ns = 0;               // Time since `detection`
    int missed_frame_count = 0;
    // The peaks of the detections' width and height, which decay exponentially.
    double peak_width = detection.area.width, peak_height = detection.area.height;

    Rect enlarge_to_peak_size(const Rect& area) const;
    Rect predict_area() const;
    Velocity estimate_velocity(const Rect& next_area) const;
  };

  // Returns the index of each detection's track, if it has one.
  std::vector<std::optional<size_t>> match_detections(std::span<const Detection> detections) const;

  double min_replaced_fraction_ = 0.7;
  std::vector<Track> tracks_;
};

// Returns the distance between the centres of `area` and `reference`, in units of the size of `reference`, if
// it is small enough for both to show one object.
std::optional<double> get_match_distance(const Rect& area, const Rect& reference);

// Returns the bounding box of `a` and `b`, with the margin of a track that was missed for `age_ns`.
Rect enclose_gap(const Rect& a, const Rect& b, uint64_t age_ns);

// Returns the smallest rectangle of `new_frame` that covers `area` of `old_frame`.
Rect rescale_rect(const Rect& area, const Rect& old_frame, const Rect& new_frame);

}  // namespace cudafilters
