#include "ops/histeq/histeq.h"

#include "ops/histeq/stages.h"
#include "ops/histeq/tile_equalizer.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::histeq {
namespace {

bool is_gray16(const PixelFormat& format) { return format.model == ColorModel::kGray && format.depth == 16; }

class Equalizer : public HistEq {
 public:
  explicit Equalizer(Executor& executor) : executor_(executor) {}

  void process(const FrameView& input, const FrameView& output, const Settings& settings,
               FrameTime time) override {
    const auto [in, out] = pair_field_rows(as_sensor_counts(input), output);
    const Tiling tiling = make_tiling(in, settings);
    const HistoryKey key{.frame_size = {in.width, in.height},
                         .bit_depth = in.format.depth,
                         .model = in.format.model,
                         .tile_grid_size = {tiling.column_count, tiling.row_count},
                         .method = settings.method,
                         .channels = settings.channels,
                         .destripe = settings.destripe};
    const float history_weight = history_.advance(key, time).get_history_weight(settings.smoothing_time_ns);
    if (in.format.model != ColorModel::kGray)
      return apply_curve({.in = in, .out = out, .settings = settings, .history_weight = history_weight});
    process_gray({.in = in, .out = out, .settings = settings, .history_weight = history_weight});
  }

 private:
  struct HistoryKey {
    Size frame_size;
    int bit_depth;
    ColorModel model;
    Size tile_grid_size;
    Method method;
    Channels channels;
    bool destripe;

    bool operator==(const HistoryKey&) const = default;
  };

  void process_gray(const FrameArguments& frame) {
    const Settings& settings = frame.settings;
    // Grey has no chroma rows to pair, whatever the output has.
    FrameView source = frame.in;
    source.field_paired_row_count = 0;
    if (settings.destripe) {
      const FrameView destriped = destriped_.allocate_like(source);
      stripe_remover_->process(source, destriped, frame.history_weight);
      source = destriped;
    }
    if (settings.detail > 0) {
      const FrameView enhanced = intermediate_.allocate_like(source);
      detail_enhancer_->process(source, enhanced, static_cast<float>(settings.detail));
      source = enhanced;
    }
    // Only the level map's kernel converts between grey formats or ranges itself.
    const bool is_output_supported =
        is_gray16(source.format) && settings.method != Method::kLowLight
            ? frame.out.format.model == ColorModel::kGray
            : frame.out.format == source.format && frame.out.color.full_range == source.color.full_range;
    const bool needs_palette = !is_output_supported || settings.palette != Palette::kWhiteHot;
    const FrameView result = needs_palette ? intermediate_.allocate_like(source) : frame.out;
    apply_curve({.in = source, .out = result, .settings = settings, .history_weight = frame.history_weight});
    if (needs_palette) palette_mapper_->process(result, frame.out, settings.palette);
  }

  void apply_curve(const FrameArguments& frame) {
    const auto& [in, out, settings, history_weight] = frame;
    if (settings.method == Method::kLowLight) return low_light_->process(in, out, settings, history_weight);
    if (is_gray16(in.format)) return tile_equalizer_.equalize_gray16(frame);
    const bool is_luma_only = settings.channels == Channels::kLuma || in.format.model == ColorModel::kGray;
    if (is_luma_only && in.format.has_luma_plane()) return tile_equalizer_.equalize_luma(frame);
    tile_equalizer_.equalize_color(frame);
  }

  Executor& executor_;
  HistoryTracker<HistoryKey> history_;
  TileEqualizer tile_equalizer_{executor_};
  FrameBuffer destriped_{executor_}, intermediate_{executor_};
  std::unique_ptr<StripeRemover> stripe_remover_ = create_on<StripeRemover, kBackend>(executor_);
  std::unique_ptr<DetailEnhancer> detail_enhancer_ = create_on<DetailEnhancer, kBackend>(executor_);
  std::unique_ptr<LowLightEnhancer> low_light_ = create_on<LowLightEnhancer, kBackend>(executor_);
  std::unique_ptr<PaletteMapper> palette_mapper_ = create_on<PaletteMapper, kBackend>(executor_);
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::histeq

CF_DEFINE_OPERATION(HistEq, histeq::Equalizer)
