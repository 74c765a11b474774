#include <complex>
#include <numbers>

#include "reference/reference.h"

namespace cudafilters::reference {
namespace {

using Pyramid = std::vector<Channel>;
using Normalization = Saliency::Normalization;

template <class F>
Channel generate_like(const Channel& size_source, F get_value) {
  return Channel::generate(size_source.width, size_source.height, get_value);
}

void accumulate_map(Channel& sum, const Channel& addend, double gain) {
  sum = generate_like(
      addend, [&](int x, int y) { return (sum.values.empty() ? 0 : sum.at(x, y)) + gain * addend.at(x, y); });
}

Channel scale_map(const Channel& map, double gain) {
  return generate_like(map, [&](int x, int y) { return gain * map.at(x, y); });
}

// Resamples both axes. Each output is the mean of the inputs in [-margin, length + margin), weighted by
// weight(input_index, output_index, input_length, output_length).
template <class Weight>
Channel resample(const Channel& in, Point size, int margin, Weight weight) {
  const auto resample_and_transpose = [&](const Channel& lines, int count) {
    Channel out(lines.height, count);
    for (int to = 0; to < count; ++to) {
      double total = 0;
      for (int from = -margin; from < lines.width + margin; ++from)
        total += weight(from, to, lines.width, count);
      for (int from = -margin; from < lines.width + margin; ++from) {
        const double normalized_weight = weight(from, to, lines.width, count) / total;
        for (int line = 0; normalized_weight > 0 && line < lines.height; ++line)
          out.at(line, to) += normalized_weight * lines.at_clamped(from, line);
      }
    }
    return out;
  };
  return resample_and_transpose(resample_and_transpose(in, size.x), size.y);
}

double get_center_offset(int input, int output, int from, int to) {
  return input + 0.5 - (output + 0.5) * from / to;
}

Channel upsample_bilinear(const Channel& in, Point size) {
  return resample(in, size, 1,
                  [](auto... arguments) { return max(1 - std::abs(get_center_offset(arguments...)), 0.0); });
}

// `extent_x` and `extent_y` are the frame's size in samples of `in`. They are fractional for the chroma of an
// odd size.
Channel downsample_box(const Channel& in, Point size, double extent_x, double extent_y) {
  const auto get_overlap = [](int sample, int cell, double cell_size) {
    return max(min(sample + 1.0, (cell + 1) * cell_size) - max(sample + 0.0, cell * cell_size), 0.0) /
           cell_size;
  };
  return Channel::generate(size.x, size.y, [&](int column, int row) {
    const double cell_width = extent_x / size.x;
    const double cell_height = extent_y / size.y;
    double mean = 0;
    for (int y = static_cast<int>(row * cell_height); y < (row + 1) * cell_height; ++y) {
      for (int x = static_cast<int>(column * cell_width); x < (column + 1) * cell_width; ++x)
        mean += get_overlap(x, column, cell_width) * get_overlap(y, row, cell_height) * in.at_clamped(x, y);
    }
    return mean;
  });
}

Channel blur_map(const Channel& map, double sigma_fraction) {
  const double sigma = sigma_fraction * max(map.width, map.height);
  return resample(map, {map.width, map.height}, 0, [&](int input, int output, int /*from*/, int /*to*/) {
    const double distance = std::abs(input - output);
    return distance > std::floor(3 * sigma) + 1 ? 0 : std::exp(-distance * distance / (2 * sigma * sigma));
  });
}

Pyramid build_pyramid(const Channel& base) {
  Pyramid levels{base};
  while (levels.size() < 7) {
    const Point half{(levels.back().width + 1) / 2, (levels.back().height + 1) / 2};
    levels.push_back(resample(levels.back(), half, 3, [](auto... arguments) {
      return std::pow(max(1 - std::pow(get_center_offset(arguments...) / 3, 2), 0.0), 3);
    }));
  }
  return levels;
}

// Returns a pyramid with the sizes of `size_source` and the values get_value(level_index, x, y).
template <class F>
Pyramid generate_pyramid(const Pyramid& size_source, F get_value) {
  Pyramid levels;
  for (size_t i = 0; i < size_source.size(); ++i)
    levels.push_back(generate_like(size_source[i], [&](int x, int y) { return get_value(i, x, y); }));
  return levels;
}

// Returns the binomial low-pass at (x, y) of `in` multiplied by a complex sinusoid.
std::complex<double> demodulate(const Channel& in, int x, int y, std::complex<double> wave_vector) {
  constexpr double kTaps[] = {1, 4, 6, 4, 1};
  std::complex<double> row_taps[5];
  for (int i = 0; i < 5; ++i) row_taps[i] = std::polar(kTaps[i] / 16, wave_vector.real() * (x + i - 2));
  std::complex<double> sum = 0;
  for (int row = y - 2; row <= y + 2; ++row) {
    std::complex<double> row_sum = 0;
    for (int i = 0; i < 5; ++i) row_sum += row_taps[i] * in.at_clamped(x + i - 2, row);
    sum += std::polar(kTaps[row - y + 2] / 16, wave_vector.imag() * row) * row_sum;
  }
  return sum;
}

struct Features {
  Pyramid intensity, red_green, blue_yellow, high_pass;

  explicit Features(const Picture& in) {
    const double root_aspect = std::sqrt(clamp(1.0 * in.width() / in.height(), 0.25, 4.0));
    const Point size{4 * static_cast<int>(std::lround(36 * root_aspect)),
                     4 * static_cast<int>(std::lround(36 / root_aspect))};
    ComponentSamples means(
        3, Channel(size.x, size.y, get_pixel_codes(in, 0, 0)[1]));  // Grey formats keep neutral chroma
    for (int c = 0; c < min(in.format().components, 3); ++c) {
      means[c] = downsample_box(in.get_channel(c), size, std::ldexp(in.width(), -in.format().get_shift_x(c)),
                                std::ldexp(in.height(), -in.format().get_shift_y(c)));
    }
    const auto build_feature_pyramid = [&](double (*feature)(const Rgb&)) {
      return build_pyramid(generate_like(means[0], [&](int x, int y) {
        const Rgb rgb = to_rgb(in.get_layout(), {means[0].at(x, y), means[1].at(x, y), means[2].at(x, y)});
        return feature(transform_channels(rgb, [](double value) { return clamp(value, 0.0, 1.0); }));
      }));
    };
    intensity = build_feature_pyramid([](const Rgb& rgb) { return (rgb[0] + rgb[1] + rgb[2]) / 3; });
    red_green = build_feature_pyramid(
        [](const Rgb& rgb) { return (rgb[0] - rgb[1]) / max(get_max_component(rgb), 0.25); });
    blue_yellow = build_feature_pyramid(
        [](const Rgb& rgb) { return (rgb[2] - min(rgb[0], rgb[1])) / max(get_max_component(rgb), 0.25); });
    high_pass = generate_pyramid(intensity, [&](size_t i, int x, int y) {
      return intensity[i].at(x, y) - demodulate(intensity[i], x, y, 0).real();
    });
  }

  Pyramid compute_orientation(int direction) const {
    const std::complex<double> wave_vector = std::polar(2.6, direction * std::numbers::pi / 4);
    return generate_pyramid(high_pass, [&](size_t i, int x, int y) {
      return 4 * std::abs(demodulate(high_pass[i], x, y, wave_vector));
    });
  }

  // Reichardt detector: correlates each sample with its two neighbours along `step` in the other frame.
  Pyramid compute_motion(const Features& previous, Point step) const {
    return generate_pyramid(high_pass, [&](size_t i, int x, int y) {
      const auto get_gradient = [&](const Channel& level) {
        return level.at_clamped(x - step.x, y - step.y) - level.at_clamped(x + step.x, y + step.y);
      };
      return std::sqrt(max(high_pass[i].at(x, y) * get_gradient(previous.high_pass[i]) -
                               previous.high_pass[i].at(x, y) * get_gradient(high_pass[i]),
                           0.0));
    });
  }
};

bool is_local_maximum(const Channel& map, int x, int y, double tolerance) {
  for (int row = max(y - 1, 0); row <= min(y + 1, map.height - 1); ++row) {
    for (int column = max(x - 1, 0); column <= min(x + 1, map.width - 1); ++column) {
      const double difference = map.at(x, y) - map.at(column, row);
      if (std::pair(row, column) < std::pair(y, x) ? difference <= tolerance : difference < -tolerance)
        return false;
    }
  }
  return true;
}

Channel normalize_map(Channel map, Normalization method, double min_peak) {
  const double peak = map.get_max();
  if (peak <= 0) return map;
  if (method == Normalization::kIterative) {
    map = scale_map(map, 1 / max(peak, min_peak));
    for (int iteration = 0; iteration < 3; ++iteration) {
      const Channel excited = blur_map(map, 0.02);
      const Channel inhibited = blur_map(map, 0.25);
      map = generate_like(map, [&](int x, int y) {
        return max(map.at(x, y) + 0.5 * excited.at(x, y) - 5 * inhibited.at(x, y) - 0.02, 0.0);
      });
    }
    return scale_map(map, 0.5);
  }
  double other_peak_sum = -1;
  double count = 0;
  for (int y = 0; y < map.height; ++y) {
    for (int x = 0; x < map.width; ++x) {
      const double peak_weight =
          is_local_maximum(map, x, y, 1e-4 * peak) ? clamp(10 * map.at(x, y) / peak - 0.5, 0.0, 1.0) : 0;
      other_peak_sum += peak_weight * map.at(x, y) / peak;
      count += peak_weight;
    }
  }
  return scale_map(map, std::pow(1 - max(other_peak_sum, 0.0) / max(count, 1.0), 2) / max(peak, min_peak));
}

// Downsamples `fine` to the size of `size_source`, and attenuates the three cells nearest each border.
Channel pool_map(const Channel& fine, const Channel& size_source) {
  const auto get_border_weight = [](int cell, int cell_count) {
    return min((min(cell, cell_count - 1 - cell) + 0.5) / 3, 1.0);
  };
  const Channel means =
      downsample_box(fine, {size_source.width, size_source.height}, fine.width, fine.height);
  return generate_like(means, [&](int x, int y) {
    return means.at(x, y) * get_border_weight(x, means.width) * get_border_weight(y, means.height);
  });
}

enum class Rectification { kAbsolute, kOn, kOnAndOff };

// Returns the centre-surround response, averaged over six scale pairs and summed over `pyramids`.
Channel compute_center_surround(const std::vector<Pyramid>& pyramids, Rectification rectification,
                                Normalization method) {
  Channel sum;
  for (const Pyramid& levels : pyramids) {
    for (int pair = 0; pair < 6; ++pair) {
      const Channel& center = levels[pair / 2];
      const Channel surround =
          upsample_bilinear(levels[pair / 2 + 3 + pair % 2], {center.width, center.height});
      for (int sign = 1; sign >= (rectification == Rectification::kOnAndOff ? -1 : 1); sign -= 2) {
        const Channel response = generate_like(center, [&](int x, int y) {
          const double step = sign * (center.at(x, y) - surround.at(x, y));
          return rectification == Rectification::kAbsolute ? std::abs(step) : max(step, 0.0);
        });
        accumulate_map(sum, normalize_map(pool_map(response, levels[2]), method, 0.1), 1.0 / 6);
      }
    }
  }
  return sum;
}

Channel compute_corners(const std::vector<Pyramid>& orientations, Normalization method) {
  const auto get_min_response = [&](int x, int y) {
    double min_response = INFINITY;
    for (const Pyramid& levels : orientations) min_response = min(min_response, levels[0].at(x, y));
    return 2 * min_response;
  };
  const Channel map = pool_map(generate_like(orientations[0][0], get_min_response), orientations[0][2]);
  return normalize_map(
      generate_like(map, [&, mean = map.get_mean()](int x, int y) { return max(map.at(x, y) - mean, 0.0); }),
      method, 0.1);
}

}  // namespace

Channel saliency(const Picture& in, const Picture* previous, const Saliency::Settings& settings,
                 std::span<const DetectedObject> objects) {
  const Normalization method = settings.normalization;
  const Features current(in);
  const std::vector<Pyramid> orientations{current.compute_orientation(0), current.compute_orientation(1),
                                          current.compute_orientation(2), current.compute_orientation(3)};
  const double static_weight_sum = settings.intensity_weight + settings.color_weight +
                                   settings.orientation_weight + settings.corner_weight;
  const double weight_sum =
      static_weight_sum > 0 ? static_weight_sum : settings.flicker_weight + settings.motion_weight;
  Channel map;
  const auto add_channel = [&](double weight, const Channel& channel) {
    accumulate_map(map, normalize_map(channel, method, 0.2), weight / weight_sum);
  };
  add_channel(settings.intensity_weight,
              compute_center_surround({current.intensity}, Rectification::kAbsolute, method));
  add_channel(settings.color_weight, compute_center_surround({current.red_green, current.blue_yellow},
                                                             Rectification::kOnAndOff, method));
  add_channel(settings.orientation_weight, compute_center_surround(orientations, Rectification::kOn, method));
  add_channel(settings.corner_weight, compute_corners(orientations, method));
  if (previous != nullptr) {
    const Features previous_features(*previous);
    const Channel frame_difference = generate_like(current.intensity[0], [&](int x, int y) {
      return std::abs(current.intensity[0].at(x, y) - previous_features.intensity[0].at(x, y));
    });
    add_channel(settings.flicker_weight,
                compute_center_surround({build_pyramid(frame_difference)}, Rectification::kAbsolute, method));
    add_channel(settings.motion_weight,
                compute_center_surround({current.compute_motion(previous_features, {1, 0}),
                                         current.compute_motion(previous_features, {-1, 0}),
                                         current.compute_motion(previous_features, {0, 1}),
                                         current.compute_motion(previous_features, {0, -1})},
                                        Rectification::kAbsolute, method));
  }
  if (settings.map_blur > 0) map = blur_map(map, settings.map_blur);
  map = generate_like(map, [&](int x, int y) {
    const double radius = std::hypot((x + 0.5) / map.width - 0.5, (y + 0.5) / map.height - 0.5);
    return map.at(x, y) * (1 - settings.center_bias * (1 - std::exp(-radius * radius / 0.18)));
  });
  map = scale_map(map, 1 / max(map.get_max(), 0.07));
  const double cell_width = 1.0 * in.width() / map.width;
  const double cell_height = 1.0 * in.height() / map.height;
  map = generate_like(map, [&](int x, int y) {
    double peak = 0;
    for (const auto& [area, is_face, confidence] : objects) {
      const double sigma = is_face ? 0.1 : 0.25;
      const double dx = ((x + 0.5) * cell_width - area.x - 0.5 * area.width) /
                        std::hypot(sigma * area.width, 0.55 * cell_width);
      const double dy = ((y + 0.5) * cell_height - area.y - (is_face ? 0.6 : 0.5) * area.height) /
                        std::hypot(sigma * area.height, 0.55 * cell_height);
      peak = max(peak, 1.0 * confidence * confidence * std::exp(-(dx * dx + dy * dy) / 2));
    }
    const bool has_regions = !objects.empty() && settings.region_weight > 0;
    return std::pow(map.at(x, y), has_regions ? 2 : 1) + settings.region_weight * peak;
  });
  return upsample_bilinear(scale_map(map, 1 / max(map.get_max(), 1.0)), {in.width(), in.height()});
}

}  // namespace cudafilters::reference
