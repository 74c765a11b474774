#include "ops/saliency/saliency.h"

#include <tuple>

#include "ops/saliency/render.h"
#include "ops/saliency/saliency_kernel.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::saliency {
namespace {

class SaliencyImpl : public Saliency {
 public:
  explicit SaliencyImpl(Executor& executor) : executor_(executor) { *host_result_.reserve(1) = {}; }

  void process(const FrameView& in, const FrameView& out, const Settings& settings, FrameTime time,
               const SaliencyHints& hints) override {
    const Rect area = hints.picture_area.empty() ? in.get_bounds() : hints.picture_area;
    time = history_.advance({area, settings.output, settings.motion_weight > 0}, time);
    const SaliencyKernel kernel = prepare_kernel(as_sensor_counts(in), area, hints.objects, settings, time);
    launch_cooperative_kernel(executor_, kernel, max(kernel.downsampler.get_tile_count(), kFeatureMapCount));
    if (settings.output == Output::kMap) render_map<false>(in, out, area, kernel.features.layout);
    if (settings.output == Output::kOverlay) render_map<true>(in, out, area, kernel.features.layout);
  }

  const Result& get_result() const override { return *host_result_.data(); }
  std::span<const LineLevel> get_line_levels() const override { return {line_levels_.data(), line_count_}; }

 private:
  // The picture area, the output mode, and whether the motion channel is enabled.
  using HistoryKey = std::tuple<Rect, Output, bool>;

  // Swaps the pyramid buffers, and returns the kernel for this frame.
  SaliencyKernel prepare_kernel(const FrameView& in, const Rect& area,
                                std::span<const DetectedObject> objects, const Settings& settings,
                                FrameTime time) {
    const PyramidLayout layout = PyramidLayout::make_for_area(area);
    const auto pyramids = pyramids_.advance(static_cast<size_t>(kFeatureCount) * layout.get_sample_count());
    SaliencyKernel kernel{.downsampler = {.in = in.crop({0, area.y, in.width, area.height}),
                                          .columns = {area.x, area.width},
                                          .to_rgb = get_codes_to_rgb(in.format, in.color),
                                          .width = layout.width[0],
                                          .height = layout.height[0]},
                          .line_sampler = make_line_sampler(in),
                          .features = {.layout = layout,
                                       .filters = filters_,
                                       .current = pyramids.current,
                                       .previous = time.reset_history ? nullptr : pyramids.previous},
                          .region_channel = {objects,
                                             area,
                                             {layout.width[kMapLevel], layout.height[kMapLevel]},
                                             settings.region_weight},
                          .channel_weights = {},
                          .normalization = settings.normalization,
                          .center_bias = static_cast<float>(settings.center_bias),
                          .map_blur = static_cast<float>(settings.map_blur),
                          .history_weight = time.get_history_weight(settings.smoothing_time_ns),
                          .region_finder = {.area = area,
                                            .max_region_count = min(settings.max_regions, kMaxRegionCount),
                                            .threshold = static_cast<float>(settings.threshold)},
                          .needs_subject = settings.output == Output::kCrop,
                          .state = state_.reserve(1),
                          .host_result = host_result_.data()};
    const double weights[kChannelCount] = {settings.intensity_weight,   settings.color_weight,
                                           settings.orientation_weight, settings.flicker_weight,
                                           settings.motion_weight,      settings.corner_weight};
    // The sum excludes flicker and motion, so that their weights do not attenuate the map of a static input.
    double weight_sum = settings.intensity_weight + settings.color_weight + settings.orientation_weight +
                        settings.corner_weight;
    if (weight_sum == 0) weight_sum = settings.flicker_weight + settings.motion_weight;
    for (int i = 0; i < kChannelCount; ++i)
      kernel.channel_weights[i] = weight_sum > 0 ? static_cast<float>(weights[i] / weight_sum) : 0;
    return kernel;
  }

  LineSampler make_line_sampler(const FrameView& in) {
    const Affine to_codes = get_rgb_to_codes(in.format, in.color);
    const float black = to_codes.offset[0];
    const float gain = 255 / (to_codes({1, 1, 1})[0] - black);
    line_count_ = in.height + in.width;
    return {.in = in, .gain = gain, .offset = -gain * black, .levels = line_levels_.reserve(line_count_)};
  }

  template <bool kIsOverlay>
  void render_map(const FrameView& in, const FrameView& out, const Rect& area, const PyramidLayout& layout) {
    Affine to_codes = get_rgb_to_codes(out.format, out.color);
    if (kIsOverlay) {
      const float sdr_white = from_linear(
          out.color.transfer, kReferenceWhite / get_nominal_peak(out.color.transfer, kReferenceWhite));
      for (Color& row : to_codes.row) row = row * sdr_white;
    }
    const auto launch = [&]<class KernelType>() {
      const KernelType kernel{.in = in,
                              .out = out,
                              .to_codes = to_codes,
                              .map = layout.make_map_view(state_.data()->map),
                              .area = area,
                              .result = &state_.data()->result};
      launch_kernel(executor_, kernel, ceil_div(kernel.get_group_count(), KernelType::kThreads));
    };
    if (out.format.is_420()) return launch.template operator()<RenderMapKernel<true, kIsOverlay>>();
    launch.template operator()<RenderMapKernel<false, kIsOverlay>>();
  }

  Executor& executor_;
  const OrientationFilters filters_ = OrientationFilters::make();
  HistoryTracker<HistoryKey> history_;
  DoubleBuffer<float> pyramids_{executor_};
  Buffer<SaliencyState> state_{executor_};
  Buffer<Result> host_result_{executor_, MemorySpace::kPinnedHost};
  Buffer<LineLevel> line_levels_{executor_, MemorySpace::kPinnedHost};
  size_t line_count_ = 0;
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::saliency

CF_DEFINE_OPERATION(Saliency, saliency::SaliencyImpl)
