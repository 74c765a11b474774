#include "caps/output_size.h"

#include "core/frame.h"

namespace cudafilters {
namespace {

constexpr const char* kPixelAspectRatio = "pixel-aspect-ratio";

int round_to_even(double side) {
  return 2 * static_cast<int>(std::lround(clamp<double>(side / 2, 1, kMaxFrameSide / 2.0)));
}

// Returns whether rounding one side of `size` explains its difference from `aspect_ratio`, in pixels.
bool has_aspect_ratio(Size size, double aspect_ratio) {
  return std::abs(size.height * aspect_ratio - size.width) < 2 ||
         std::abs(size.width / aspect_ratio - size.height) < 2;
}

// Returns the allowed value of `field` that is nearest to `target`, and stores it.
int fixate_side(GstStructure* structure, const char* field, int target) {
  if (!gst_structure_has_field(structure, field))
    gst_structure_set(structure, field, G_TYPE_INT, target, nullptr);
  gst_structure_fixate_field_nearest_int(structure, field, target);
  gst_structure_get_int(structure, field, &target);
  return target;
}

struct Fraction {
  int numerator = 1, denominator = 1;

  double to_double() const { return 1.0 * numerator / denominator; }
};

// Returns the pixel aspect ratio that `structure` allows and that is nearest to `target`.
Fraction find_pixel_aspect_ratio(const GstStructure* structure, Fraction target) {
  GstStructure* copy = gst_structure_copy(structure);
  gst_structure_fixate_field_nearest_fraction(copy, kPixelAspectRatio, target.numerator, target.denominator);
  gst_structure_get_fraction(copy, kPixelAspectRatio, &target.numerator, &target.denominator);
  gst_structure_free(copy);
  return target;
}

}  // namespace

void remove_size_fields(GstStructure* structure) {
  gst_structure_remove_fields(structure, "width", "height", kPixelAspectRatio, nullptr);
}

void fixate_output_size(const GstStructure* in, Size source, GstStructure* out) {
  if (!gst_structure_has_field(out, kPixelAspectRatio))
    gst_structure_set(out, kPixelAspectRatio, GST_TYPE_FRACTION_RANGE, 1, G_MAXINT, G_MAXINT, 1, nullptr);
  Fraction input_ratio;
  gst_structure_get_fraction(in, kPixelAspectRatio, &input_ratio.numerator, &input_ratio.denominator);
  if (input_ratio.numerator <= 0) input_ratio = {};
  const double display_ratio = input_ratio.to_double() * source.width / source.height;
  Fraction pixel_ratio = find_pixel_aspect_ratio(out, input_ratio);
  const double aspect_ratio = display_ratio / pixel_ratio.to_double();

  // An unchanged side stays odd.
  const auto scale_side = [](double side, int source_side) {
    return std::abs(side - source_side) < 0.5 ? source_side : round_to_even(side);
  };
  Size size{};
  if (!gst_structure_get_int(out, "width", &size.width)) {
    GstStructure* copy = gst_structure_copy(out);
    const int height = fixate_side(copy, "height", source.height);
    gst_structure_free(copy);
    size.width = fixate_side(out, "width", scale_side(height * aspect_ratio, source.width));
  }
  size.height = fixate_side(out, "height", scale_side(size.width / aspect_ratio, source.height));

  if (!has_aspect_ratio(size, aspect_ratio)) {
    gst_util_double_to_fraction(display_ratio * size.height / size.width, &pixel_ratio.numerator,
                                &pixel_ratio.denominator);
    pixel_ratio = find_pixel_aspect_ratio(out, pixel_ratio);
  }
  gst_structure_set(out, kPixelAspectRatio, GST_TYPE_FRACTION, pixel_ratio.numerator, pixel_ratio.denominator,
                    nullptr);
}

Rect get_letterbox_area(const GstVideoInfo& in, Size source, const GstVideoInfo& out) {
  const Size size{out.width, GST_VIDEO_INFO_FIELD_HEIGHT(&out)};
  const double aspect_ratio =
      1.0 * source.width * in.par_n * out.par_d / source.height / in.par_d / out.par_n;
  if (!(aspect_ratio > 0) || has_aspect_ratio(size, aspect_ratio)) return {0, 0, size.width, size.height};
  const int width = min(round_to_even(size.height * aspect_ratio), size.width);
  const int height = min(round_to_even(size.width / aspect_ratio), size.height);
  // The area starts on a chroma row, of each field if there are two.
  const int row_unit = GST_VIDEO_INFO_IS_INTERLACED(&out) ? 4 : 2;
  return {(size.width - width) / 4 * 2, (size.height - height) / 2 / row_unit * row_unit, width, height};
}

}  // namespace cudafilters
