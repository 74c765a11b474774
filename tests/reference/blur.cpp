#include <numeric>

#include "reference/reference.h"

namespace cudafilters::reference {
namespace {

using Method = Blur::Method;
using Line = std::vector<double>;

// Returns the normalised weights at distances 0, 1, 2, ...
Line compute_half_kernel(Method method, double sigma) {
  if (sigma == 0) return {1};
  Line half_kernel;
  if (method == Method::kGaussian) {
    for (int n = 0; n <= 7 * sigma + 1; ++n) half_kernel.push_back(std::exp(-n * (n / (2 * sigma * sigma))));
  } else {
    double low = 0;
    double high = 1;
    for (int i = 0; i < 60; ++i) {
      const double pole = (low + high) / 2;
      (pole * (1 + pole) / ((1 - pole) * (1 - pole)) < sigma * sigma ? low : high) = pole;
    }
    for (int n = 0; n <= 20 * sigma + 20; ++n) half_kernel.push_back(std::pow(low, n) * (n == 0 ? 2 : 1));
  }
  const double sum = 2 * std::accumulate(half_kernel.begin(), half_kernel.end(), 0.0) - half_kernel[0];
  for (double& weight : half_kernel) weight /= sum;
  return half_kernel;
}

// Filters each row of `in`, and returns the transposed result.
Channel filter_rows(const Channel& in, Method method, double sigma, int cell_size) {
  if (method == Method::kPixelate) {
    return Channel::generate(in.height, in.width, [&](int y, int x) {
      const int end = min(x / cell_size * cell_size + cell_size, in.width);
      double sum = 0;
      for (int k = x / cell_size * cell_size; k < end; ++k) sum += in.at(k, y);
      const int sample_count = end - x / cell_size * cell_size;
      return sum / sample_count;
    });
  }
  const Line half_kernel = compute_half_kernel(method, sigma);
  const int radius = static_cast<int>(half_kernel.size()) - 1;
  Line tail_sums(half_kernel.size() + in.width + 1);  // The sum of the weights at distances >= the index
  for (int n = radius; n >= 0; --n) tail_sums[n] = tail_sums[n + 1] + half_kernel[n];
  Line full_kernel(half_kernel.rbegin(), half_kernel.rend() - 1);
  full_kernel.insert(full_kernel.end(), half_kernel.begin(), half_kernel.end());
  Channel out(in.height, in.width);
  for (int y = 0; y < in.height; ++y) {
    const auto row = in.values.begin() + ptrdiff_t{y} * in.width;
    for (int x = 0; x < in.width; ++x) {
      const int first = max(x - radius, 0);
      out.at(y, x) = std::transform_reduce(
          row + first, row + min(x + radius + 1, in.width), full_kernel.begin() + (first - x + radius),
          tail_sums[x + 1] * row[0] + tail_sums[in.width - x] * row[in.width - 1]);
    }
  }
  return out;
}

Channel filter_channel(const Channel& in, const FrameView& frame, int component,
                       const Blur::Settings& settings) {
  const int field_count = frame.interlaced ? 2 : 1;
  const double sigma_y = settings.sigma_y < 0 ? settings.sigma : settings.sigma_y;
  const Point step{1 << frame.format.get_shift_x(component),
                   field_count << frame.format.get_shift_y(component)};
  const auto get_cell_size = [](double sigma, int alignment) {
    return round_up(max(static_cast<int>(std::lround(2 * sigma)), 1), alignment);
  };
  Channel out = in;
  for (int field = 0; field < min(field_count, in.height); ++field) {
    Channel field_samples =
        Channel::generate(in.width, (in.height - field + field_count - 1) / field_count,
                          [&](int x, int y) { return in.at(x, y * field_count + field); });
    field_samples = filter_rows(field_samples, settings.method, settings.sigma / step.x,
                                get_cell_size(settings.sigma, 1 << frame.format.chroma_shift_x) / step.x);
    field_samples = filter_rows(field_samples, settings.method, sigma_y / step.y,
                                get_cell_size(sigma_y, field_count << frame.format.chroma_shift_y) / step.y);
    for (int i = 0; i < field_samples.width * field_samples.height; ++i)
      out.at(i % in.width, i / in.width * field_count + field) = field_samples.values[i];
  }
  return out;
}

double get_coverage(std::span<const Rect> regions, int feather, int x, int y) {
  double max_coverage = 0;
  for (const Rect& region : regions) {
    const double distance =
        std::hypot(x - clamp(x, region.x, region.right() - 1), y - clamp(y, region.y, region.bottom() - 1));
    max_coverage = max(max_coverage, 1 - distance / (feather + 1));
  }
  return max_coverage;
}

}  // namespace

ComponentSamples blur(const Picture& in, const Blur::Settings& requested_settings,
                      std::span<const Rect> regions, const Channel* pixel_weights) {
  const FrameView& frame = in.get_layout();
  const bool is_inside = requested_settings.region_mode == Blur::RegionMode::kInside;
  const bool is_outside = requested_settings.region_mode == Blur::RegionMode::kOutside;
  Blur::Settings settings = requested_settings;
  if (is_inside && settings.method == Method::kExponential) settings.method = Method::kGaussian;
  if (is_inside) settings.sharpen = 0;
  if (settings.sigma_y < 0) settings.sigma_y = settings.sigma;
  for (const Rect& region : is_inside ? regions : std::span<const Rect>()) {
    settings.sigma = max(settings.sigma, settings.roi_sigma * min(region.width, region.height));
    settings.sigma_y = max(settings.sigma_y, settings.roi_sigma * min(region.width, region.height));
  }

  ComponentSamples result = in.get_samples();
  for (int c = 0; c < frame.format.components; ++c) {
    const Channel original = result[c];
    const auto generate = [&](const std::function<double(int, int)>& get_value) {
      return Channel::generate(original.width, original.height, get_value);
    };
    const Channel coverage = generate([&](int x, int y) {
      // Interlaced chroma rows alternate between the fields, as luma's do.
      const int field = frame.interlaced ? y % 2 : 0;
      const Point pixel{x << frame.format.get_shift_x(c),
                        ((y - field) << frame.format.get_shift_y(c)) + field};
      return max(get_coverage(regions, settings.feather, pixel.x, pixel.y),
                 pixel_weights != nullptr ? pixel_weights->at_clamped(pixel.x, pixel.y) : 0);
    });
    const bool is_alpha_weighted = frame.format.has_alpha && c < 3;
    const Channel weight = generate([&](int x, int y) {
      return is_outside && coverage.at(x, y) == 1 ? 0
             : is_alpha_weighted                  ? get_pixel_alpha(in, x, y) + 1e-9
                                                  : 1;
    });
    const Channel sums = filter_channel(
        generate([&](int x, int y) { return weight.at(x, y) * original.at(x, y); }), frame, c, settings);
    const Channel weights =
        is_outside || is_alpha_weighted ? filter_channel(weight, frame, c, settings) : weight;
    const double black = c < 3 ? to_codes(frame, {})[c] : frame.format.get_max_code();
    result[c] = generate([&](int x, int y) {
      const double blend_weight = is_inside ? coverage.at(x, y) : is_outside ? 1 - coverage.at(x, y) : 1;
      if (blend_weight == 0) return original.at(x, y);
      double value = settings.method == Method::kFill ? black : sums.at(x, y) / weights.at(x, y);
      if (settings.sharpen > 0)
        value = clamp<double>(original.at(x, y) + settings.sharpen * (original.at(x, y) - value), 0,
                              frame.format.get_max_code());
      return std::lerp(original.at(x, y), value, blend_weight);
    });
  }
  return result;
}

}  // namespace cudafilters::reference
