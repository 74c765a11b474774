// Chooses each frame's crop window, on the host, from the analysis of that frame and of any later ones.
#pragma once

#include <deque>

#include "ops/reframe/path_planner.h"
#include "ops/reframe/subject_selector.h"

namespace cudafilters {

class Reframer {
 public:
  struct Settings {
    double dead_zone = 0.15;   // Fraction of the frame in which a salient subject can move without a pan
    double max_pan_speed = 1;  // In frame widths or heights per second
    uint64_t min_shot_time_ns = 2 * kSecond;
  };

  struct Observation {
    uint64_t delta_ns;  // Since the previous frame
    Rect picture_area;
    bool has_scene_cut;
    std::span<const DetectedObject> objects;
    std::optional<Point> salient_subject;
  };

  // Appends a frame.
  void push_frame(const Observation& observation);
  // Removes the oldest frame, and returns its window: the largest that has `aspect_ratio`, in pixels, and
  // lies within the picture area.
  Window pop_window(double aspect_ratio, const Settings& settings);
  // Removes the oldest frame, which is not shown.
  void drop_frame();

 private:
  struct QueuedFrame {
    double delta_seconds;
    Rect picture_area;
    bool has_scene_cut;
    std::vector<Sighting> sightings;
  };

  void move_window(const Horizon& horizon, const Rect& picture_area, bool is_cut, const Settings& settings);

  SubjectTracker tracker_;
  std::deque<QueuedFrame> frames_;
  SubjectSelector selector_;
  PathPlanner planners_[2];  // Horizontal and vertical
  Window window_;
  double shot_seconds_ = 0;
};

}  // namespace cudafilters
