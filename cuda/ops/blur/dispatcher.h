// Selects the filter for each task's sigmas, and launches its stages. docs/blur-derivation.md derives them.
#pragma once

#include <algorithm>
#include <array>

#include "ops/blur/filter_size.h"
#include "ops/blur/fir/direct.h"
#include "ops/blur/iir/decimation.h"
#include "ops/blur/iir/sweep.h"
#include "ops/blur/iir/transposing_filter.h"
#include "ops/blur/pixelate/cells.h"
#include "ops/blur/workspace.h"

#if defined(__CUDACC__) || defined(CF_CHECKED)
#include "ops/blur/fir/tensor_core_launcher.h"
#else
#include "ops/blur/fir/fixed_point.h"
#endif

namespace cudafilters::CF_TARGET::blur {

static_assert(Decimation::kMinSigma * Taps::kGaussianSupport <= Taps::kMaxSupport);
static_assert(BlurPlan::kMaxFirGaussianSigma <= Decimation::kMinSigma);
static_assert(BlurPlan::kMaxFirExponentialSigma * Taps::kExponentialSupport + 0.5 <= Taps::kMaxSupport);
// A row is 2 frame rows in a field or in 4:2:0 chroma, and 4 in both.
static_assert(std::ranges::all_of(std::array{1, 2, 4}, [](int step) {
  return step * Taps::select_radius((Taps::kMaxSupport - 0.5) / step + 0.5) <= BlurPlan::kMaxFirHalo;
}));

class FilterDispatcher {
 public:
  explicit FilterDispatcher(Executor& executor) : executor_(executor) {}

  void set_workspace_limit(size_t byte_count) { workspace_.set_limit(byte_count); }

  template <class Accessor>
  void filter_tasks(const Accessor& accessor, const FrameView& frame, const BlurPlan& plan,
                    const std::vector<PlaneTask>& tasks) {
    const FilterSize sizes[] = {{plan, frame, 0}, {plan, frame, 1}};
    if (plan.method == Blur::Method::kPixelate) return launch_pixelate(accessor, sizes, tasks);
    const bool is_gaussian = plan.method == Blur::Method::kGaussian;
    std::vector<PlaneTask> fir_tasks;
    std::vector<PlaneTask> decimated_tasks;
    std::vector<PlaneTask> iir_tasks;
    for (const PlaneTask& task : tasks) {
      const FilterSize& size = sizes[task.filter_index];
      const double max_sigma = max(size.sigma_x, size.sigma_y);
      const double support =
          is_gaussian ? Taps::kGaussianSupport * max_sigma : Taps::kExponentialSupport * max_sigma + 0.5;
      const bool can_decimate = is_gaussian && min(size.sigma_x, size.sigma_y) >= Decimation::kMinSigma;
      (can_decimate ? decimated_tasks : support <= Taps::kMaxSupport ? fir_tasks : iir_tasks).push_back(task);
    }
#if defined(__CUDACC__) || defined(CF_CHECKED)
    if constexpr (!Accessor::kIsMasked) {
      if (is_gaussian && fir_tasks.size() < tasks.size() &&
          TensorCoreLauncher(executor_, accessor, tasks).try_launch_gaussian(sizes))
        return;
    }
#endif
    launch_fir(accessor, sizes, is_gaussian ? Taps::make_gaussian : Taps::make_exponential, fir_tasks);
    launch_decimated(accessor, sizes, decimated_tasks);
    is_gaussian ? launch_iir(accessor, sizes, make_recursive_gaussian, iir_tasks)
                : launch_iir(accessor, sizes, make_recursive_exponential, iir_tasks);
  }

 private:
  // Sets horizontal[i] and vertical[i] to make_filter(sigma), for each filter_index i that occurs in `tasks`.
  template <class Filter, class MakeFilter>
  static void design_filters(Filter* horizontal, Filter* vertical, const FilterSize* sizes,
                             std::span<const PlaneTask> tasks, MakeFilter make_filter) {
    for (int i = 0; i < 2; ++i) {
      if (std::none_of(tasks.begin(), tasks.end(),
                       [=](const PlaneTask& task) { return task.filter_index == i; }))
        continue;
      horizontal[i] = make_filter(sizes[i].sigma_x);
      vertical[i] = make_filter(sizes[i].sigma_y);
    }
  }

  template <class Accessor>
  void launch_fir(const Accessor& accessor, const FilterSize* sizes, Taps (*make_taps)(double),
                  std::span<const PlaneTask> tasks) {
    DirectFilter<Accessor> filter{accessor, {}, {}};
    design_filters(filter.horizontal, filter.vertical, sizes, tasks, make_taps);
    if constexpr (!Accessor::kIsMasked) {
#if defined(__CUDACC__) || defined(CF_CHECKED)
      if (TensorCoreLauncher(executor_, accessor, tasks).try_launch(filter)) return;
#else
      if (try_launch_fixed_point(executor_, filter, tasks)) return;
#endif
    }
    launch_stage(executor_, filter, tasks);
  }

  template <class Accessor>
  void launch_decimated(const Accessor& accessor, const FilterSize* sizes, std::span<PlaneTask> tasks) {
    TransposingFilter vertical{.is_second_pass = false, .filters = {}};
    TransposingFilter horizontal{.is_second_pass = true, .filters = {}};
    design_filters(horizontal.filters, vertical.filters, sizes, tasks, [](double sigma) {
      return make_recursive_gaussian(Decimation::get_decimated_sigma(sigma));
    });
    for (PlaneTask& task : tasks) {
      task.intermediate = {nullptr, Decimation::get_decimated_length(task.width),
                           Decimation::get_decimated_length(task.height), task.channel_count};
      task.float_count = task.intermediate.get_float_count();
    }
    workspace_.for_each_batch(tasks, [&](std::span<const PlaneTask> batch) {
      launch_stage(executor_, Downsample<Accessor>{{}, accessor}, batch);
      launch_stage(executor_, vertical, batch);
      launch_stage(executor_, horizontal, batch);
      launch_elementwise(executor_, Upsample<Accessor>{{}, accessor}, batch);
    });
  }

  template <class Accessor, class Filter>
  void launch_iir(const Accessor& accessor, const FilterSize* sizes, Filter (*make_filter)(double),
                  std::span<const PlaneTask> tasks) {
    Sweep<Accessor, Filter> sweep{{}, accessor, {}, {}};
    design_filters(sweep.horizontal, sweep.vertical, sizes, tasks, make_filter);
    const auto set_float_count = [](PlaneTask& task) {
      task.float_count = CarryArray<Filter>::get_float_count(task);
    };
    std::vector<PlaneTask> strips;
    for (const PlaneTask& task : tasks) {
      const FilterSize& size = sizes[task.filter_index];
      // A Gaussian can be split along the axis of its smaller sigma. The exponential is never split: its
      // carries are a third of the size, and fit the workspace.
      Size granularity{round_up(task.width, kSegmentLength), round_up(task.height, kSegmentLength)};
      if (std::is_same_v<Filter, RecursiveGaussian>)
        (size.sigma_x < size.sigma_y ? granularity.width : granularity.height) = 2 * kSegmentLength;
      workspace_.split_into_strips(task, granularity, set_float_count, strips);
    }
    workspace_.for_each_batch(
        strips, [&](std::span<const PlaneTask> batch) { launch_sweeps(executor_, sweep, batch); });
  }

  template <class Accessor>
  void launch_pixelate(const Accessor& accessor, const FilterSize* sizes, std::span<const PlaneTask> tasks) {
    const Size cell_sizes[] = {sizes[0].cell_size, sizes[1].cell_size};
    const auto set_float_count = [&](PlaneTask& task) {
      task.intermediate = {nullptr, task.width,
                           ceil_div(task.strip.height, cell_sizes[task.filter_index].height),
                           task.channel_count};
      task.float_count = task.intermediate.get_float_count();
    };
    std::vector<PlaneTask> strips;
    for (const PlaneTask& task : tasks) {
      const Size granularity{task.width, PlanarFloatImage::kAlignment * cell_sizes[task.filter_index].height};
      workspace_.split_into_strips(task, granularity, set_float_count, strips);
    }
    workspace_.for_each_batch(strips, [&](std::span<const PlaneTask> batch) {
      launch_elementwise(executor_, AverageColumns<Accessor>{accessor, {cell_sizes[0], cell_sizes[1]}},
                         batch);
      launch_elementwise(executor_, AverageCells{{cell_sizes[0], cell_sizes[1]}}, batch);
      launch_elementwise(
          executor_,
          FillCells<Accessor>{accessor,
                              {FastDivmod(cell_sizes[0].width), FastDivmod(cell_sizes[1].width)},
                              {FastDivmod(cell_sizes[0].height), FastDivmod(cell_sizes[1].height)}},
          batch);
    });
  }

  Executor& executor_;
  Workspace workspace_{executor_};
};

}  // namespace cudafilters::CF_TARGET::blur
