#include "ops/tonemap/tonemap.h"

#include <gst/base/gstbasetransform.h>

#include "caps/colorimetry.h"
#include "caps/format_field.h"
#include "caps/output_size.h"
#include "core/error.h"
#include "elements/elements.h"
#include "hevc/color_selector.h"

namespace cudafilters {
namespace {

enum class InputTransfer { kAuto, kPq, kHlg };

struct ToneMapSettings : ToneMap::Settings {
  InputTransfer input_transfer = InputTransfer::kAuto;
};

class ToneMapFilter : public OperationFilter<ToneMap, ToneMapSettings> {
 public:
  using OperationFilter::OperationFilter;

  static std::vector<Property> build_properties() {
    return PropertyTable<Settings>()
        .add_enum(
            "method", &Settings::method, "ToneMapMethod", "Tone curve",
            {{"bt2390", "ITU-R BT.2390: identity up to a knee, then a roll-off"},
             {"bt2446a", "ITU-R BT.2446 method A: darker, with more highlight detail"},
             {"hable", "Hable's filmic curve"},
             {"reinhard", "Reinhard's curve with a white point"},
             {"mobius", "Identity up to 30% of white, then a Möbius curve"},
             {"clip", "Identity up to white, and clipped above it"},
             {"histogram", "Histogram equalisation of log luminance; also accepts SDR input"},
             {"ward", "Histogram equalisation that never increases contrast; also accepts SDR input"},
             {"spline", "A curve through a pivot at the scene's average, with a shoulder up to its peak"}})
        .add_double("source-peak", &Settings::source_peak, 0, kPqPeak,
                    "Peak luminance of the source in cd/m²; 0 uses peak detection or the metadata")
        .add_double("target-peak", &Settings::target_peak, 10, kPqPeak,
                    "Luminance that maps to SDR white, in cd/m²")
        .add_boolean("peak-detection", &Settings::peak_detection,
                     "Measure each frame's peak and average instead of using the metadata")
        .add_double(
            "peak-percentile", &Settings::peak_percentile, 0, 100,
            "Percentile of the pixels that defines the detected peak; 100 also counts subtitles and logos")
        .add_duration("smoothing-time", &Settings::smoothing_time_ns,
                      "Time constant of the moving average of the tone curve, in nanoseconds; 0 "
                      "disables temporal smoothing")
        .add_double("exposure", &Settings::exposure, -10, 10, "Gain applied before the tone curve, in stops")
        .add_double("saturation", &Settings::saturation, 0, 4,
                    "Exponent applied to each channel's ratio to luminance")
        .add_enum("gamut-mode", &Settings::gamut_mode, "GamutMode",
                  "Gamut mapping method for colours outside the output gamut",
                  {{"desaturate", "Desaturate at constant luminance until the colour is in gamut"},
                   {"clip", "Clip each channel"}})
        .add_double("detail", &Settings::detail, 0, 1,
                    "Fraction of the local contrast lost to the tone curve that is restored")
        .add_boolean("dither", &Settings::dither,
                     "Dither when the output has a lower bit depth than the input")
        .set_mutable_ready()
        .add_enum(
            "input-transfer", &Settings::input_transfer, "InputTransfer",
            "Transfer function of the input, to override its colorimetry and a Dolby Vision profile 8 RPU",
            {{"auto", "Use the transfer function in the caps"},
             {"pq", "PQ (SMPTE ST 2084)"},
             {"hlg", "HLG (ARIB STD-B67)"}})
        .build();
  }

  void transform_caps(GstPadDirection direction, const GstStructure* structure,
                      GstCaps* caps) const override {
    const Owned<GstStructure> transformed(gst_structure_copy(structure));
    remove_color_fields(transformed.get());
    append_formats(direction, structure, transformed.get(), caps);
    remove_size_fields(transformed.get());
    append_formats(direction, structure, transformed.get(), caps);
  }

  void fixate_caps(const GstStructure* in, GstStructure* out) const override {
    fixate_sdr_colorimetry(in, is_hdr_input(in), out);
    Size size{};
    gst_structure_get(in, "width", G_TYPE_INT, &size.width, "height", G_TYPE_INT, &size.height, nullptr);
    fixate_output_size(in, size, out);
  }

  void start(const Device& device) override {
    OperationFilter::start(device);
    color_selector_.start();
  }

  // With borders, the window extends beyond the input.
  Window get_output_window(const Frame& frame) const override {
    const Rect& area = get_settings().scaling.output_area;
    const double scale_x = 1.0 * frame.in.descriptor.width / area.width;
    const double scale_y = 1.0 * frame.in.descriptor.height / area.height;
    return {-area.x * scale_x, -area.y * scale_y, frame.out.descriptor.width * scale_x,
            frame.out.descriptor.height * scale_y};
  }

  StreamFormat parse_input_caps(const GstCaps* caps) const override {
    return StreamFormat(caps, get_transfer_override());
  }

  void process(const FrameView& in, const FrameView& out, const Frame& frame) override {
    Settings settings = get_settings();
    if (frame.strip != nullptr) settings.scaling.output_area = {};
    get_operation().process(in, out, settings, frame.time, frame.strip);
  }

 private:
  // Appends `fields` with each format that suits `structure`, and then with any format.
  void append_formats(GstPadDirection direction, const GstStructure* structure, const GstStructure* fields,
                      GstCaps* caps) const {
    const char* format = gst_structure_get_string(structure, "format");
    if (direction == GST_PAD_SINK && format != nullptr) {
      for (const PixelFormat& pixel_format : get_pixel_formats()) {
        if (pixel_format.name == std::string_view(format) && is_hdr_input(structure))
          append_with_format(caps, fields, get_8bit_format(pixel_format).name);
      }
      append_with_format(caps, fields, format);
    }
    GstStructure* any_format = gst_structure_copy(fields);
    gst_structure_remove_field(any_format, "format");
    gst_caps_append_structure(caps, any_format);
  }

  AccessRegion get_access_region(const Frame& frame, Settings& settings) override {
    if (frame.out.descriptor.color.is_hdr())
      throw Error("Downstream asks for HDR colorimetry, but cudatonemap outputs only SDR");
    settings.max_content_light = frame.in.max_content_light;
    settings.mastering_peak = frame.in.mastering_peak;
    settings.scaling = {
        .input_siting = frame.in.chroma_siting,
        .output_siting = frame.out.chroma_siting,
        .output_area = get_letterbox_area(
            frame.in.info, {frame.in.descriptor.width, frame.in.descriptor.height}, frame.out.info)};
    color_selector_.select(frame.buffer, frame.in.descriptor, settings.input_transfer != InputTransfer::kAuto,
                           settings);
    return ToneMap::get_access_region(frame.in.descriptor, frame.out.descriptor, settings);
  }

  GstVideoTransferFunction get_transfer_override() const {
    switch (get_latest_settings().input_transfer) {
      case InputTransfer::kPq: return GST_VIDEO_TRANSFER_SMPTE2084;
      case InputTransfer::kHlg: return GST_VIDEO_TRANSFER_ARIB_STD_B67;
      default: return GST_VIDEO_TRANSFER_UNKNOWN;
    }
  }

  bool is_hdr_input(const GstStructure* structure) const {
    return is_hdr(get_transfer_override()) || is_hdr(parse_colorimetry(structure).transfer);
  }

  ColorSelector color_selector_{GST_BASE_TRANSFORM_SINK_PAD(get_element())};
};

}  // namespace

const ElementInfo kToneMapElement{
    .name = "cudatonemap",
    .type_name = "GstCudaToneMap",
    .long_name = "CUDA tone mapper",
    .description = "Converts PQ, HLG and Dolby Vision video to SDR, and scales it",
    .build_properties = ToneMapFilter::build_properties,
    .create_filter = create_filter<ToneMapFilter>,
};

}  // namespace cudafilters
