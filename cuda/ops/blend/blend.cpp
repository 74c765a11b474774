#include "ops/blend/blend.h"

#include <tuple>
#include <vector>

#include "ops/blend/blend_kernel.h"
#include "ops/blend/input_preparer.h"
#include "ops/blend/operator_kernel.h"
#include "ops/blend/workspace.h"

namespace cudafilters::CF_TARGET::blend {
namespace {

class BlendImpl : public Blend {
 public:
  explicit BlendImpl(Executor& executor) : executor_(executor) { *cycle_count_.reserve(1) = 0; }

  void process(const FrameView& in, const FrameView& out, const Inputs& inputs, const Settings& settings,
               FrameTime time) override {
    const AccessRegion region = get_access_region(in, inputs, settings);
    if (region.empty()) {
      layout_history_.invalidate();
      input_preparer_.invalidate();
      return;
    }
    if (in.plane[0].data != out.plane[0].data) {
      for (int plane = 0; plane < region.plane_count; ++plane)
        copy_plane(executor_, in, out, plane, region.roi);
    }
    const InputPreparer::Result prepared = input_preparer_.prepare(in, inputs, settings, region.roi, time);

    const bool is_smoothing_enabled = settings.smoothing_time_ns > 0;
    const bool is_mixed = settings.mode == Mode::kMixed;
    const Rect chroma_roi = region.roi.to_subsampled(in.format.chroma_shift_x, in.format.chroma_shift_y);
    const LayoutKey layout_key{{region.roi.width, region.roi.height},
                               {chroma_roi.width, chroma_roi.height},
                               in.format.name,
                               settings.mode,
                               is_smoothing_enabled};
    const bool is_new_layout = layout_history_.advance(layout_key, {}).reset_history;
    time.reset_history |= is_new_layout;

    const bool is_inpainting = settings.mode == Mode::kInpaint;
    const int system_count = min(in.format.components, kMaxSystemCount);
    const auto make_component = [&](int index) {
      const int c = min(index, system_count - 1);
      return Component::make(c, {out, in.color, in.interlaced}, region.roi,
                             prepared.patch.select_component(c, in, settings.mode == Mode::kMonochrome));
    };
    BlendProblem problem{.solver = {},
                         .components = {make_component(0), make_component(1), make_component(2)}};
    workspace_.assign(problem, in.format, is_mixed, is_smoothing_enabled, is_new_layout);

    const Rect placement = is_inpainting ? Rect{} : get_placement(inputs.patch->view, settings);
    std::vector<Rect> regions;
    for (const Rect& area : inputs.regions) {
      const Rect visible = area.intersect(in.get_bounds());
      if (is_inpainting && !visible.empty()) regions.push_back(visible);
    }
    if (operator_history_.advance({placement, regions, in.get_bounds(), in.interlaced}, time).reset_history ||
        prepared.has_changed)
      build_operators(problem, in.format, placement, prepared.mask, regions);

    problem.solver.set_system_count(system_count, get_max_resident_blocks<BlendKernel>(executor_));
    problem.solver.rhs_weight = is_mixed ? 1 : 0;
    problem.solver.tolerance = kTolerance * static_cast<float>(1 << (in.format.depth - 8));
    const BlendKernel kernel{
        .problem = problem,
        .compositor = {static_cast<float>(settings.alpha),
                       is_inpainting ? 0 : static_cast<float>(settings.color_preservation),
                       is_smoothing_enabled},
        .is_warm_start = !time.reset_history,
        .may_be_singular = region.roi == in.get_bounds(),
        .history_weight = time.get_history_weight(settings.smoothing_time_ns),
        .luma_histograms = is_smoothing_enabled ? luma_histograms_.advance(BlendKernel::kHistogramBinCount)
                                                : HistogramBuffers{},
        .luma_references = luma_references_.advance(1),
        .rhs_hashes = rhs_hashes_.advance(1),
        .host_cycle_count = cycle_count_.data()};
    launch_cooperative_kernel(executor_, kernel, problem.solver.block_count);
  }

  int get_cycle_count() const override { return *cycle_count_.data(); }

 private:
  static constexpr float kTolerance = 1.25F;  // In 8-bit codes

  // The sizes of the luma and chroma regions, the format's name, the mode, and whether smoothing is enabled.
  // The previous correction is a valid initial value while these are unchanged.
  using LayoutKey = std::tuple<Size, Size, std::string_view, Mode, bool>;
  // The placement, the regions, and the frame's bounds and interlacing.
  using OperatorKey = std::tuple<Rect, std::vector<Rect>, Rect, bool>;

  // `placement` is empty for inpainting.
  void build_operators(BlendProblem problem, const PixelFormat& format, const Rect& placement,
                       const InputReader& mask, std::span<Rect> regions) {
    problem.solver.set_system_count(Workspace::get_hierarchy_count(format),
                                    get_max_resident_blocks<OperatorKernel>(executor_));
    const OperatorKernel kernel{.problem = problem,
                                .is_inpainting = placement.empty(),
                                .placement = placement,
                                .mask = mask,
                                .regions = regions.empty() ? nullptr : regions_.assign(regions),
                                .region_count = static_cast<int>(regions.size()),
                                .coarse_cells = workspace_.get_coarse_cells().data(),
                                .coarse_cell_count = static_cast<int>(workspace_.get_coarse_cells().size())};
    launch_cooperative_kernel(executor_, kernel, problem.solver.block_count);
  }

  Executor& executor_;
  InputPreparer input_preparer_{executor_};
  Workspace workspace_{executor_};
  HistoryTracker<LayoutKey> layout_history_;
  HistoryTracker<OperatorKey> operator_history_;
  Buffer<Rect> regions_{executor_};
  DoubleBuffer<uint32_t> rhs_hashes_{executor_};
  DoubleBufferedHistogram luma_histograms_{executor_};
  DoubleBuffer<ReferenceHistogram<BlendKernel::kHistogramBinCount>> luma_references_{executor_};
  Buffer<int> cycle_count_{executor_, MemorySpace::kPinnedHost};
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::blend

CF_DEFINE_OPERATION(Blend, blend::BlendImpl)
