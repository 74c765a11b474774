#include "reference/gray_filters.h"

#include <algorithm>

namespace cudafilters::reference {
namespace {

double get_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The median of data that is grouped into 16 bins per octave, from 2^-8 on.
double get_grouped_median(std::vector<double> values) {
  if (values.empty()) return 0;
  for (double& value : values) value = max(value, 0x1p-8);
  const double median = get_median(values);
  const double width = std::exp2(std::floor(std::log2(median))) / 16;
  const double edge = std::floor(median / width) * width;
  const auto count_below = [&](double limit) {
    return static_cast<double>(std::ranges::count_if(values, [&](double value) { return value < limit; }));
  };
  const auto rank = static_cast<double>(values.size() / 2 + 1);  // NOLINT(bugprone-integer-division)
  return edge + width * (rank - count_below(edge)) / (count_below(edge + width) - count_below(edge));
}

double get_median_diagonal_difference(const Channel& codes, int distance) {
  const int width = codes.width - distance;
  const int height = codes.height - distance;
  std::vector<double> magnitudes;
  const int square_count = max(width, 0) * max(height, 0);
  const int spacing = max(square_count / 512, 8);
  for (int i = 0; i < 4096; ++i) {
    const int index = i / 8 * spacing + i / 8 * 157 % 256 * (spacing - 8) / 256 + i % 8;
    if (index >= square_count) break;
    const int x = index % width;
    const int y = index / width;
    const std::array corners{codes.at(x, y), codes.at(x + distance, y), codes.at(x, y + distance),
                             codes.at(x + distance, y + distance)};
    if (std::ranges::min(corners) == std::ranges::max(corners)) continue;
    const double dither = (i % 16 + 0.5) / 16 - 0.5;
    magnitudes.push_back(std::abs(corners[0] - corners[1] - corners[2] + corners[3] + dither));
  }
  return get_grouped_median(magnitudes);
}

// Returns the winsorised mean of the differences between columns x + 1 and x.
double measure_step(const Channel& codes, int x) {
  const int row_count = min(codes.height, 256);
  std::vector<double> differences;
  for (int i = 0; i < row_count; ++i) {
    const int y = i * codes.height / row_count;
    differences.push_back(codes.at(x + 1, y) - codes.at(x, y));
  }
  const double median = get_median(differences);
  std::vector<double> deviations = differences;
  for (double& deviation : deviations) deviation = std::abs(deviation - median);
  const double limit = 3 * get_median(deviations);
  double sum = 0;
  for (const double difference : differences) sum += clamp(difference, median - limit, median + limit);
  return sum / row_count;
}

}  // namespace

double estimate_noise_deviation(const Channel& codes) {
  return get_median_diagonal_difference(codes, 1) / (2 * 0.67449);
}

Channel remove_stripes(const Channel& codes) {
  std::vector<double> profile{0};
  std::vector<double> step_magnitudes;
  for (int x = 0; x + 1 < codes.width; ++x) {
    const double step = measure_step(codes, x);
    profile.push_back(profile.back() + step);
    step_magnitudes.push_back(std::abs(step));
  }
  const double max_step = 6 * get_grouped_median(step_magnitudes);
  std::vector<double> offsets;
  for (int x = 0; x < codes.width; ++x) {
    int first = x;
    int last = x;
    while (first > 0 && step_magnitudes[first - 1] <= max_step) --first;
    while (last + 1 < codes.width && step_magnitudes[last] <= max_step) ++last;
    const int radius = clamp(min(x - first, last - x), 2, 12);
    double sum = 0;
    double total_weight = 0;
    for (int column = max(first, x - radius); column <= min(last, x + radius); ++column) {
      const int weight = radius + 1 - std::abs(column - x);
      sum += weight * profile[column];
      total_weight += weight;
    }
    offsets.push_back(profile[x] - sum / total_weight);
  }
  return Channel::generate(codes.width, codes.height,
                           [&](int x, int y) { return codes.at(x, y) - offsets[x]; });
}

Channel enhance_detail(const Channel& codes, double amount) {
  constexpr Point kTaps[] = {{3, 0}, {-3, 0}, {0, 3}, {0, -3}, {2, 2}, {-2, 2}, {2, -2}, {-2, -2},
                             {6, 0}, {-6, 0}, {0, 6}, {0, -6}, {4, 4}, {-4, 4}, {4, -4}, {-4, -4}};
  const double threshold = 8 * max(get_median_diagonal_difference(codes, 6), 1.0);
  const Channel averages = Channel::generate(codes.width + 12, codes.height + 12, [&](int x, int y) {
    double sum = 0;
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx)
        sum += (2 - dx * dx) * (2 - dy * dy) * codes.at_clamped(x - 6 + dx, y - 6 + dy);
    }
    return sum / 16;
  });
  return Channel::generate(codes.width, codes.height, [&](int x, int y) {
    double sum = 0;
    for (const Point tap : kTaps) {
      const double difference = averages.at(x + 6, y + 6) - averages.at(x + 6 + tap.x, y + 6 + tap.y);
      sum += difference / (1 + std::pow(difference / threshold, 2));
    }
    return codes.at(x, y) + 4 * amount * sum / std::size(kTaps);
  });
}

}  // namespace cudafilters::reference
