// The cooperative kernel for one frame: feature pyramids, feature maps, one conspicuity map per channel, and
// the saliency map with its regions and subject.
#pragma once

#include "ops/saliency/downsampler.h"
#include "ops/saliency/features.h"
#include "ops/saliency/line_sampler.h"
#include "ops/saliency/region_channel.h"
#include "ops/saliency/region_finder.h"
#include "ops/saliency/subject_finder.h"
#include "ops/saliency/transition_detector.h"

namespace cudafilters::CF_TARGET::saliency {

constexpr int kFeatureMapCount = FeatureMapSpec::get_first_map_index(kChannelCount);

// Device memory that persists between stages and between frames.
struct SaliencyState {
  float feature_maps[kFeatureMapCount][kMaxMapCellCount];
  float conspicuity_maps[kChannelCount][kMaxMapCellCount];
  float map[kMaxMapCellCount];  // After temporal smoothing, 0 to 1
  TransitionDetector transition_detector;
  Subject subject;  // The last one that was present in this scene
  Saliency::Result result;
};

struct SaliencyKernel {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerSm = 1;

  union SharedStorage {
    Downsampler::SharedStorage downsampler;
    float coarse_levels[3 * kMaxMapCellCount];
    TransitionDetector::SharedStorage transition;
    MapStorage maps;
  };

  Downsampler downsampler;
  LineSampler line_sampler;
  FeaturePyramids features;
  RegionChannel region_channel;
  float channel_weights[kChannelCount];
  Saliency::Normalization normalization;
  float center_bias, map_blur, history_weight;
  RegionFinder region_finder;
  bool needs_subject;
  SaliencyState* state;
  Saliency::Result* host_result;
  FastDivmod level1_row_divider{features.layout.width[1]};
  FastDivmod level1_divider{features.layout.width[1] * features.layout.height[1]};

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const PyramidLayout& layout = features.layout;
    grid.for_each_tile(downsampler.get_tile_count(), [&](Block& block, SharedStorage& storage, int tile) {
      downsampler.process_tile(block, storage.downsampler, tile, [&](int x, int y, const Color& rgb) {
        features.compute_low_pass_features(x, y, rgb);
      });
    });
    grid.sync();
    const int level1_size = layout.width[1] * layout.height[1];
    grid.for_each(kLowPassFeatureCount * level1_size, [&](int i) {
      const auto [index, feature] = level1_divider.divmod(i);
      if (!is_feature_needed(feature)) return;
      const FloatImage level1 = features.get_level(feature, 1);
      const Point position = level1_row_divider.divmod(index);
      level1.data[index] = decimate_sample(features.get_level(feature, 0), level1, position.x, position.y);
    });
    grid.sync();
    constexpr int kFirstLineTile = kLowPassFeatureCount + 1;
    grid.for_each_tile(
        kFirstLineTile + line_sampler.get_tile_count(), [&](Block& block, SharedStorage& storage, int tile) {
          if (tile >= kFirstLineTile) return line_sampler.process_tile(block, tile - kFirstLineTile);
          if (tile == kLowPassFeatureCount) {
            return state->transition_detector.update(
                block, storage.transition, features.get_level(kIntensity, TransitionDetector::kLevel),
                features.previous != nullptr);
          }
          if (is_feature_needed(tile)) compute_coarse_levels(block, storage.coarse_levels, tile);
        });
    grid.sync();
    const bool needs_orientation =
        channel_weights[kOrientationChannel] > 0 || channel_weights[kCornerChannel] > 0;
    if (needs_orientation || channel_weights[kMotionChannel] > 0) {
      grid.for_each(layout.get_sample_count(), [&](int i) {
        layout.visit_sample(i, [&](int level, int x, int y) { features.compute_high_pass(level, x, y); });
      });
      grid.sync();
      grid.for_each(layout.get_sample_count(), [&, needs_motion = is_channel_active(kMotionChannel)](int i) {
        layout.visit_sample(i, [&](int level, int x, int y) {
          if (needs_orientation) features.compute_orientation(level, x, y);
          if (needs_motion) features.compute_motion(level, x, y);
        });
      });
      grid.sync();
    }
    grid.for_each_tile(kFeatureMapCount, [&](Block& block, SharedStorage& storage, int index) {
      int channel = 0;
      while (index >= FeatureMapSpec::get_map_count(channel))
        index -= FeatureMapSpec::get_map_count(channel++);
      if (is_channel_active(channel)) compute_feature_map(block, storage.maps, channel, index);
    });
    grid.sync();
    grid.for_each_tile(kChannelCount, [&](Block& block, SharedStorage& storage, int channel) {
      if (is_channel_active(channel)) return compute_conspicuity_map(block, storage.maps, channel);
      // Zeros let the next stage load every map without waiting for the transition.
      block.for_each(kMaxMapCellCount, [&](int i) { state->conspicuity_maps[channel][i] = 0; });
    });
    grid.sync();
    grid.for_each_tile(1, [&](Block& block, SharedStorage& storage, int /*tile*/) {
      compute_final_map(block, storage.maps);
    });
  }

 private:
  // `feature` is less than kLowPassFeatureCount.
  CF_DEVICE bool is_feature_needed(int feature) const {
    return feature == kIntensity ||
           channel_weights[feature == kFlicker ? kFlickerChannel : kColorChannel] > 0;
  }

  // Valid after the transition detector's update.
  CF_DEVICE bool is_channel_active(int channel) const {
    return channel_weights[channel] > 0 && !((channel == kFlickerChannel || channel == kMotionChannel) &&
                                             state->transition_detector.get_transition().is_discontinuous);
  }

  // Decimates level 1 of `feature` to all coarser levels, vertically and then horizontally.
  CF_DEVICE void compute_coarse_levels(Block& block, float* storage, int feature) const {
    FloatImage input = features.get_level(feature, 1);
    for (int level = 2; level < kLevelCount; ++level) {
      const FloatImage output = features.get_level(feature, level);
      const FloatImage shared_output{storage, output.width, output.height};
      const FloatImage intermediate{storage + kMaxMapCellCount, input.width, output.height};
      block.for_each(intermediate.get_bounds(), [&](int x, int y) {
        intermediate.at(x, y) = DecimationFilter(y, input.height, shared_output.height).apply([&](int row) {
          return input.at(x, row);
        });
      });
      block.for_each(shared_output.get_bounds(), [&](int x, int y) {
        output.at(x, y) = shared_output.at(x, y) =
            DecimationFilter(x, input.width, shared_output.width).apply([&](int column) {
              return intermediate.at(column, y);
            });
      });
      input = shared_output;
    }
  }

  // Computes the centre-surround difference, average-pools it to the size of kMapLevel, and normalises it.
  CF_DEVICE void compute_feature_map(Block& block, MapStorage& storage, int channel, int index) const {
    const FeatureMapSpec spec = FeatureMapSpec::make(channel, index);
    const FloatImage center = features.get_level(spec.feature, spec.center_level);
    const bool uses_global_mean = spec.surround_level == FeatureMapSpec::kGlobalMean;
    const FloatImage surround_source =
        features.get_level(spec.feature, uses_global_mean ? kLevelCount - 1 : spec.surround_level);
    const FloatImage surround{storage.temporary, surround_source.width, surround_source.height};
    block.for_each(surround.size(),
                   [&](int i) { surround.data[i] = uses_global_mean ? 0 : surround_source.data[i]; });

    const FloatImage map = features.layout.make_map_view(storage.cells);
    const float scale_x = to_float(surround.width) / to_float(center.width);
    const float scale_y = to_float(surround.height) / to_float(center.height);
    const auto pool_contrast = [&]<int kSide>() {
      block.for_each(map.get_bounds(), [&](int x, int y) {
        float sum = 0;
        CF_UNROLL_EVERYWHERE
        for (int i = 0; i < kSide * kSide; ++i) {
          const Point position{x * kSide + i % kSide, y * kSide + i / kSide};
          const float contrast = center.at(position.x, position.y) -
                                 surround.sample_upscaled(position.x, position.y, scale_x, scale_y);
          sum += max(contrast * spec.on_gain, -contrast * spec.off_gain);
        }
        map.at(x, y) = sum * (1.0F / (kSide * kSide)) * get_border_weight(x, map.width) *
                       get_border_weight(y, map.height);
      });
    };
    if (spec.center_level == 0) pool_contrast.template operator()<4>();
    if (spec.center_level == 1) pool_contrast.template operator()<2>();
    if (spec.center_level == 2) pool_contrast.template operator()<1>();

    if (uses_global_mean) {
      const float mean =
          block.reduce(map.size(), 0.0F, [&](int i) { return map.data[i]; }, Plus()) / to_float(map.size());
      block.for_each(map.size(), [&](int i) { map.data[i] = max(map.data[i] - mean, 0.0F); });
    }

    constexpr float kMinContrast = 0.1F;
    const float gain = normalize_map(block, storage, map, normalization, kMinContrast);
    block.for_each(map.size(), [&](int i) {
      state->feature_maps[FeatureMapSpec::get_first_map_index(channel) + index][i] = gain * map.data[i];
    });
  }

  // Rises linearly from 0 at each end of a line to 1 at kRampWidth cells from it.
  CF_DEVICE static float get_border_weight(int cell, int cell_count) {
    constexpr float kRampWidth = 3;
    return min((to_float(min(cell, cell_count - 1 - cell)) + 0.5F) * (1 / kRampWidth), 1.0F);
  }

  // Sums the feature maps of `channel`, normalises the sum, and applies the channel's weight.
  CF_DEVICE void compute_conspicuity_map(Block& block, MapStorage& storage, int channel) const {
    const FloatImage map = features.layout.make_map_view(storage.cells);
    const int first_map = FeatureMapSpec::get_first_map_index(channel);
    const int map_count = FeatureMapSpec::get_map_count(channel);
    block.for_each(map.size(), [&](int i) {
      float sum = 0;
      CF_UNROLL
      for (int k = 0; k < 4 * kScalePairCount; ++k)
        sum += k < map_count ? state->feature_maps[first_map + k][i] : 0;
      map.data[i] = map_count == 1 ? sum : sum * (1.0F / kScalePairCount);
    });
    constexpr float kMinConspicuity = 0.2F;
    const float gain =
        channel_weights[channel] * normalize_map(block, storage, map, normalization, kMinConspicuity);
    block.for_each(map.size(), [&](int i) { state->conspicuity_maps[channel][i] = gain * map.data[i]; });
  }

  CF_DEVICE float get_center_weight(const FloatImage& map, int x, int y) const {
    constexpr float kSigma = 0.3F;  // As a fraction of the width and of the height
    const float dx = (to_float(x) + 0.5F) / to_float(map.width) - 0.5F;
    const float dy = (to_float(y) + 0.5F) / to_float(map.height) - 0.5F;
    return lerp(1, std::exp(-(dx * dx + dy * dy) / (2 * kSigma * kSigma)), center_bias);
  }

  // Combines the conspicuity maps into state->map, and writes the regions and the subject to the results.
  CF_DEVICE void compute_final_map(Block& block, MapStorage& storage) const {
    const FloatImage map = features.layout.make_map_view(storage.cells);
    const FloatImage unsmoothed_map = features.layout.make_map_view(storage.excitation);
    const Transition transition = state->transition_detector.get_transition();
    const Subject previous_subject = needs_subject && !transition.has_scene_cut ? state->subject : Subject{};
    block.for_each(map.size(), [&](int i) {
      float sum = 0;
      CF_UNROLL
      for (int channel = 0; channel < kChannelCount; ++channel) sum += state->conspicuity_maps[channel][i];
      map.data[i] = sum;
    });
    if (map_blur > 0) blur_map(block, storage, map, map_blur, map.data);
    block.for_each(map.get_bounds(), [&](int x, int y) { map.at(x, y) *= get_center_weight(map, x, y); });
    constexpr float kMinSaliency = 0.07F;
    float gain = reciprocal(max(find_maximum(block, map), kMinSaliency));
    if (!region_channel.empty()) {
      block.for_each(map.get_bounds(), [&](int x, int y) {  // Detections compete with the other channels,
                                                            // whose weaker peaks the square suppresses.
        const float value = gain * map.at(x, y);
        map.at(x, y) = value * value + region_channel.sample(x, y);
      });
      gain = reciprocal(max(find_maximum(block, map), 1.0F));
    }
    const float weight = transition.has_scene_cut || history_weight == 0 ? 0
                         : transition.is_flash                           ? 1
                                                                         : history_weight;
    block.for_each(map.size(), [&](int i) {
      const float value = unsmoothed_map.data[i] = min(gain * map.data[i], 1.0F);
      state->map[i] = map.data[i] = weight == 0 ? value : lerp(value, state->map[i], weight);
    });

    const int region_count = region_finder.find_regions(
        block, map, storage.temporary, [&](int index, const Saliency::Region& region) {
          host_result->regions[index] = state->result.regions[index] = region;
        });
    // The smoothed map would lag a moving subject.
    const Subject subject = needs_subject && !transition.is_flash
                                ? find_subject(block, unsmoothed_map, previous_subject)
                                : Subject{};
    block.invoke_one([&] {
      const Rect& area = region_finder.area;
      state->subject = subject.is_present ? subject : previous_subject;
      host_result->count = state->result.count = region_count;
      host_result->has_scene_cut = transition.has_scene_cut;
      host_result->is_flash = transition.is_flash;
      host_result->has_subject = subject.is_present;
      host_result->subject = {area.x + static_cast<int>(subject.x * to_float(area.width)),
                              area.y + static_cast<int>(subject.y * to_float(area.height))};
    });
  }
};

}  // namespace cudafilters::CF_TARGET::saliency
