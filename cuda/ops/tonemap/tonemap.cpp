#include "ops/tonemap/tonemap.h"

#include <optional>

#include "ops/tonemap/convert_format_kernel.h"
#include "ops/tonemap/input_encoding.h"
#include "ops/tonemap/source_preparer.h"
#include "ops/tonemap/tone_map_kernel.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::tonemap {
namespace {

using cudafilters::tonemap::InputEncoding;

// max(R, G, B) alone would make saturated colours, such as a blue sky, darker than their surroundings.
constexpr float kSplineLuminanceFraction = 0.25F;

// Returns the source peak in cd/m², or 0 if the kernel must detect it.
double get_fixed_peak(const FrameView& in, const ToneMap::Settings& settings) {
  if (settings.detects_peak(in)) return 0;
  if (settings.source_peak > 0) return settings.source_peak;
  if (!in.color.is_hdr()) return settings.target_peak;
  for (const double metadata_peak : {settings.max_content_light, settings.mastering_peak}) {
    if (metadata_peak >= 100 && metadata_peak <= kPqPeak) return metadata_peak;
  }
  return 1000;
}

// Returns the largest power of two that samples at least `min_pixel_count` pixels, or 1 for a smaller frame.
int get_sampling_row_step(const ImageView& frame, int min_pixel_count) {
  int row_step = 1;
  while (frame.width * frame.height / (2 * row_step) >= min_pixel_count) row_step *= 2;
  return row_step;
}

// Only the equalising methods apply a tone curve to SDR input.
bool needs_tone_mapping(const FrameView& in, const ToneMap::Settings& settings) {
  return in.color.is_hdr() || settings.is_equalizing();
}

Encoder make_encoder(const FrameView& in, const FrameView& out, const ToneMap::Settings& settings) {
  return {.luminance_weights = get_luminance_weights(out.color.primaries),
          .should_desaturate = settings.gamut_mode == ToneMap::GamutMode::kDesaturate,
          .saturation = needs_tone_mapping(in, settings) ? static_cast<float>(settings.saturation) : 1,
          .is_srgb = out.color.transfer == TransferFunction::kSrgb,
          .inverse_gamma = 1 / get_gamma(out.color.transfer),
          .decade_count = get_decade_count(out.color.transfer),
          .signal_to_codes = get_rgb_to_codes(out.format, out.color),
          .dither_mask = settings.dither && out.format.depth < in.format.depth ? Encoder::kDitherBits : 0};
}

bool uses_spline(const FrameView& in, const ToneMap::Settings& settings) {
  return in.color.is_hdr() && settings.method == ToneMap::Method::kSpline;
}

KernelVariant select_kernel_variant(const FrameView& in, const FrameView& out, const InputEncoding& encoding,
                                    const ToneMap::Settings& settings) {
  if (settings.is_equalizing() || settings.detail > 0 || settings.saturation != 1 ||
      settings.gamut_mode != ToneMap::GamutMode::kDesaturate || get_decade_count(out.color.transfer) > 0 ||
      (out.format.is_420() && out.color.transfer == TransferFunction::kSrgb))
    return KernelVariant::kGeneral;
  if (!uses_spline(in, settings) || !in.format.is_420() || !out.format.is_420()) return KernelVariant::kCurve;
  const auto& rows = encoding.codes_to_signal.row;
  const Color luma_coefficients{rows[0][0], rows[1][0], rows[2][0]};
  return luma_coefficients.get_max() < 1.0001F * luma_coefficients.get_min() ? KernelVariant::kSharedChroma
                                                                             : KernelVariant::kGeneral;
}

class ToneMapper : public ToneMap {
 public:
  explicit ToneMapper(Executor& executor) : executor_(executor) {}

  void process(const FrameView& input, const FrameView& output, const Settings& settings, FrameTime time,
               const Strip* strip) override {
    if (settings.needs_scaling(input, output) && !needs_tone_mapping(input, settings) &&
        input.format == output.format && input.color == output.color) {
      history_.invalidate();
      return source_preparer_.scale(input, output, settings);
    }
    auto [in, out] = pair_field_rows(source_preparer_.prepare(input, output, settings), output);
    const Encoder encoder = make_encoder(input, out, settings);
    if (settings.is_equalizing()) in = as_sensor_counts(in);
    const bool is_420 = in.format.is_420() && out.format.is_420();
    if (!needs_tone_mapping(in, settings) && !needs_linear_conversion(in.color, out.color))
      return is_420 ? convert_format<true>(in, out, encoder) : convert_format<false>(in, out, encoder);
    const InputEncoding encoding = cudafilters::tonemap::get_input_encoding(in, settings);
    const auto map = [&]<bool k420, KernelVariant kVariant>() {
      map_frame<ToneMapKernel<k420, kVariant>>(in, out, encoding, encoder, settings, time, strip);
    };
    using enum KernelVariant;
    const KernelVariant variant = select_kernel_variant(in, out, encoding, settings);
    if (variant == kGeneral)
      return is_420 ? map.template operator()<true, kGeneral>() : map.template operator()<false, kGeneral>();
    if (variant == kSharedChroma) return map.template operator()<true, kSharedChroma>();
    return is_420 ? map.template operator()<true, kCurve>() : map.template operator()<false, kCurve>();
  }

 private:
  struct HistoryKey {
    Size frame_size;
    TransferFunction transfer;
    Method method;
    bool has_level_histogram;
    double target_peak;

    bool operator==(const HistoryKey&) const = default;
  };

  template <bool k420>
  void convert_format(const FrameView& in, const FrameView& out, const Encoder& encoder) {
    const ConvertFormatKernel<k420> kernel{
        .in = in, .out = out, .codes_to_signal = get_codes_to_rgb(in.format, in.color), .encoder = encoder};
    launch_kernel(executor_, kernel, ceil_div(kernel.get_group_count(), kernel.kThreads));
    history_.invalidate();
  }

  template <class KernelType>
  void map_frame(const FrameView& in, const FrameView& out, const InputEncoding& encoding,
                 const Encoder& encoder, const Settings& settings, FrameTime time, const Strip* strip) {
    using GroupRange = KernelType::GroupRange;
    constexpr int kMinPixelsPerPart = 4096;
    const FrameView frame = strip != nullptr ? pair_field_rows(strip->frame, out).first : in;
    const Size frame_size{frame.width, frame.height};
    const auto sdr_white = static_cast<float>(settings.target_peak);
    const double gain = std::exp2(settings.exposure) / settings.target_peak;
    const double fixed_peak = get_fixed_peak(in, settings);
    const bool has_tone_curve = needs_tone_mapping(in, settings);
    const float detail = has_tone_curve ? static_cast<float>(settings.detail) : 0;
    const int part_count = min(get_max_resident_blocks<KernelType>(executor_),
                               ceil_div(in.width * in.height, kMinPixelsPerPart));
    KernelType kernel{
        .in = in,
        .out = out,
        .frame = frame,
        .is_first_strip = strip == nullptr || strip->is_first,
        .decoder = prepare_decoder(
            in, out, encoding, has_tone_curve ? gain * get_nominal_peak(in.color.transfer, sdr_white) : 1),
        .mapper = {.encoder = encoder,
                   .luminance_fraction = uses_spline(in, settings) ? kSplineLuminanceFraction : 0,
                   .sdr_white = sdr_white,
                   .detail = detail,
                   .local_means = detail > 0 ? prepare_local_means(in) : LocalMeanGrid{},
                   .frame_size = frame_size},
        .method = has_tone_curve ? settings.method : Method::kClip,
        .is_equalizing = settings.is_equalizing(),
        .fixed_peak = fixed_peak > 0 ? static_cast<float>(max(fixed_peak * gain, 1.0)) : 0,
        .scene_analyzer = {},
        .curve_builder = {},
        .full_range = GroupRange::create(in, 1, part_count),
        .level_sample_range = GroupRange::create(frame, get_sampling_row_step(frame, 250'000), part_count),
        .luminance_sample_range = GroupRange::create(in, get_sampling_row_step(in, 2'000'000), part_count)};

    const HistoryKey key{.frame_size = frame_size,
                         .transfer = in.color.transfer,
                         .method = settings.method,
                         .has_level_histogram = kernel.needs_level_histogram(),
                         .target_peak = settings.target_peak};
    const float history_weight = history_.advance(key, time).get_history_weight(settings.smoothing_time_ns);
    if (kernel.needs_level_histogram() && kernel.is_first_strip) {
      const auto scenes = scenes_.advance(1);
      scene_analyzer_ = {.histograms = level_histograms_.advance(kBinCount),
                         .tail_fraction = static_cast<float>(1 - settings.peak_percentile / 100),
                         .sdr_white = sdr_white,
                         .history_weight = history_weight,
                         .previous = scenes.previous,
                         .current = scenes.current};
    }
    kernel.scene_analyzer = scene_analyzer_;
    if (kernel.is_equalizing) {
      const auto curves = equalization_curves_.advance(1);
      kernel.curve_builder = {.histograms = luminance_histograms_.advance(kBinCount),
                              .is_ward = settings.method == Method::kWard,
                              .previous = curves.previous,
                              .current = curves.current};
    }
    launch_cooperative_kernel(executor_, kernel, part_count);
  }

  // Uploads the transfer function's segments if it has changed. `gain` scales the linear RGB.
  Decoder prepare_decoder(const FrameView& in, const FrameView& out, const InputEncoding& encoding,
                          double gain) {
    if (in.color.transfer != uploaded_transfer_) {
      std::vector<QuadraticSegment> segments = fit_transfer_function(in.color.transfer);
      transfer_segments_.assign(segments);
      uploaded_transfer_ = in.color.transfer;
    }
    const float signal_scale = 1 / get_max_signal(in.color.transfer);
    Affine codes_to_signal = encoding.codes_to_signal;
    for (Color& row : codes_to_signal.row) row = row * signal_scale;
    codes_to_signal.offset = codes_to_signal.offset * signal_scale;
    Matrix primaries_matrix =
        multiply(get_primaries_matrix(in.color.primaries, out.color.primaries), encoding.linear_to_rgb.row);
    for (Color& row : primaries_matrix.row) row = row * static_cast<float>(gain);
    return {
        .codes_to_signal = codes_to_signal,
        .transfer_segments = transfer_segments_.data(),
        .ootf_count = in.color.transfer == TransferFunction::kHlg ? 1 : 0,
        .luminance_weights = multiply(get_luminance_weights(in.color.primaries), encoding.linear_to_rgb.row),
        .primaries_matrix = primaries_matrix};
  }

  LocalMeanGrid prepare_local_means(const ImageView& frame) {
    LocalMeanGrid local_means = LocalMeanGrid::create(frame);
    local_means.cells = local_mean_cells_.reserve_and_zero(local_means.get_cell_count());
    return local_means;
  }

  Executor& executor_;
  SourcePreparer source_preparer_{executor_};
  HistoryTracker<HistoryKey> history_;
  std::optional<TransferFunction> uploaded_transfer_;
  Buffer<QuadraticSegment> transfer_segments_{executor_};
  DoubleBufferedHistogram level_histograms_{executor_};
  DoubleBuffer<SceneHistory> scenes_{executor_};
  SceneAnalyzer scene_analyzer_{};  // Of the current frame
  DoubleBufferedHistogram luminance_histograms_{executor_};
  DoubleBuffer<EqualizationCurve> equalization_curves_{executor_};
  Buffer<uint32_t> local_mean_cells_{executor_};
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::tonemap

CF_DEFINE_OPERATION(ToneMap, tonemap::ToneMapper)
