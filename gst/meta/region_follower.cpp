#include "meta/region_follower.h"

#include <limits>

#include "meta/region_tracker.h"

namespace cudafilters {

void RegionFollower::Extent::move_toward(int start, int size) {
  // A change of this fraction of the size is applied at once. A smaller one gets a proportional weight.
  constexpr double kMotionFraction = 0.1;
  constexpr double kMinWeight = 0.15;
  // Each new size scales the patch and restarts the solver, so the size has this hysteresis, as a fraction.
  constexpr double kSizeHysteresis = 0.02;
  const auto filter = [&](double current, double target) {
    return std::lerp(current, target,
                     clamp(std::abs(target - current) / (kMotionFraction * size), kMinWeight, 1.0));
  };
  center = filter(center, start + size / 2.0);
  length = filter(length, size);
  if (std::abs(length - rounded_length) > kSizeHysteresis * size)
    rounded_length = static_cast<int>(std::lround(length));
}

int RegionFollower::Extent::get_start() const {
  return static_cast<int>(std::lround(center - rounded_length / 2.0));
}

std::optional<Rect> RegionFollower::follow_region(std::span<const Rect> regions) {
  std::optional<Rect> nearest;
  std::optional<Rect> largest;
  double min_distance = std::numeric_limits<double>::max();
  const auto get_area = [](const Rect& area) { return int64_t{area.width} * area.height; };
  for (const Rect& region : regions) {
    if (region.empty()) continue;
    if (!largest || get_area(region) > get_area(*largest)) largest = region;
    const auto distance = previous_region_ ? get_match_distance(region, *previous_region_) : std::nullopt;
    if (!distance || *distance >= min_distance) continue;
    min_distance = *distance;
    nearest = region;
  }
  previous_region_ = nearest ? nearest : largest;
  if (nearest) {
    horizontal_.move_toward(nearest->x, nearest->width);
    vertical_.move_toward(nearest->y, nearest->height);
  } else if (largest) {
    horizontal_ = Extent::make(largest->x, largest->width);
    vertical_ = Extent::make(largest->y, largest->height);
  } else {
    return std::nullopt;
  }
  return Rect{horizontal_.get_start(), vertical_.get_start(), horizontal_.rounded_length,
              vertical_.rounded_length};
}

}  // namespace cudafilters
