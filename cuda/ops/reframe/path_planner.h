// Plans the window's motion along one axis.
#pragma once

#include <span>

namespace cudafilters {

// Positions are those of the window's centre, in units of the window's length.
class PathPlanner {
 public:
  // What one frame asks of the window.
  struct Target {
    double center;
    double preferred_slack;  // Within this distance from `center`, the subject has room around it
    double required_slack;   // Within this one, it is whole
  };

  struct Limits {
    double min_position, max_position;
    double max_speed;  // Per second
  };

  // In both functions, `targets` are those of the current frame and the following ones, and are not empty.

  // Cuts to the position at which the window can rest for longest.
  void cut(std::span<const Target> targets, const Limits& limits);
  // Advances by one frame of `delta_seconds`. The window rests while every target has its preferred slack.
  // Otherwise it follows the first step of the smoothest path through the targets.
  void advance(std::span<const Target> targets, const Limits& limits, double delta_seconds);

  double get_position() const { return position_; }
  // Converts the state to the units of a window that is 1 / `factor` times as long.
  void rescale(double factor);

 private:
  double position_ = 0;
  double velocity_ = 0;  // Per second; 0 at rest
};

}  // namespace cudafilters
