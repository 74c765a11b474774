#include <numbers>

#include "reference/reference.h"

namespace cudafilters::reference {
namespace {

// Orthonormal rows, from R, G and B to luma and two colour differences.
constexpr double kInvSqrt3 = std::numbers::inv_sqrt3, kInvSqrt2 = 1 / std::numbers::sqrt2,
                 kInvSqrt6 = kInvSqrt3 * kInvSqrt2;
constexpr Rgb kOpponentRows[] = {
    {kInvSqrt3, kInvSqrt3, kInvSqrt3}, {kInvSqrt2, 0, -kInvSqrt2}, {kInvSqrt6, -2 * kInvSqrt6, kInvSqrt6}};

ComponentSamples rotate_colors(const ComponentSamples& planes, bool is_inverse) {
  ComponentSamples rotated = planes;
  for (int c = 0; c < 3; ++c) {
    rotated[c] = Channel::generate(planes[0].width, planes[0].height, [&](int x, int y) {
      double sum = 0;
      for (int k = 0; k < 3; ++k)
        sum += (is_inverse ? kOpponentRows[k][c] : kOpponentRows[c][k]) * planes[k].at(x, y);
      return sum;
    });
  }
  return rotated;
}

struct Estimate {
  Channel values;
  Channel variances;  // As fractions of the noise's
};

// One step of the Kalman filter, without motion.
void update_estimate(Estimate& estimate, const Channel& samples, double deviation) {
  const Channel differences = Channel::generate(samples.width, samples.height, [&](int x, int y) {
    return (samples.at(x, y) - estimate.values.at(x, y)) / deviation;
  });
  for (int y = 0; y < samples.height; ++y) {
    for (int x = 0; x < samples.width; ++x) {
      double narrow_mean = 0;
      double wide_mean = 0;
      double energy = 0;
      for (int i = 0; i < 25; ++i) {
        const double difference = differences.at_clamped(x + i % 5 - 2, y + i / 5 - 2);
        if (std::abs(i % 5 - 2) < 2 && std::abs(i / 5 - 2) < 2) narrow_mean += difference / 9;
        wide_mean += difference / 25;
        energy += difference * difference / 25;
      }
      const double expected = 1 + estimate.variances.at(x, y);
      const double variance = estimate.variances.at(x, y) + 1.5 * max(energy - 1.4 * expected, 0.0) +
                              4 * max(wide_mean * wide_mean - 5 * expected / 25, 0.0) +
                              3 * max(narrow_mean * narrow_mean - 6 * expected / 9, 0.0);
      const double gain = max(variance / (1 + variance), 1.0 / 24);
      estimate.values.at(x, y) = std::lerp(estimate.values.at(x, y), samples.at(x, y), gain);
      estimate.variances.at(x, y) = std::round(255 * gain) / 255;
    }
  }
}

// Applies the two-dimensional DCT, or its inverse, to 8×8 values.
Channel transform_window(const Channel& window, bool is_inverse) {
  static const Channel kBasis = Channel::generate(8, 8, [](int position, int frequency) {
    return std::cos((position + 0.5) * frequency * std::numbers::pi / 8) *
           (frequency == 0 ? std::sqrt(0.125) : 0.5);
  });
  Channel result = window;
  for (int pass = 0; pass < 2; ++pass) {
    result = Channel::generate(8, 8, [&](int x, int y) {
      double sum = 0;
      for (int k = 0; k < 8; ++k) sum += result.at(k, x) * (is_inverse ? kBasis.at(y, k) : kBasis.at(k, y));
      return sum;
    });
  }
  return result;
}

Channel shrink_windows(const Estimate& estimate, double deviation) {
  constexpr double kWeights[] = {0.2, 0.4, 0.6, 0.8, 0.8, 0.6, 0.4, 0.2};
  Channel result(estimate.values.width, estimate.values.height);
  for (int top = -4; top < result.height; top += 4) {
    for (int left = -4; left < result.width; left += 4) {
      const auto get_window = [&](const Channel& channel) {
        return Channel::generate(8, 8, [&](int x, int y) { return channel.at_clamped(left + x, top + y); });
      };
      const double threshold = 2.3 * deviation * std::sqrt(get_window(estimate.variances).get_mean());
      Channel coefficients = transform_window(get_window(estimate.values), false);
      for (int i = 1; i < 64; ++i)
        coefficients.values[i] *= 1 - 1 / (1 + std::pow(coefficients.values[i] / threshold, 6));
      const Channel window = transform_window(coefficients, true);
      for (int y = max(top, 0); y < min(top + 8, result.height); ++y) {
        for (int x = max(left, 0); x < min(left + 8, result.width); ++x)
          result.at(x, y) += kWeights[x - left] * kWeights[y - top] * window.at(x - left, y - top);
      }
    }
  }
  return result;
}

}  // namespace

ComponentSamples denoise(std::span<const Picture> frames, const Denoise::Settings& settings) {
  const PixelFormat& format = frames[0].format();
  const bool is_rgb = format.model == ColorModel::kRgb;
  const double deviation = settings.noise * (1 << (format.depth - 8));
  const double filter_deviation = deviation * max(settings.strength, 1.0);
  const double weight = min(settings.strength, 1.0);
  std::vector<ComponentSamples> inputs;
  for (const Picture& frame : frames)
    inputs.push_back(is_rgb ? rotate_colors(frame.get_samples(), false) : frame.get_samples());

  ComponentSamples result = inputs.back();
  for (int c = 0; c < min(format.components, 3); ++c) {
    Estimate estimate{inputs[0][c], Channel(result[c].width, result[c].height, 1)};
    for (size_t i = 1; i < inputs.size(); ++i) update_estimate(estimate, inputs[i][c], filter_deviation);
    const Channel denoised = shrink_windows(estimate, filter_deviation);
    for (size_t i = 0; i < denoised.values.size(); ++i)
      result[c].values[i] = std::lerp(result[c].values[i], denoised.values[i], weight);
  }
  if (is_rgb) result = rotate_colors(result, true);

  const auto get_clipping_bias = [&](double headroom) {
    return 0.4 * deviation * std::pow(clamp(1.2 - headroom / (2 * deviation), 0.0, 1.0), 4);
  };
  for (int c = 0; c < (is_rgb ? 3 : 1); ++c) {
    for (double& code : result[c].values)
      code += weight * (get_clipping_bias(format.get_max_code() - code) - get_clipping_bias(code));
  }
  return result;
}

}  // namespace cudafilters::reference
