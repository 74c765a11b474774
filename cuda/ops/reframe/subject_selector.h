// Decides whom the window frames.
#pragma once

#include <map>
#include <optional>

#include "ops/reframe/subject_tracker.h"

namespace cudafilters {

// The sightings of the current frame and of the following frames of its scene.
struct Horizon {
  std::vector<std::span<const Sighting>> frames;
  double step_seconds;

  // Returns the sighting of a track in frames[index], or null.
  const Sighting* find_sighting(size_t index, uint64_t track_id) const;
};

class SubjectSelector {
 public:
  // Advances by one frame, which `window` would show if it did not move. A subject outside the window needs
  // `may_cut`, unless the scene's first shot has nothing of its kind. Returns whether the window must cut.
  bool update(const Horizon& horizon, const Rect& picture_area, const Window& window, bool may_cut);
  // Starts a scene.
  void reset() { *this = {}; }

  // Returns the last sightings of the subject and of the neighbours that fit in the window with it. The
  // subject is first. It is empty without a subject.
  std::vector<Sighting> get_group() const;

 private:
  struct Candidate {
    Sighting last;  // Or the first, if that is still ahead
    double score = 0;
    double missed_seconds = 0;    // Since `last`
    double wait_seconds = 0;      // Until the next sighting; infinite if the horizon has none
    double track_seconds = 0;     // Including the horizon
    double visible_fraction = 0;  // Of the horizon's frames
  };

  void update_candidates(const Horizon& horizon, const Rect& picture_area);
  const Candidate* find_challenger(const Window& window) const;
  bool should_replace_subject(const Candidate& challenger, const Horizon& horizon, const Rect& picture_area);
  void update_neighbors(const Horizon& horizon, const Window& window);

  std::map<uint64_t, Candidate> candidates_;           // By track ID
  bool is_first_frame_ = true, is_first_shot_ = true;  // Of the scene
  uint64_t subject_id_ = 0;
  std::vector<uint64_t> neighbor_ids_;
  double challenge_seconds_ = 0;  // For how long another candidate has been much stronger
};

}  // namespace cudafilters
