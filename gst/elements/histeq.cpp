#include "ops/histeq/histeq.h"

#include <gst/base/gstbasetransform.h>

#include <algorithm>
#include <utility>

#include "caps/colorimetry.h"
#include "caps/format_field.h"
#include "elements/elements.h"

namespace cudafilters {
namespace {

constexpr const char* kGray16Formats[] = {"GRAY16_LE", "GRAY16_BE"};

bool is_color_palette(HistEq::Palette palette) {
  return palette != HistEq::Palette::kWhiteHot && palette != HistEq::Palette::kBlackHot;
}

// Returns whether `structure` allows a format for which is_gray is as given.
bool allows_format(const GstStructure* structure, bool is_gray) {
  return std::ranges::any_of(get_pixel_formats(), [&](const PixelFormat& format) {
    return (format.model == ColorModel::kGray) == is_gray && is_format_allowed(structure, format.name);
  });
}

bool has_only_gray_formats(const GstStructure* structure) { return !allows_format(structure, false); }

// If `structure` allows grey, appends every colour format, with RGBA first.
void append_color_output_caps(const GstStructure* structure, GstCaps* caps) {
  if (!allows_format(structure, true)) return;
  GValue formats = G_VALUE_INIT;
  gst_value_list_init(&formats, 0);
  for (const PixelFormat& format : get_pixel_formats()) {
    if (format.model == ColorModel::kGray) continue;
    GValue name = G_VALUE_INIT;
    g_value_set_static_string(g_value_init(&name, G_TYPE_STRING), format.name);
    gst_value_list_append_and_take_value(&formats, &name);
  }
  GstStructure* color = gst_structure_copy(structure);
  remove_color_fields(color);
  append_with_format(caps, color, "RGBA");
  gst_structure_take_value(color, "format", &formats);
  gst_caps_append_structure(caps, color);
}

class HistEqFilter : public OperationFilter<HistEq> {
 public:
  using OperationFilter::OperationFilter;

  static std::vector<Property> build_properties() {
    return PropertyTable<Settings>()
        .add_enum("method", &Settings::method, "HistEqMethod", "Equalisation method",
                  {{"clahe", "Contrast-limited adaptive equalisation, with one curve per tile"},
                   {"global", "One curve for the whole frame, without a clip limit"},
                   {"linear",
                    "Linear stretch from the frame's minimum and maximum, or from input-min and input-max"},
                   {"low-light",
                    "Automatic gain for a dark scene, with highlight compression around light sources"}})
        .add_enum("channels", &Settings::channels, "HistEqChannels", "Channels to equalise",
                  {{"luma", "Equalise luma only"},
                   {"linked", "Apply the luma curve to R, G and B"},
                   {"separate", "Equalise R, G and B independently"}})
        .add_double("clip-limit", &Settings::clip_limit, 0, 256,
                    "Maximum histogram bin count, as a multiple of the mean bin count; 0 disables clipping")
        .add_int("tiles-x", &Settings::tiles_x, 1, HistEq::kMaxTileCount, "Number of tile columns")
        .add_int("tiles-y", &Settings::tiles_y, 1, HistEq::kMaxTileCount, "Number of tile rows")
        .add_double("strength", &Settings::strength, 0, 1,
                    "Interpolation weight between the input, or the linear stretch of GRAY16 input, (0) and "
                    "the equalised frame (1)")
        .add_int("input-min", &Settings::input_min, -1, 65535,
                 "Minimum sample value of the input range, for method=linear or bit depths above 8; -1 for "
                 "no bound")
        .add_int("input-max", &Settings::input_max, -1, 65535,
                 "Maximum sample value of the input range, for method=linear or bit depths above 8; -1 for "
                 "no bound")
        .add_double("max-noise", &Settings::max_noise, 0, 255,
                    "Limit on the standard deviation of the amplified noise of GRAY16 input, in 8-bit output "
                    "codes; 0 disables the limit")
        .add_double("max-gain", &Settings::max_gain, 1, 64,
                    "Maximum factor by which method=low-light multiplies codes")
        .add_enum("palette", &Settings::palette, "HistEqPalette", "Colour map for grey input",
                  {{"white-hot", "Black to white"},
                   {"black-hot", "White to black"},
                   {"inferno", "Black, purple, orange and yellow"},
                   {"magma", "Black, purple, pink and cream"},
                   {"viridis", "Purple, blue, green and yellow"}})
        .add_double("detail", &Settings::detail, 0, 1,
                    "Amplification of small, faint structures in grey input, before the curve")
        .add_boolean("destripe", &Settings::destripe,
                     "Remove column stripes from grey input, before the curve")
        .add_duration("smoothing-time", &Settings::smoothing_time_ns,
                      "Time constant of the moving average of the curves, in nanoseconds; 0 disables "
                      "temporal smoothing")
        .build();
  }

  void transform_caps(GstPadDirection direction, const GstStructure* structure,
                      GstCaps* caps) const override {
    if (direction == GST_PAD_SRC) return append_input_caps(structure, caps);
    // A colour output is the first choice for a colour palette, and otherwise the last.
    const bool prefers_color =
        is_color_palette(get_latest_settings().palette) && has_only_gray_formats(structure);
    if (prefers_color) append_color_output_caps(structure, caps);
    append_same_model_output_caps(structure, caps);
    if (!prefers_color) append_color_output_caps(structure, caps);
  }

  void fixate_caps(const GstStructure* in, GstStructure* out) const override {
    if (has_only_gray_formats(in) && !has_only_gray_formats(out)) fixate_sdr_colorimetry(in, true, out);
  }

  void process(const FrameView& in, const FrameView& out, const Frame& frame) override {
    get_operation().process(in, out, get_settings(), frame.time);
  }

 private:
  AccessRegion get_access_region(const Frame& frame, Settings& settings) override {
    // A change between a grey and a colour palette renegotiates the format for the next frame.
    const bool is_color = is_color_palette(settings.palette);
    if (std::exchange(was_color_palette_, is_color) != is_color &&
        frame.in.descriptor.format.model == ColorModel::kGray)
      gst_base_transform_reconfigure_src(GST_BASE_TRANSFORM(get_element()));
    return HistEq::get_access_region(frame.in.descriptor, frame.out.descriptor, settings);
  }

  void append_input_caps(const GstStructure* structure, GstCaps* caps) const {
    Filter::transform_caps(GST_PAD_SRC, structure, caps);
    const Owned<GstStructure> unlabelled(gst_structure_copy(structure));
    remove_color_fields(unlabelled.get());
    const bool allows_color = !has_only_gray_formats(structure);
    for (const char* format : kGray16Formats) {
      if (allows_color || is_format_allowed(structure, format) || is_format_allowed(structure, "GRAY8"))
        append_with_format(caps, unlabelled.get(), format);
    }
    if (allows_color) append_with_format(caps, unlabelled.get(), "GRAY8");
  }

  void append_same_model_output_caps(const GstStructure* structure, GstCaps* caps) const {
    const Owned<GstStructure> relabelled(gst_structure_copy(structure));
    if (gst_structure_get_string(structure, "format") == nullptr)
      Filter::transform_caps(GST_PAD_SINK, structure, caps);
    // GRAY16 input is full range whatever its label, so a full-range output is preferred.
    set_full_range(relabelled.get());
    for (const GstStructure* source : {static_cast<const GstStructure*>(relabelled.get()), structure}) {
      const Owned<GstStructure> with_matrix(gst_structure_copy(source));
      set_default_gray_matrix(with_matrix.get());
      for (const char* format : kGray16Formats) {
        if (!is_format_allowed(structure, format)) continue;
        append_with_format(caps, source, format);
        append_with_format(caps, with_matrix.get(), "GRAY8");
      }
    }
    Filter::transform_caps(GST_PAD_SINK, structure, caps);
  }

  bool was_color_palette_ = false;  // Of the previous frame
};

}  // namespace

const ElementInfo kHistEqElement{
    .name = "cudahisteq",
    .type_name = "GstCudaHistEq",
    .long_name = "CUDA histogram equaliser",
    .description = "Enhances the contrast of dark, hazy and thermal video",
    .build_properties = HistEqFilter::build_properties,
    .create_filter = create_filter<HistEqFilter>,
};

}  // namespace cudafilters
