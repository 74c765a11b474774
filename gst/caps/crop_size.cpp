#include "caps/crop_size.h"

#include <optional>

#include "caps/output_size.h"

namespace cudafilters {
namespace {

constexpr const char* kPixelAspectRatioField = "pixel-aspect-ratio";

std::optional<Size> get_size(const GstStructure* structure) {
  Size size{};
  if (!gst_structure_get(structure, "width", G_TYPE_INT, &size.width, "height", G_TYPE_INT, &size.height,
                         nullptr))
    return std::nullopt;
  return size;
}

AspectRatio get_pixel_aspect_ratio(const GstStructure* structure) {
  AspectRatio ratio{1, 1};
  gst_structure_get_fraction(structure, kPixelAspectRatioField, &ratio.numerator, &ratio.denominator);
  return ratio.numerator > 0 ? ratio : AspectRatio{1, 1};
}

// Returns the largest size with display aspect ratio `aspect_ratio` that fits `in`, if that has a size. A
// cropped dimension is even, as encoders require.
std::optional<Size> get_crop_size(const GstStructure* in, AspectRatio aspect_ratio) {
  const std::optional<Size> frame = get_size(in);
  if (!frame) return std::nullopt;
  const AspectRatio pixel = get_pixel_aspect_ratio(in);
  const double ratio =
      1.0 * aspect_ratio.numerator * pixel.denominator / aspect_ratio.denominator / pixel.numerator;
  const auto round_to_even = [](double length, int max_length) {
    return length >= max_length ? max_length
                                : min(2 * max(static_cast<int>(std::lround(length / 2)), 1), max_length);
  };
  return Size{round_to_even(frame->height * ratio, frame->width),
              round_to_even(frame->width / ratio, frame->height)};
}

}  // namespace

void append_crop_caps(GstPadDirection direction, const GstStructure* structure, AspectRatio aspect_ratio,
                      GstCaps* caps) {
  if (const std::optional<Size> size =
          direction == GST_PAD_SINK ? get_crop_size(structure, aspect_ratio) : std::nullopt) {
    GstStructure* unscaled = gst_structure_copy(structure);
    gst_structure_set(unscaled, "width", G_TYPE_INT, size->width, "height", G_TYPE_INT, size->height,
                      nullptr);
    gst_caps_append_structure(caps, unscaled);
  }
  GstStructure* scaled = gst_structure_copy(structure);
  remove_size_fields(scaled);
  gst_caps_append_structure(caps, scaled);
}

void fixate_crop_size(const GstStructure* in, AspectRatio aspect_ratio, GstStructure* out) {
  const std::optional<Size> crop = get_crop_size(in, aspect_ratio);
  if (!crop) return;
  if (gst_structure_has_field(out, kPixelAspectRatioField))
    gst_structure_fixate_field_nearest_fraction(out, kPixelAspectRatioField, 1, 1);
  if (get_size(out)) return;
  const AspectRatio pixel = get_pixel_aspect_ratio(out);
  gst_structure_set(out, kPixelAspectRatioField, GST_TYPE_FRACTION, pixel.numerator, pixel.denominator,
                    nullptr);
  // These pixels give the crop exactly `aspect_ratio`, so that a scaled side does not inherit its rounding.
  AspectRatio exact{};
  gst_util_double_to_fraction(
      1.0 * aspect_ratio.numerator * crop->height / aspect_ratio.denominator / crop->width, &exact.numerator,
      &exact.denominator);
  const Owned<GstStructure> source(gst_structure_new("crop", kPixelAspectRatioField, GST_TYPE_FRACTION,
                                                     exact.numerator, exact.denominator, nullptr));
  fixate_output_size(source.get(), *crop, out);
}

double get_window_aspect_ratio(const StreamFormat& in, const StreamFormat& out) {
  const auto get_pixel_ratio = [](const GstVideoInfo& info) {
    return info.par_n > 0 ? 1.0 * info.par_n / info.par_d : 1;
  };
  return out.descriptor.width * (get_pixel_ratio(out.info) / get_pixel_ratio(in.info)) /
         out.descriptor.height;
}

}  // namespace cudafilters
