// Gives the subjects of consecutive frames their identities.
#pragma once

#include <vector>

#include "core/rect_math.h"
#include "ops/saliency/saliency.h"

namespace cudafilters {

// A subject in one frame.
struct Sighting {
  // In ascending order of priority.
  enum class Kind { kSalient, kObject, kFace };

  Kind kind;
  Rect area;
  uint64_t track_id = 0;
  double velocity_x = 0, velocity_y = 0;  // Smoothed, in pixels per second
  double track_seconds = 0;               // The track's other sightings so far, as a duration
};

class SubjectTracker {
 public:
  // Sets the track fields of `sightings`, which are those of a frame `delta_seconds` after the previous one.
  void assign_tracks(std::span<Sighting> sightings, double delta_seconds);
  void end_tracks() { tracks_.clear(); }

 private:
  struct Track {
    Sighting last;
    double missed_seconds;
  };

  std::vector<Track> tracks_;
  uint64_t last_track_id_ = 0;
};

}  // namespace cudafilters
