#include "ops/reframe/subject_selector.h"

#include <algorithm>
#include <ranges>

namespace cudafilters {
namespace {

using Kind = Sighting::Kind;

// A shorter track may be a false detection, or a passing peak of the saliency map.
constexpr double kMinDetectedSeconds = 0.15, kMinSalientSeconds = 0.4;
// A subject that is missed for longer yields to another detection, or to a salient object.
constexpr double kHoldSeconds = 0.5, kShortHoldSeconds = 0.1, kHoldAgainstSalientSeconds = 2;
constexpr double kMaxWaitSeconds = 0.5;  // For a candidate's first sighting
constexpr double kScoreSeconds = 0.5;    // Time constant of a score's moving average
constexpr double kChallengeRatio = 1.5, kChallengeSeconds = 0.5;
// A neighbour joins a group that then spans the first fraction of the window, and leaves beyond the second.
constexpr double kJoinFraction = 0.7, kLeaveFraction = 0.85;
constexpr double kMinNeighborScoreRatio = 0.4;

// A large subject near the centre scores most.
double compute_score(const Rect& area, const Rect& picture_area) {
  const double offset = std::hypot((get_center_x(area) - get_center_x(picture_area)) / picture_area.width,
                                   (get_center_y(area) - get_center_y(picture_area)) / picture_area.height);
  return std::sqrt(static_cast<double>(area.width) * area.height) * (1 - min(offset, 1.0) / 2);
}

// Returns whether the subject moves sideways by more than its width per second.
bool is_crossing(const Sighting& sighting) { return std::abs(sighting.velocity_x) > sighting.area.width; }

bool contains_center(const Window& window, const Rect& area) {
  return std::abs(get_center_x(area) - window.x - window.width / 2) < window.width / 2 &&
         std::abs(get_center_y(area) - window.y - window.height / 2) < window.height / 2;
}

}  // namespace

const Sighting* Horizon::find_sighting(size_t index, uint64_t track_id) const {
  const auto found = std::ranges::find(frames[index], track_id, &Sighting::track_id);
  return found != frames[index].end() ? &*found : nullptr;
}

void SubjectSelector::update_candidates(const Horizon& horizon, const Rect& picture_area) {
  for (Candidate& candidate : candidates_ | std::views::values) {
    candidate.missed_seconds += horizon.step_seconds;
    candidate.wait_seconds = INFINITY;
    candidate.visible_fraction = 0;
  }
  std::map<uint64_t, double> score_sums;
  const auto frame_count = static_cast<double>(horizon.frames.size());
  for (size_t index = 0; index < horizon.frames.size(); ++index) {
    for (const Sighting& sighting : horizon.frames[index]) {
      const double seconds = static_cast<double>(index) * horizon.step_seconds;
      Candidate& candidate =
          candidates_
              .try_emplace(sighting.track_id,
                           Candidate{.last = sighting, .score = -1, .wait_seconds = seconds})
              .first->second;
      if (index == 0) {
        candidate.last = sighting;
        candidate.missed_seconds = 0;
      }
      candidate.wait_seconds = min(candidate.wait_seconds, seconds);
      candidate.track_seconds = sighting.track_seconds;
      candidate.visible_fraction += 1 / frame_count;
      score_sums[sighting.track_id] += compute_score(sighting.area, picture_area);
    }
  }
  const double weight = 1 - std::exp(-horizon.step_seconds / kScoreSeconds);
  for (auto& [id, candidate] : candidates_) {
    const double score = score_sums[id] / frame_count;
    candidate.score = candidate.score < 0 ? score : std::lerp(candidate.score, score, weight);
  }
  std::erase_if(candidates_, [&](const auto& entry) {
    return entry.first != subject_id_ && entry.second.missed_seconds > kHoldSeconds &&
           std::isinf(entry.second.wait_seconds);
  });
}

const SubjectSelector::Candidate* SubjectSelector::find_challenger(const Window& window) const {
  const auto get_rank = [&](const Candidate& candidate) {
    // One that needs no cut is preferred.
    const double gain =
        !is_first_frame_ && contains_center(window, candidate.last.area) ? kChallengeRatio : 1;
    return std::pair{candidate.last.kind, gain * candidate.score};
  };
  const Candidate* best = nullptr;
  for (const auto& [id, candidate] : candidates_) {
    const bool is_salient = candidate.last.kind == Kind::kSalient;
    const double min_seconds =
        is_salient && !is_crossing(candidate.last) ? kMinSalientSeconds : kMinDetectedSeconds;
    const bool is_confirmed = is_first_frame_ || candidate.track_seconds >= min_seconds;
    if (id == subject_id_ || !is_confirmed || candidate.wait_seconds > kMaxWaitSeconds) continue;
    if (is_salient && !is_first_frame_ && (candidate.wait_seconds > 0 || candidate.visible_fraction < 0.5))
      continue;
    if (best == nullptr || get_rank(candidate) > get_rank(*best)) best = &candidate;
  }
  return best;
}

bool SubjectSelector::should_replace_subject(const Candidate& challenger, const Horizon& horizon,
                                             const Rect& picture_area) {
  if (subject_id_ == 0) return true;
  const Candidate& subject = candidates_.at(subject_id_);
  const bool is_lower_kind = challenger.last.kind < subject.last.kind;
  const bool is_stronger = !is_lower_kind && challenger.score > kChallengeRatio * subject.score;
  challenge_seconds_ = is_stronger ? challenge_seconds_ + horizon.step_seconds : 0;
  // A subject that the horizon lacks is known to be missed for that long too.
  const double missed_seconds =
      subject.missed_seconds + static_cast<double>(horizon.frames.size() - 1) * horizon.step_seconds;
  const Rect& area = subject.last.area;
  const bool has_left = area.x <= picture_area.x || area.right() >= picture_area.right();
  const bool is_urgent = has_left || (subject.last.kind == Kind::kSalient && is_crossing(challenger.last));
  const bool is_lost = std::isinf(subject.wait_seconds) &&
                       (is_lower_kind ? subject.missed_seconds > kHoldAgainstSalientSeconds
                                      : missed_seconds > (is_urgent ? kShortHoldSeconds : kHoldSeconds));
  if (is_lost || challenger.last.kind > subject.last.kind) return true;
  return challenge_seconds_ > kChallengeSeconds && challenger.wait_seconds == 0;
}

bool SubjectSelector::update(const Horizon& horizon, const Rect& picture_area, const Window& window,
                             bool may_cut) {
  update_candidates(horizon, picture_area);
  bool is_cut = is_first_frame_;
  const Candidate* challenger = find_challenger(window);
  if (challenger == nullptr) challenge_seconds_ = 0;
  if (challenger != nullptr && should_replace_subject(*challenger, horizon, picture_area)) {
    const bool needs_cut = is_first_frame_ || !contains_center(window, challenger->last.area);
    const bool is_first_of_its_kind =
        is_first_shot_ && (subject_id_ == 0 || challenger->last.kind > candidates_.at(subject_id_).last.kind);
    if (!needs_cut || may_cut || is_first_of_its_kind) {
      std::ranges::replace(neighbor_ids_, challenger->last.track_id, subject_id_);
      if (needs_cut) neighbor_ids_.clear();
      subject_id_ = challenger->last.track_id;
      challenge_seconds_ = 0;
      is_cut = needs_cut;
    }
  }
  if (subject_id_ != 0) update_neighbors(horizon, window);
  is_first_shot_ = is_first_frame_ || (is_first_shot_ && !is_cut);
  is_first_frame_ = false;
  return is_cut;
}

void SubjectSelector::update_neighbors(const Horizon& horizon, const Window& window) {
  const Candidate& subject = candidates_.at(subject_id_);
  std::vector<uint64_t> member_ids{subject_id_};
  const auto fits = [&](double fraction) {
    for (size_t index = 0; index < horizon.frames.size(); ++index) {
      std::optional<Rect> bounds;
      for (const uint64_t id : member_ids) {
        const Sighting* sighting = horizon.find_sighting(index, id);
        if (sighting == nullptr && index > 0) continue;
        const Rect& area = sighting != nullptr ? sighting->area : candidates_.at(id).last.area;
        bounds = get_bounding_box(bounds.value_or(area), area);
      }
      if (bounds && (bounds->width > fraction * window.width || bounds->height > fraction * window.height))
        return false;
    }
    return true;
  };
  // The present neighbours are tried first, so that a newcomer cannot displace them.
  for (const bool is_member : {true, false}) {
    for (const auto& [id, candidate] : candidates_) {
      if (id == subject_id_ || std::ranges::contains(neighbor_ids_, id) != is_member ||
          candidate.last.kind != subject.last.kind || candidate.last.kind == Kind::kSalient)
        continue;
      const bool is_eligible = candidate.wait_seconds == 0 &&
                               candidate.score >= kMinNeighborScoreRatio * subject.score &&
                               candidate.track_seconds >= min(kMinDetectedSeconds, subject.track_seconds);
      if (!is_member && !is_eligible) continue;
      member_ids.push_back(id);
      if (!fits(is_member ? kLeaveFraction : kJoinFraction)) member_ids.pop_back();
    }
  }
  neighbor_ids_.assign(member_ids.begin() + 1, member_ids.end());
}

std::vector<Sighting> SubjectSelector::get_group() const {
  if (subject_id_ == 0) return {};
  std::vector<Sighting> group{candidates_.at(subject_id_).last};
  for (const uint64_t id : neighbor_ids_) group.push_back(candidates_.at(id).last);
  return group;
}

}  // namespace cudafilters
