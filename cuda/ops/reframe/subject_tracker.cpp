#include "ops/reframe/subject_tracker.h"

#include <algorithm>
#include <tuple>

namespace cudafilters {
namespace {

constexpr double kMaxMissedSeconds = 2, kMaxPredictionSeconds = 0.3, kVelocitySeconds = 0.15;
// A match is within this many sizes of the prediction, plus kMatchSizesPerSecond since the last sighting.
constexpr double kMinMatchSizes = 1, kMatchSizesPerSecond = 5, kMaxMatchSizes = 2;
constexpr double kMaxSizeRatio = 2.5;

double get_size(const Rect& area) { return std::sqrt(static_cast<double>(area.width) * area.height); }

}  // namespace

// Greedy assignment, in order of increasing cost.
void SubjectTracker::assign_tracks(std::span<Sighting> sightings, double delta_seconds) {
  for (Track& track : tracks_) track.missed_seconds += delta_seconds;
  std::vector<std::tuple<double, size_t, size_t>> candidates;
  for (size_t track_index = 0; track_index < tracks_.size(); ++track_index) {
    const auto& [last, missed_seconds] = tracks_[track_index];
    const double seconds = min(missed_seconds, kMaxPredictionSeconds);
    for (size_t index = 0; index < sightings.size(); ++index) {
      const Rect& area = sightings[index].area;
      const double size = max(get_size(area), get_size(last.area));
      // The saliency map's peak alternates between the head, the hands and the feet of one person.
      const double vertical_weight = last.kind == Sighting::Kind::kSalient ? 0.25 : 1;
      const double dx = get_center_x(area) - get_center_x(last.area) - last.velocity_x * seconds;
      const double dy = get_center_y(area) - get_center_y(last.area) - last.velocity_y * seconds;
      const double distance = std::hypot(dx, vertical_weight * dy) / size;
      if (sightings[index].kind == last.kind &&
          size <= kMaxSizeRatio * min(get_size(area), get_size(last.area)) &&
          distance <= min(kMinMatchSizes + kMatchSizesPerSecond * missed_seconds, kMaxMatchSizes))
        candidates.emplace_back(distance + missed_seconds, track_index, index);
    }
  }
  std::ranges::sort(candidates);
  std::vector<bool> is_matched(tracks_.size());
  for (const auto& [cost, track_index, index] : candidates) {
    Sighting& sighting = sightings[index];
    if (is_matched[track_index] || sighting.track_id != 0) continue;
    is_matched[track_index] = true;
    const auto& [last, missed_seconds] = tracks_[track_index];
    const double weight = 1 - std::exp(-missed_seconds / kVelocitySeconds);
    sighting.track_id = last.track_id;
    sighting.velocity_x = std::lerp(
        last.velocity_x, (get_center_x(sighting.area) - get_center_x(last.area)) / missed_seconds, weight);
    sighting.velocity_y = std::lerp(
        last.velocity_y, (get_center_y(sighting.area) - get_center_y(last.area)) / missed_seconds, weight);
    sighting.track_seconds = last.track_seconds + delta_seconds;
    tracks_[track_index] = {sighting, 0};
  }
  std::erase_if(tracks_, [](const Track& track) { return track.missed_seconds > kMaxMissedSeconds; });
  for (Sighting& sighting : sightings) {
    if (sighting.track_id != 0) continue;
    sighting.track_id = ++last_track_id_;
    tracks_.push_back({sighting, 0});
  }
}

}  // namespace cudafilters
