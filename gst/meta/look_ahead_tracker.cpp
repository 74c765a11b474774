#include "meta/look_ahead_tracker.h"

#include <limits>
#include <ranges>

namespace cudafilters {
namespace {

using TrackedRegion = RegionTracker::Region;

// Returns the index of the track in `upcoming` that continues `missed`, if any.
std::optional<size_t> find_continuation(const TrackedRegion& missed,
                                        std::span<const TrackedRegion> upcoming) {
  std::optional<size_t> best_index;
  std::pair<uint64_t, double> best_cost;
  for (size_t index = 0; index < upcoming.size(); ++index) {
    const TrackedRegion& candidate = upcoming[index];
    std::optional<double> distance = get_match_distance(candidate.extrapolated, missed.extrapolated);
    if (!distance) distance = get_match_distance(candidate.last_detected, missed.last_detected);
    if (!distance || candidate.label != missed.label) continue;
    const std::pair cost{candidate.age_ns, *distance};
    if (best_index && cost >= best_cost) continue;
    best_index = index;
    best_cost = cost;
  }
  return best_index;
}

LookAheadTracker::Region interpolate_gap(const TrackedRegion& before, const TrackedRegion& after) {
  const double weight = static_cast<double>(before.age_ns) /
                        static_cast<double>(max<uint64_t>(before.age_ns + after.age_ns, 1));
  const auto interpolate = [&](int Rect::* field) {
    return static_cast<int>(
        std::lround(std::lerp(before.last_detected.*field, after.last_detected.*field, weight)));
  };
  return {
      before.label,
      {interpolate(&Rect::x), interpolate(&Rect::y), interpolate(&Rect::width), interpolate(&Rect::height)},
      enclose_gap(before.extent, after.extent, min(before.age_ns, after.age_ns))};
}

}  // namespace

void LookAheadTracker::push_frame(std::vector<Detection> detections, uint64_t delta_ns) {
  pending_frames_.push_back({std::move(detections), delta_ns});
}

void LookAheadTracker::advance(uint64_t hold_time_ns, uint64_t look_ahead_ns) {
  current_detections_ = std::move(pending_frames_.front().detections);
  // A track outlives its hold time, since the look-ahead may still find the end of its gap.
  past_.update(current_detections_, pending_frames_.front().delta_ns, hold_time_ns + look_ahead_ns);
  pending_frames_.pop_front();
  hold_time_ns_ = hold_time_ns;
}

std::vector<TrackedRegion> LookAheadTracker::track_backward() const {
  if (pending_frames_.empty()) return {};
  constexpr uint64_t kUnlimitedHoldTime = std::numeric_limits<uint64_t>::max();
  // A track starts at the newest frame without a velocity, so a stricter fraction would split every fast one.
  constexpr double kMinReplacedFraction = 0.3;
  RegionTracker tracker(kMinReplacedFraction);
  uint64_t delta_ns = 0;
  for (const FrameDetections& frame : pending_frames_ | std::views::reverse) {
    tracker.update(frame.detections, delta_ns, kUnlimitedHoldTime);
    delta_ns = frame.delta_ns;
  }
  tracker.update(current_detections_, delta_ns, kUnlimitedHoldTime);
  std::vector<TrackedRegion> regions = tracker.get_regions();
  std::erase_if(regions, [](const TrackedRegion& region) { return region.missed_frame_count == 0; });
  return regions;
}

std::vector<LookAheadTracker::Region> LookAheadTracker::get_regions() const {
  const std::vector<TrackedRegion> upcoming = track_backward();
  std::vector<bool> is_continuation(upcoming.size());
  std::vector<Region> regions;
  for (const TrackedRegion& track : past_.get_regions()) {
    const std::optional<size_t> index =
        track.missed_frame_count > 0 ? find_continuation(track, upcoming) : std::nullopt;
    if (index) {
      is_continuation[*index] = true;
      regions.push_back(interpolate_gap(track, upcoming[*index]));
    } else if (track.is_held(hold_time_ns_)) {
      regions.push_back({track.label, track.last_detected, track.predicted});
    }
  }
  for (size_t index = 0; index < upcoming.size(); ++index) {
    const TrackedRegion& track = upcoming[index];
    if (!is_continuation[index]) regions.push_back({track.label, track.last_detected, track.predicted});
  }
  return regions;
}

}  // namespace cudafilters
