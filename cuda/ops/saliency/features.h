// The feature pyramids, and the centre-surround maps that each channel computes from them.
#pragma once

#include <numbers>

#include "ops/saliency/pyramid.h"

namespace cudafilters::CF_TARGET::saliency {

enum Feature : int {
  // These are computed on level 0 and decimated.
  kIntensity,
  kRedGreen,
  kBlueYellow,
  kFlicker,
  kLowPassFeatureCount,
  // These are computed on each level from its intensity.
  kOrientation = kLowPassFeatureCount,  // 0°, 45°, 90°, 135°
  kMotion = kOrientation + 4,           // Right, left, down, up
  kHighPass = kMotion + 4,
  kCorner,  // Level 0 only
  kFeatureCount
};

enum Channel : int {
  kIntensityChannel,
  kColorChannel,
  kOrientationChannel,
  kFlickerChannel,
  kMotionChannel,
  kCornerChannel,
  kChannelCount
};

// Centre levels 0 to 2, each with the surrounds 3 and 4 levels coarser.
constexpr int kScalePairCount = 6;

// A centre-surround map is max(on_gain·(centre - surround), off_gain·(surround - centre)).
struct FeatureMapSpec {
  int feature;
  float on_gain, off_gain;
  int center_level, surround_level;

  static constexpr int kGlobalMean = -1;  // As surround_level: the surround is the mean of the map

  CF_HOST_DEVICE static constexpr int get_map_count(int channel) {
    if (channel == kCornerChannel) return 1;
    return kScalePairCount * (channel == kIntensityChannel || channel == kFlickerChannel ? 1 : 4);
  }

  // The maps of all channels are indexed consecutively.
  CF_HOST_DEVICE static constexpr int get_first_map_index(int channel) {
    int index = 0;
    for (int other = 0; other < kChannelCount; ++other) index += other < channel ? get_map_count(other) : 0;
    return index;
  }

  // `index` is less than get_map_count(channel).
  CF_HOST_DEVICE static FeatureMapSpec make(int channel, int index) {
    const int variant = index / kScalePairCount;
    const int center = index % kScalePairCount / 2;
    const int surround = center + 3 + index % 2;
    const auto off_gain = static_cast<float>(variant % 2);
    switch (channel) {
      case kIntensityChannel: return {kIntensity, 1, 1, center, surround};
      case kColorChannel: return {kRedGreen + variant / 2, 1 - off_gain, off_gain, center, surround};
      case kOrientationChannel: return {kOrientation + variant, 1, 0, center, surround};
      case kFlickerChannel: return {kFlicker, 1, 1, center, surround};
      case kMotionChannel: return {kMotion + variant, 1, 1, center, surround};
      default: return {kCorner, 1, 0, 0, kGlobalMean};
    }
  }
};

// The filter (1 4 6 4 1) / 16, for `offset` from -2 to 2.
CF_HOST_DEVICE constexpr float get_binomial_weight(int offset) {
  return offset == 0 ? 0.375F : offset * offset == 1 ? 0.25F : 0.0625F;
}

// Complex 5x5 Gabor filters with a binomial window, one per orientation. The magnitude of the output equals
// that of modulating by exp(i·k·x) and then low-pass filtering.
struct OrientationFilters {
  float cosine[4][25], sine[4][25];

  static OrientationFilters make() {
    constexpr double kWaveNumber = 2.6;  // Radians per sample
    OrientationFilters filters{};
    for (int i = 0; i < 4 * 25; ++i) {
      const int orientation = i / 25;
      const int dx = i % 5 - 2;
      const int dy = i % 25 / 5 - 2;
      const double angle = orientation * std::numbers::pi / 4;
      const double phase = kWaveNumber * (dx * std::cos(angle) + dy * std::sin(angle));
      const float window = get_binomial_weight(dx) * get_binomial_weight(dy);
      filters.cosine[orientation][i % 25] = window * static_cast<float>(std::cos(phase));
      filters.sine[orientation][i % 25] = window * static_cast<float>(std::sin(phase));
    }
    return filters;
  }
};

struct FeaturePyramids {
  PyramidLayout layout;
  OrientationFilters filters;
  float* current;   // kFeatureCount consecutive pyramids
  float* previous;  // The previous frame's, or null after a history reset

  CF_DEVICE FloatImage get_level(int feature, int level) const {
    return layout.get_level(current + feature * layout.get_sample_count(), level);
  }
  CF_DEVICE FloatImage get_previous_level(int feature, int level) const {
    return layout.get_level(previous + feature * layout.get_sample_count(), level);
  }

  // Sets sample (x, y) on level 0 of each low-pass feature.
  CF_DEVICE void compute_low_pass_features(int x, int y, const Color& rgb) const {
    constexpr float kMinBrightness =
        0.25F;  // Attenuates the colour features of darker samples, whose hue is noisy
    const float reciprocal_brightness = reciprocal(max(rgb.get_max(), kMinBrightness));
    const float intensity = (rgb[0] + rgb[1] + rgb[2]) * (1.0F / 3);
    get_level(kIntensity, 0).at(x, y) = intensity;
    get_level(kRedGreen, 0).at(x, y) = (rgb[0] - rgb[1]) * reciprocal_brightness;
    get_level(kBlueYellow, 0).at(x, y) = (rgb[2] - min(rgb[0], rgb[1])) * reciprocal_brightness;
    get_level(kFlicker, 0).at(x, y) =
        previous == nullptr ? 0 : std::abs(intensity - get_previous_level(kIntensity, 0).at(x, y));
  }

  CF_DEVICE void compute_high_pass(int level, int x, int y) const {
    const FloatImage intensity = get_level(kIntensity, level);
    float low_pass = 0;
    for_each_tap(intensity, x, y, [&](int tap, float value) {
      low_pass += get_binomial_weight(tap % 5 - 2) * get_binomial_weight(tap / 5 - 2) * value;
    });
    get_level(kHighPass, level).at(x, y) = intensity.at(x, y) - low_pass;
  }

  // On level 0, this sets kCorner too.
  CF_DEVICE void compute_orientation(int level, int x, int y) const {
    float real[4] = {};
    float imaginary[4] = {};
    for_each_tap(get_level(kHighPass, level), x, y, [&](int tap, float value) {
      CF_UNROLL
      for (int k = 0; k < 4; ++k) {
        real[k] += filters.cosine[k][tap] * value;
        imaginary[k] += filters.sine[k][tap] * value;
      }
    });
    constexpr float kGain = 4;  // Scales the response to a bar to about the bar's contrast
    float min_energy = INFINITY;
    CF_UNROLL
    for (int k = 0; k < 4; ++k) {
      const float energy = kGain * std::sqrt(real[k] * real[k] + imaginary[k] * imaginary[k]);
      get_level(kOrientation + k, level).at(x, y) = energy;
      min_energy = min(min_energy, energy);
    }
    // A straight edge has no energy in at least one orientation. Eyes, letters and small objects have some in
    // all four.
    constexpr float kCornerGain = 2;
    if (level == 0) get_level(kCorner, 0).at(x, y) = kCornerGain * min_energy;
  }

  // Reichardt detectors, expressed in frame differences so that a static input gives exactly 0.
  CF_DEVICE void compute_motion(int level, int x, int y) const {
    const FloatImage image = get_level(kHighPass, level);
    const FloatImage previous_image = get_previous_level(kHighPass, level);
    const auto get_difference = [&](int px, int py) {
      return image.load_clamped(px, py) - previous_image.load_clamped(px, py);
    };
    CF_UNROLL
    for (int dy = 0; dy < 2; ++dy) {
      const int dx = 1 - dy;
      const float response =
          get_difference(x, y) *
              (previous_image.load_clamped(x - dx, y - dy) - previous_image.load_clamped(x + dx, y + dy)) -
          previous_image.at(x, y) * (get_difference(x - dx, y - dy) - get_difference(x + dx, y + dy));
      const float magnitude = std::sqrt(std::abs(response));
      get_level(kMotion + 2 * dy, level).at(x, y) = response > 0 ? magnitude : 0;
      get_level(kMotion + 2 * dy + 1, level).at(x, y) = response > 0 ? 0 : magnitude;
    }
  }

 private:
  // Calls visit(tap, value) for the 5x5 samples centred on (x, y), in row-major order.
  template <class F>
  CF_DEVICE static void for_each_tap(const FloatImage& image, int x, int y, F visit) {
    CF_UNROLL_EVERYWHERE
    for (int tap = 0; tap < 25; ++tap) visit(tap, image.load_clamped(x + tap % 5 - 2, y + tap / 5 - 2));
  }
};

}  // namespace cudafilters::CF_TARGET::saliency
