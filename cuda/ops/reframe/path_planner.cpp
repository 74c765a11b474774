// The path minimises acceleration, speed and the distance from the subject, with penalties for leaving the
// targets' slack. Grundmann, Kwatra and Essa, 2011, get rests from L1 norms. Here the rests are explicit,
// which leaves a least-squares problem with a banded matrix, and costs nothing while the window is still.
#include "ops/reframe/path_planner.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace cudafilters {
namespace {

using Target = PathPlanner::Target;

// Relative to a weight of 1 for the squared distance from the subject. They give a move of about 1.5 s.
constexpr double kAccelerationWeight = 0.012, kVelocityWeight = 0.05;
constexpr double kPreferredSlackWeight = 20, kRequiredSlackWeight = 3000, kLimitWeight = 3000;
constexpr double kMaxStopSpeed = 0.04, kTolerance = 0.005;
constexpr int kMaxIterationCount = 12;

// The normal equations of a weighted sum of squares whose terms each involve three consecutive unknowns.
class BandedLeastSquares {
 public:
  explicit BandedLeastSquares(size_t unknown_count) : rows_(unknown_count) {}

  // Adds weight × (x[index] - value)².
  void add_attraction(size_t index, double weight, double value) {
    rows_[index].lower[0] += weight;
    rows_[index].rhs += weight * value;
  }

  // Adds weight × (taps[0] × x[index] + taps[1] × x[index - 1] + taps[2] × x[index - 2])². x[-1] is 0, and
  // x[-2] is `earliest_value`.
  void add_difference(size_t index, double weight, const double (&taps)[3], double earliest_value) {
    for (size_t a = 0; a <= std::min<size_t>(index, 2); ++a) {
      for (size_t b = a; b <= std::min<size_t>(index, 2); ++b)
        rows_[index - a].lower[b - a] += weight * taps[a] * taps[b];
    }
    if (index == 0) rows_[0].rhs -= weight * taps[0] * taps[2] * earliest_value;
  }

  // Eliminates from the last unknown to the first.
  std::vector<double> solve() && {
    for (size_t i = rows_.size(); i-- > 0;) {
      const Row& row = rows_[i];
      for (size_t a = 1; a <= std::min<size_t>(i, 2); ++a) {
        const double factor = row.lower[a] / row.lower[0];
        for (size_t b = a; b <= 2; ++b) rows_[i - a].lower[b - a] -= factor * row.lower[b];
        rows_[i - a].rhs -= factor * row.rhs;
      }
    }
    std::vector<double> solution(rows_.size());
    for (size_t i = 0; i < rows_.size(); ++i) {
      double sum = rows_[i].rhs;
      for (size_t a = 1; a <= std::min<size_t>(i, 2); ++a) sum -= rows_[i].lower[a] * solution[i - a];
      solution[i] = sum / rows_[i].lower[0];
    }
    return solution;
  }

 private:
  struct Row {
    double lower[3] = {};  // The coefficients of x[i], x[i - 1] and x[i - 2]
    double rhs = 0;
  };

  std::vector<Row> rows_;
};

// Returns the position within `slack` of `target`, and within `limits`, that is nearest to `position`.
double constrain(double position, const Target& target, double slack, const PathPlanner::Limits& limits) {
  return std::clamp(std::clamp(position, target.center - slack, target.center + slack), limits.min_position,
                    limits.max_position);
}

// Returns the displacement from `position` in the first frame of the best path. Each iteration adds the
// penalties that the previous path incurred.
double plan_first_step(std::span<const Target> targets, const PathPlanner::Limits& limits, double position,
                       double velocity, double step_seconds) {
  const double frequency_squared = 1 / (step_seconds * step_seconds);
  BandedLeastSquares smoothness(targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    smoothness.add_difference(i, kAccelerationWeight * frequency_squared * frequency_squared, {1, -2, 1},
                              -velocity * step_seconds);
    smoothness.add_difference(i, kVelocityWeight * frequency_squared, {1, -1, 0}, 0);
    smoothness.add_attraction(i, 1, constrain(position, targets[i], 0, limits) - position);
  }
  std::vector<double> path = BandedLeastSquares(smoothness).solve();
  for (int iteration = 0; iteration < kMaxIterationCount; ++iteration) {
    BandedLeastSquares system = smoothness;
    for (size_t i = 0; i < targets.size(); ++i) {
      const double planned = position + path[i];
      const auto add_penalty = [&](double weight, double allowed) {
        if (allowed != planned) system.add_attraction(i, weight, allowed - position);
      };
      add_penalty(kPreferredSlackWeight, constrain(planned, targets[i], targets[i].preferred_slack, limits));
      add_penalty(kRequiredSlackWeight, constrain(planned, targets[i], targets[i].required_slack, limits));
      add_penalty(kLimitWeight, std::clamp(planned, limits.min_position, limits.max_position));
    }
    const std::vector<double> solution = std::move(system).solve();
    // Damping keeps the set of penalties from oscillating.
    const double weight = iteration < kMaxIterationCount / 2 ? 1 : 0.5;
    for (size_t i = 0; i < path.size(); ++i) path[i] = std::lerp(path[i], solution[i], weight);
  }
  return path[0];
}

}  // namespace

void PathPlanner::cut(std::span<const Target> targets, const Limits& limits) {
  double low = limits.min_position;
  double high = limits.max_position;
  double center_sum = 0;
  int count = 0;
  for (const Target& target : targets) {
    const double new_low = constrain(low, target, target.preferred_slack, limits);
    const double new_high = constrain(high, target, target.preferred_slack, limits);
    if (new_low > high || new_high < low) break;
    low = new_low;
    high = new_high;
    center_sum += target.center;
    ++count;
  }
  position_ = std::clamp(center_sum / count, low, high);
  velocity_ = 0;
}

void PathPlanner::advance(std::span<const Target> targets, const Limits& limits, double delta_seconds) {
  position_ = std::clamp(position_, limits.min_position, limits.max_position);
  const bool can_rest = std::ranges::all_of(targets, [&](const Target& target) {
    return std::abs(constrain(position_, target, target.preferred_slack, limits) - position_) <= kTolerance &&
           constrain(position_, target, target.required_slack + kTolerance, limits) == position_;
  });
  if (can_rest && velocity_ == 0) return;

  const double step = plan_first_step(targets, limits, position_, velocity_, delta_seconds);
  const double velocity = std::clamp(step / delta_seconds, -limits.max_speed, limits.max_speed);
  // A reversal passes through a rest, unless that would cut the subject.
  const bool is_reversing = velocity * velocity_ < 0 &&
                            constrain(position_, targets[0], targets[0].required_slack, limits) == position_;
  const bool is_slowing = std::abs(velocity) < std::min(std::abs(velocity_), kMaxStopSpeed);
  if (is_reversing || (can_rest && is_slowing)) {
    velocity_ = 0;
    return;
  }
  double position = position_ + velocity * delta_seconds;
  // The path would approach a limit without reaching it.
  const double snap_distance = std::min(kTolerance, (limits.max_speed - std::abs(velocity)) * delta_seconds);
  if (velocity < 0 && position < limits.min_position + snap_distance) position = limits.min_position;
  if (velocity > 0 && position > limits.max_position - snap_distance) position = limits.max_position;
  velocity_ = (position - position_) / delta_seconds;
  position_ = position;
}

void PathPlanner::rescale(double factor) {
  position_ *= factor;
  velocity_ *= factor;
}

}  // namespace cudafilters
