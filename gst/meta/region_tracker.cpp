#include "meta/region_tracker.h"

#include <algorithm>
#include <tuple>

#include "core/rect_math.h"
#include "temporal/frame_time.h"

namespace cudafilters {
namespace {

constexpr int kMinHeldFrameCount = 2;
// In units of the region's own width and height.
constexpr double kMaxMatchDistance = 1.5;
constexpr double kGrowthPerSecond = 1, kGrowthPerSecondWithoutVelocity = 5, kMaxGrowth = 2;
constexpr double kNewVelocityWeight = 0.5;
constexpr double kPeakSizeDecayPerSecond = 0.1, kMaxPeakSizeRatio = 1.5;

double to_seconds(uint64_t time_ns) { return static_cast<double>(time_ns) / kSecond; }

double get_covered_fraction(const Rect& area, const Rect& covering_area) {
  const Rect covered = area.intersect(covering_area);
  return static_cast<double>(covered.width) * covered.height / area.width / area.height;
}

// Rounds outward.
Rect make_enclosing_rect(double left, double top, double right, double bottom) {
  const auto to_int = [](double value) {
    return static_cast<int>(clamp<double>(value, -kMaxCoordinate, kMaxCoordinate));
  };
  const Point first{to_int(std::floor(left)), to_int(std::floor(top))};
  return {first.x, first.y, to_int(std::ceil(right)) - first.x, to_int(std::ceil(bottom)) - first.y};
}

// The margin is `growth` times the size of `a`.
Rect enclose_with_margin(const Rect& a, const Rect& b, double growth) {
  const double margin_x = min(growth, kMaxGrowth) * a.width;
  const double margin_y = min(growth, kMaxGrowth) * a.height;
  return make_enclosing_rect(min(a.x, b.x) - margin_x, min(a.y, b.y) - margin_y,
                             max(a.right(), b.right()) + margin_x, max(a.bottom(), b.bottom()) + margin_y);
}

bool is_within_hold_time(uint64_t age_ns, int missed_frame_count, uint64_t hold_time_ns) {
  return age_ns <= hold_time_ns || missed_frame_count <= (hold_time_ns > 0 ? kMinHeldFrameCount : 0);
}

}  // namespace

std::optional<double> get_match_distance(const Rect& area, const Rect& reference) {
  const double offset = max(std::abs(get_center_x(area) - get_center_x(reference)) / reference.width,
                            std::abs(get_center_y(area) - get_center_y(reference)) / reference.height);
  return offset <= kMaxMatchDistance ? std::optional(offset) : std::nullopt;
}

Rect enclose_gap(const Rect& a, const Rect& b, uint64_t age_ns) {
  return enclose_with_margin(a, b, to_seconds(age_ns) * kGrowthPerSecond);
}

bool RegionTracker::Region::is_held(uint64_t hold_time_ns) const {
  return is_within_hold_time(age_ns, missed_frame_count, hold_time_ns);
}

Rect rescale_rect(const Rect& area, const Rect& old_frame, const Rect& new_frame) {
  if (area.empty()) return area;
  const auto scale_x = [&](double x) { return x * new_frame.width / old_frame.width; };
  const auto scale_y = [&](double y) { return y * new_frame.height / old_frame.height; };
  return make_enclosing_rect(scale_x(area.x), scale_y(area.y), scale_x(area.right()), scale_y(area.bottom()));
}

Rect RegionTracker::Track::predict_area() const {
  const Rect& area = detection.area;
  const double dx = velocity ? velocity->x * to_seconds(age_ns) : 0;
  const double dy = velocity ? velocity->y * to_seconds(age_ns) : 0;
  const auto to_int = [](double value) {
    return static_cast<int>(std::lround(clamp<double>(value, -kMaxCoordinate, kMaxCoordinate)));
  };
  return {area.x + to_int(dx), area.y + to_int(dy), area.width, area.height};
}

Rect RegionTracker::Track::enlarge_to_peak_size(const Rect& area) const {
  const Point margin{static_cast<int>(std::lround((peak_width - area.width) / 2)),
                     static_cast<int>(std::lround((peak_height - area.height) / 2))};
  return {area.x - margin.x, area.y - margin.y, area.width + 2 * margin.x, area.height + 2 * margin.y};
}

RegionTracker::Velocity RegionTracker::Track::estimate_velocity(const Rect& next_area) const {
  const double seconds = to_seconds(max<uint64_t>(age_ns, 1));
  const Velocity measured{(get_center_x(next_area) - get_center_x(detection.area)) / seconds,
                          (get_center_y(next_area) - get_center_y(detection.area)) / seconds};
  if (!velocity) return measured;
  return {std::lerp(velocity->x, measured.x, kNewVelocityWeight),
          std::lerp(velocity->y, measured.y, kNewVelocityWeight)};
}

// Greedy assignment, in order of increasing distance.
std::vector<std::optional<size_t>> RegionTracker::match_detections(
    std::span<const Detection> detections) const {
  std::vector<std::tuple<double, uint64_t, size_t, size_t>> candidates;
  for (size_t track_index = 0; track_index < tracks_.size(); ++track_index) {
    const Track& track = tracks_[track_index];
    const Rect predicted = track.predict_area();
    for (size_t index = 0; index < detections.size(); ++index) {
      const Rect& area = detections[index].area;
      if (detections[index].label != track.detection.label || area.empty()) continue;
      const std::optional<double> offset = get_match_distance(area, predicted);
      if (!offset) continue;
      const double size_change = std::abs(std::log(static_cast<double>(area.width) / predicted.width));
      candidates.emplace_back(*offset + size_change, track.age_ns, track_index, index);
    }
  }
  std::ranges::sort(candidates);
  std::vector<std::optional<size_t>> track_indices(detections.size());
  std::vector<bool> is_matched(tracks_.size());
  for (const auto& [distance, age_ns, track_index, index] : candidates) {
    if (is_matched[track_index] || track_indices[index]) continue;
    is_matched[track_index] = true;
    track_indices[index] = track_index;
  }
  return track_indices;
}

void RegionTracker::update(std::span<const Detection> detections, uint64_t delta_ns, uint64_t hold_time_ns) {
  for (Track& track : tracks_) {
    track.age_ns += delta_ns;
    ++track.missed_frame_count;
  }
  const std::vector<std::optional<size_t>> track_indices = match_detections(detections);
  for (size_t index = 0; index < detections.size(); ++index) {
    const Rect& area = detections[index].area;
    if (area.empty()) continue;
    Track updated{.detection = detections[index], .velocity = std::nullopt};
    if (track_indices[index]) {
      Track& track = tracks_[*track_indices[index]];
      updated.velocity = track.estimate_velocity(area);
      if (max(get_covered_fraction(track.predict_area(), area),
              get_covered_fraction(track.detection.area, area)) >= min_replaced_fraction_) {
        const double decay =
            hold_time_ns > 0 ? std::exp(-kPeakSizeDecayPerSecond * to_seconds(track.age_ns)) : 0;
        updated.peak_width =
            clamp<double>(decay * track.peak_width, area.width, kMaxPeakSizeRatio * area.width);
        updated.peak_height =
            clamp<double>(decay * track.peak_height, area.height, kMaxPeakSizeRatio * area.height);
        track = updated;
        continue;
      }
      track.velocity = track.velocity.value_or(*updated.velocity);
    }
    tracks_.push_back(updated);
  }
  std::erase_if(tracks_, [&](const Track& track) {
    return !is_within_hold_time(track.age_ns, track.missed_frame_count, hold_time_ns);
  });
}

void RegionTracker::rescale(const Rect& old_frame, const Rect& new_frame) {
  for (Track& track : tracks_) {
    track.detection.area = rescale_rect(track.detection.area, old_frame, new_frame);
    track.peak_width =
        max<double>(track.peak_width * new_frame.width / old_frame.width, track.detection.area.width);
    track.peak_height =
        max<double>(track.peak_height * new_frame.height / old_frame.height, track.detection.area.height);
    if (!track.velocity) continue;
    track.velocity->x *= static_cast<double>(new_frame.width) / old_frame.width;
    track.velocity->y *= static_cast<double>(new_frame.height) / old_frame.height;
  }
  std::erase_if(tracks_, [](const Track& track) { return track.detection.area.empty(); });
}

std::vector<RegionTracker::Region> RegionTracker::get_regions() const {
  std::vector<Region> regions;
  for (const Track& track : tracks_) {
    const Rect& last = track.detection.area;
    const Rect next = track.predict_area();
    const double growth =
        to_seconds(track.age_ns) * (track.velocity ? kGrowthPerSecond : kGrowthPerSecondWithoutVelocity);
    regions.push_back(
        {track.detection.label, last, track.enlarge_to_peak_size(last),
         enclose_with_margin(track.enlarge_to_peak_size(last), track.enlarge_to_peak_size(next), growth),
         next, track.age_ns, track.missed_frame_count});
  }
  return regions;
}

}  // namespace cudafilters
