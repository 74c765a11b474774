// Selects the instantiation of TensorCoreFilter for a format and a pair of radii.
#pragma once

#include <numeric>

#include "ops/blur/filter_size.h"
#include "ops/blur/fir/direct.h"
#include "ops/blur/fir/tensor_core.h"
#include "ops/blur/task_kernel.h"

namespace cudafilters::CF_TARGET::blur {

// T and kHasAlpha are those of the tasks' SampleAccessor. Each method returns false, and launches nothing, if
// it does not support the tasks.
template <class T, bool kHasAlpha>
class TensorCoreLauncher {
 public:
  TensorCoreLauncher(Executor& executor, const SampleAccessor<T, kHasAlpha>& accessor,
                     std::span<const PlaneTask> tasks)
      : executor_(executor), parameters_(accessor.parameters), tasks_(tasks) {}

  bool try_launch(const DirectFilter<SampleAccessor<T, kHasAlpha>>& filter) {
    if (!is_supported()) return false;
    int radius = 0;
    for (int i = 0; i < 2; ++i) {
      filters_.horizontal[i] =
          HalfTaps::round_weights(filter.horizontal[i].weights, filter.horizontal[i].radius);
      filters_.vertical[i] = HalfTaps::round_weights(filter.vertical[i].weights, filter.vertical[i].radius);
      radius = max(radius, max(filter.horizontal[i].radius, filter.vertical[i].radius));
    }
    launch_for_radius(radius);
    return true;
  }

  // For Gaussians that are too wide for DirectFilter. `sizes` is indexed by PlaneTask::filter_index.
  bool try_launch_gaussian(const FilterSize* sizes) {
    constexpr double kSupport = 3.2;  // In sigmas; each tail is 0.07%
    const double radius_x = kSupport * sizes[0].sigma_x, radius_y = kSupport * sizes[0].sigma_y;
    const bool is_square = max(radius_x, radius_y) <= kMaxSquareRadius;
    if (!is_supported() || !(is_square || (sizeof(T) == 1 && tasks_[0].channel_count <= 2 &&
                                           radius_x <= kFlatRadius.width && radius_y <= kFlatRadius.height)))
      return false;
    const Size radius = is_square ? Size{kMaxSquareRadius, kMaxSquareRadius} : kFlatRadius;
    for (int i = 0; i < 2; ++i) {
      filters_.horizontal[i] = make_gaussian(sizes[i].sigma_x, radius.width);
      filters_.vertical[i] = make_gaussian(sizes[i].sigma_y, radius.height);
    }
    if (is_square) {
      launch_for_radius(kMaxSquareRadius);
    } else if constexpr (sizeof(T) == 1 && !kHasAlpha) {
      launch<TensorCoreFilter<T, 0, -1, kFlatRadius.height, kFlatRadius.width>>();
    }
    return true;
  }

 private:
  static constexpr int kMaxSquareRadius = 32;
  static constexpr Size kFlatRadius{HalfTaps::kMaxRadius, 16};  // For a mostly horizontal blur

  static HalfTaps make_gaussian(double sigma, int radius) {
    float weights[HalfTaps::kMaxRadius + 1];
    Taps::sample_weights(radius, Taps::get_gaussian_response(sigma), weights);
    return HalfTaps::round_weights(weights, radius);
  }

  bool is_supported() const {
    // An unsharp mask would amplify the rounding error of half precision.
    if (tasks_.empty() || parameters_.sharpen_amount > 0) return false;
    // Emulation is slow, so the checked executor runs larger tasks through the other filters.
    constexpr int kMaxEmulatedSampleCount = 1 << 17;
    if (kBackend == Backend::kChecked &&
        int64_t{tasks_[0].get_samples_per_row()} * tasks_[0].height > kMaxEmulatedSampleCount)
      return false;
    return sizeof(T) == 1 || (parameters_.codec.mask == 1023 && tasks_[0].channel_count <= 2);
  }

  void launch_for_radius(int radius) {
    if constexpr (sizeof(T) == 1) {
      if (radius <= 8) return launch_for_layout<8>();
      if (radius > 16 && radius <= 24) return launch_for_layout<24>();
    }
    radius <= 16 ? launch_for_layout<16>() : launch_for_layout<kMaxSquareRadius>();
  }

  template <int kRadius>
  void launch_for_layout() {
    if constexpr (sizeof(T) == 1 && kHasAlpha) {
      parameters_.alpha_channel == 0 ? launch<TensorCoreFilter<T, 4, 0, kRadius>>()
                                     : launch<TensorCoreFilter<T, 4, 3, kRadius>>();
    } else if constexpr (!kHasAlpha) {
      if constexpr (sizeof(T) == 1) {
        if (tasks_[0].channel_count == 4) return launch<TensorCoreFilter<T, 4, -1, kRadius>>();
        if (tasks_[0].channel_count == 3) return launch<TensorCoreFilter<T, 3, -1, kRadius>>();
      }
      launch<TensorCoreFilter<T, 0, -1, kRadius>>();
    }
  }

  template <class Filter>
  void launch() {
    constexpr int kMaxChunksPerTile = 32;
    Filter filter{.filters = filters_, .shift = parameters_.codec.decode_shift, .chunks_per_tile = 1};
    // Each tile recomputes its halo, so this selects the narrowest tiles that are all resident at once.
    const int resident_block_count = get_max_resident_blocks<TaskKernel<Filter>>(executor_);
    const auto count_tiles = [&] {
      return std::accumulate(tasks_.begin(), tasks_.end(), 0, [&](int sum, const PlaneTask& task) {
        return sum + filter.get_tile_count(task);
      });
    };
    while (filter.chunks_per_tile < kMaxChunksPerTile && count_tiles() > resident_block_count)
      ++filter.chunks_per_tile;
    launch_stage(executor_, filter, tasks_);
  }

  Executor& executor_;
  SampleParameters parameters_;
  std::span<const PlaneTask> tasks_;
  HalfFilters filters_{};
};

}  // namespace cudafilters::CF_TARGET::blur
