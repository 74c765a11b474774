// Classifies a frame as a continuation, a scene cut or a flash, from one level of its intensity pyramid.
#pragma once

#include "image/histogram.h"
#include "ops/saliency/pyramid.h"
#include "temporal/scene_cut.h"

namespace cudafilters::CF_TARGET::saliency {

struct Transition {
  bool has_scene_cut;  // Also set after a history reset
  bool is_flash;
  bool is_discontinuous;  // The difference from the previous frame is not flicker or motion
};

// Lives in device memory. The reference is the last frame that was not a flash.
class TransitionDetector {
 public:
  static constexpr int kBinCount = 128;
  static constexpr int kLevel = kMapLevel - 1;

  struct SharedStorage {
    TileHistogram<kBinCount, 8> histogram;
    uint32_t counts[kBinCount];
  };

  // Valid after a grid barrier that follows update().
  CF_DEVICE const Transition& get_transition() const { return transition_; }

  // The whole block calls this.
  CF_DEVICE void update(Block& block, SharedStorage& storage, const FloatImage& level, bool has_history) {
    const Subsampled intensity{level};
    const bool follows_flash = has_history && transition_.is_flash;
    const float previous_correlation = has_history ? correlation_ : 0;
    const Comparison comparison = compare(block, intensity, has_history);
    if (!follows_flash && comparison.is_flash())
      return block.invoke_one(
          [&] { transition_ = {.has_scene_cut = false, .is_flash = true, .is_discontinuous = true}; });

    block.for_each(kBinCount, [&](int bin) { storage.counts[bin] = 0; });
    storage.histogram.clear(block);
    block.for_each(intensity.size(), [&](int i) {
      const float value = reference_[i] = intensity[i];
      storage.histogram.add(static_cast<int>(quantize(value * (kBinCount - 1), kBinCount - 1)), i);
    });
    storage.histogram.flush(block, [&](int bin, uint32_t count) { storage.counts[bin] = count; });
    block.for_each_warp(1, [&](const Warp& warp, int /*index*/) {
      const bool has_new_histogram =
          !has_history || detect_scene_cut<kBinCount>(warp, storage.counts, histogram_, intensity.size());
      warp.for_each<kBinCount>([&](int bin) { histogram_[bin] = storage.counts[bin]; });
      // The layout tells a change of exposure from a cut, and finds a cut between similar histograms. Noise
      // and fast pans correlate weakly in every frame, so only an abrupt loss counts.
      constexpr float kSameLayout = 0.9F, kAbruptness = 4;
      const float correlation = has_history ? comparison.get_correlation() : 0;
      const bool has_new_layout =
          comparison.has_new_layout() && 1 - correlation > kAbruptness * (1 - previous_correlation);
      const bool has_scene_cut = (has_new_histogram && correlation < kSameLayout) || has_new_layout;
      warp.invoke_one([&] {
        correlation_ = correlation;
        transition_ = {.has_scene_cut = has_scene_cut,
                       .is_flash = false,
                       .is_discontinuous = has_scene_cut || has_new_histogram || follows_flash};
      });
    });
  }

 private:
  // Every second column and row, which keeps this block from being its stage's slowest.
  struct Subsampled {
    FloatImage level;
    FastDivmod row_divider{level.width / 2};

    CF_DEVICE int size() const { return level.size() / 4; }
    CF_DEVICE float operator[](int index) const {
      const Point position = row_divider.divmod(index);
      return level.at(2 * position.x, 2 * position.y);
    }
  };

  struct Comparison {
    // A standard deviation of 0.8 codes in 8 bits.
    static constexpr float kMaxBlankVariance = 1e-5F;

    float mean, reference_mean, variance, reference_variance, covariance;
    float changed_fraction;  // Of the samples, by more than about 6%

    // A white frame may keep a logo or a subtitle.
    CF_DEVICE bool is_flash() const {
      const bool is_blank = variance < kMaxBlankVariance && (reference_variance > 4 * kMaxBlankVariance ||
                                                             std::abs(mean - reference_mean) > 0.1F);
      return is_blank || (mean > 0.93F && reference_mean < 0.75F);
    }
    // An object that enters an empty scene lowers the correlation too, but it changes few samples and raises
    // the variance.
    CF_DEVICE bool has_new_layout() const {
      const bool has_similar_variance =
          max(variance, reference_variance) < 3 * min(variance, reference_variance);
      return get_correlation() < (changed_fraction > 0.3F ? 0.7F : has_similar_variance ? 0.2F : -1);
    }
    // The constant makes two blank frames correlate.
    CF_DEVICE float get_correlation() const {
      constexpr float kEpsilon = kMaxBlankVariance / 10;
      return (covariance + kEpsilon) /
             std::sqrt((max(variance, 0.0F) + kEpsilon) * (max(reference_variance, 0.0F) + kEpsilon));
    }
  };

  struct MomentSums {
    float a, b, aa, bb, ab, changed_count;
    CF_DEVICE MomentSums operator+(const MomentSums& other) const {
      return {a + other.a,   b + other.b,   aa + other.aa,
              bb + other.bb, ab + other.ab, changed_count + other.changed_count};
    }
  };

  // Without a history, the frame is its own reference.
  CF_DEVICE Comparison compare(Block& block, const Subsampled& intensity, bool has_history) const {
    // Subtracting one sample avoids cancellation in a blank frame's variance.
    const float origin = intensity[0];
    const float reference_origin = has_history ? reference_[0] : origin;
    const MomentSums sums = block.reduce(
        intensity.size(), MomentSums{},
        [&](int i) {
          const float value = intensity[i];
          const float reference = has_history ? reference_[i] : value;
          const float a = value - origin;
          const float b = reference - reference_origin;
          const bool is_changed = std::abs(value - reference) > 0.03F * (value + reference) + 0.002F;
          return MomentSums{a, b, a * a, b * b, a * b, is_changed ? 1.0F : 0.0F};
        },
        Plus());
    const float scale = 1 / to_float(intensity.size());
    const float a = sums.a * scale;
    const float b = sums.b * scale;
    return {origin + a,
            reference_origin + b,
            sums.aa * scale - a * a,
            sums.bb * scale - b * b,
            sums.ab * scale - a * b,
            sums.changed_count * scale};
  }

  float reference_[kMaxMapCellCount];
  uint32_t histogram_[kBinCount];  // Of the reference
  float correlation_;              // Of the reference with its predecessor
  Transition transition_;
};

}  // namespace cudafilters::CF_TARGET::saliency
