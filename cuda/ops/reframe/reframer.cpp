#include "ops/reframe/reframer.h"

#include <algorithm>
#include <array>

namespace cudafilters {
namespace {

using Kind = Sighting::Kind;
using Target = PathPlanner::Target;

// The path spans at least kMinPathSeconds. Beyond the queued frames, a subject's speed decays with
// kPredictionSeconds.
constexpr double kMinPathSeconds = 0.8, kMaxHorizonSeconds = 1.5, kPredictionSeconds = 0.3;
// They bound the size and the condition number of the path's equations.
constexpr double kMinStepSeconds = 1.0 / 240, kMaxStepSeconds = 1;
constexpr double kSalientSizeFraction = 0.12;  // Of the picture's geometric mean side

// One axis of the picture, in units of the window's length.
struct Axis {
  bool is_vertical;
  double window_length;

  double get_start(const Rect& area) const { return (is_vertical ? area.y : area.x) / window_length; }
  double get_length(const Rect& area) const {
    return (is_vertical ? area.height : area.width) / window_length;
  }
  double get_velocity(const Sighting& sighting) const {
    return (is_vertical ? sighting.velocity_y : sighting.velocity_x) / window_length;
  }
};

// `member_length` is that of the group's subject, and `dead_zone` is a length too.
Target make_target(const Axis& axis, const Rect& group_area, double member_length, Kind kind,
                   double dead_zone) {
  const double center = axis.get_start(group_area) + axis.get_length(group_area) / 2;
  if (kind == Kind::kSalient) return {center, min(dead_zone / 2, 0.5), max(dead_zone / 2, 0.4)};
  constexpr double kRoomPerLength = 0.4, kMinRoom = 0.15, kMinSlack = 0.05, kTightSlack = 0.12;
  const double free_length = (1 - axis.get_length(group_area)) / 2;  // On each side
  // A subject that nearly fills the window gives up room, so that the window need not follow every movement.
  const double slack = max(free_length - max(kRoomPerLength * member_length, kMinRoom),
                           clamp(0.75 * free_length, kMinSlack, kTightSlack));
  const double required_slack = max(free_length - 0.03, slack);
  // A face belongs above the centre.
  const double offset =
      axis.is_vertical && kind == Kind::kFace ? clamp(required_slack - slack, 0.0, 0.12) : 0;
  return {center + offset, slack, required_slack - offset};
}

// Returns one target per frame of the horizon, and predictions after those. A missed member stays where it
// was.
std::vector<Target> make_targets(const Axis& axis, const Horizon& horizon, std::vector<Sighting> group,
                                 double dead_zone) {
  std::vector<Target> targets;
  double velocity = 0;
  for (size_t index = 0; index < horizon.frames.size(); ++index) {
    velocity = 0;
    std::optional<Rect> bounds;
    for (Sighting& member : group) {
      if (const Sighting* sighting = horizon.find_sighting(index, member.track_id)) {
        member = *sighting;
        velocity += axis.get_velocity(member) / static_cast<double>(group.size());
      }
      bounds = get_bounding_box(bounds.value_or(member.area), member.area);
    }
    targets.push_back(make_target(axis, *bounds, axis.get_length(group[0].area), group[0].kind, dead_zone));
  }
  // The noise of a salient subject's centroid would make the window oscillate.
  constexpr double kSalientSpeedNoise = 0.6;
  if (group[0].kind == Kind::kSalient) velocity -= clamp(velocity, -kSalientSpeedNoise, kSalientSpeedNoise);
  while (static_cast<double>(targets.size()) * horizon.step_seconds < kMinPathSeconds) {
    const double decay = std::exp(-horizon.step_seconds / kPredictionSeconds);
    targets.push_back(targets.back());
    targets.back().center += velocity * kPredictionSeconds * (1 - decay);
    velocity *= decay;
  }
  return targets;
}

}  // namespace

void Reframer::push_frame(const Observation& observation) {
  const Rect& area = observation.picture_area;
  QueuedFrame frame{.delta_seconds = clamp(static_cast<double>(observation.delta_ns) / kSecond,
                                           kMinStepSeconds, kMaxStepSeconds),
                    .picture_area = area,
                    .has_scene_cut = observation.has_scene_cut,
                    .sightings = {}};
  for (const DetectedObject& object : observation.objects) {
    const Rect visible = object.area.intersect(area);
    if (!visible.empty()) frame.sightings.push_back({object.is_face ? Kind::kFace : Kind::kObject, visible});
  }
  if (const std::optional<Point>& center = observation.salient_subject) {
    const int radius =
        max(static_cast<int>(kSalientSizeFraction / 2 * std::sqrt(1.0 * area.width * area.height)), 1);
    frame.sightings.push_back({Kind::kSalient, Rect{center->x, center->y, 0, 0}.inflate(radius)});
  }
  if (frame.has_scene_cut) tracker_.end_tracks();
  tracker_.assign_tracks(frame.sightings, frame.delta_seconds);
  frames_.push_back(std::move(frame));
}

void Reframer::drop_frame() {
  if (frames_.front().has_scene_cut) selector_.reset();
  shot_seconds_ += frames_.front().delta_seconds;
  frames_.pop_front();
}

Window Reframer::pop_window(double aspect_ratio, const Settings& settings) {
  const QueuedFrame& frame = frames_.front();
  Horizon horizon{.frames = {}, .step_seconds = frame.delta_seconds};
  Rect area = frame.picture_area;
  bool is_scene_ending = false;
  for (const QueuedFrame& queued : frames_) {
    is_scene_ending = queued.has_scene_cut && &queued != &frame;
    if (is_scene_ending) break;
    // Bars that are confirmed later, as after a fade from black, apply from here.
    if (queued.picture_area.intersect(area) == queued.picture_area) area = queued.picture_area;
    if (static_cast<double>(horizon.frames.size()) * horizon.step_seconds <= kMaxHorizonSeconds)
      horizon.frames.emplace_back(queued.sightings);
  }

  const Window previous = window_;
  window_.width = min(area.height * aspect_ratio, 1.0 * area.width);
  window_.height = min(area.width / aspect_ratio, 1.0 * area.height);
  planners_[0].rescale(previous.width / window_.width);
  planners_[1].rescale(previous.height / window_.height);
  if (frame.has_scene_cut) selector_.reset();
  const double min_shot_seconds = static_cast<double>(settings.min_shot_time_ns) / kSecond;
  const bool is_next_shot_too_short =
      is_scene_ending && static_cast<double>(horizon.frames.size()) * horizon.step_seconds < min_shot_seconds;
  const bool may_cut = shot_seconds_ >= min_shot_seconds && !is_next_shot_too_short;
  const bool is_cut = selector_.update(horizon, area, window_, may_cut);
  move_window(horizon, area, is_cut, settings);
  shot_seconds_ = (is_cut ? 0 : shot_seconds_) + frame.delta_seconds;
  frames_.pop_front();
  return window_;
}

void Reframer::move_window(const Horizon& horizon, const Rect& picture_area, bool is_cut,
                           const Settings& settings) {
  const std::vector<Sighting> group = selector_.get_group();
  for (const Axis axis : {Axis{false, window_.width}, Axis{true, window_.height}}) {
    PathPlanner& planner = planners_[axis.is_vertical ? 1 : 0];
    const double start = axis.get_start(picture_area);
    const double length = axis.get_length(picture_area);
    const PathPlanner::Limits limits{start + 0.5, start + max(length - 0.5, 0.5),
                                     settings.max_pan_speed * length};
    if (group.empty() || length <= 1) {
      planner.cut(std::array{Target{start + length / 2, 0, 0}}, limits);
    } else {
      const std::vector<Target> targets = make_targets(axis, horizon, group, settings.dead_zone * length);
      is_cut ? planner.cut(targets, limits) : planner.advance(targets, limits, horizon.step_seconds);
    }
    (axis.is_vertical ? window_.y : window_.x) = (planner.get_position() - 0.5) * axis.window_length;
  }
}

}  // namespace cudafilters
