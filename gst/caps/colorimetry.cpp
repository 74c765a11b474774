#include "caps/colorimetry.h"

namespace cudafilters {
namespace {

TransferFunction to_transfer_function(GstVideoTransferFunction transfer, ColorModel model) {
  switch (transfer) {
    case GST_VIDEO_TRANSFER_SMPTE2084: return TransferFunction::kPq;
    case GST_VIDEO_TRANSFER_ARIB_STD_B67: return TransferFunction::kHlg;
    case GST_VIDEO_TRANSFER_SRGB: return TransferFunction::kSrgb;
    case GST_VIDEO_TRANSFER_GAMMA10: return TransferFunction::kLinear;
    case GST_VIDEO_TRANSFER_GAMMA18: return TransferFunction::kGamma18;
    case GST_VIDEO_TRANSFER_GAMMA20: return TransferFunction::kGamma20;
    case GST_VIDEO_TRANSFER_GAMMA22: return TransferFunction::kGamma22;
    case GST_VIDEO_TRANSFER_GAMMA28: return TransferFunction::kGamma28;
    case GST_VIDEO_TRANSFER_ADOBERGB: return TransferFunction::kAdobeRgb;
    case GST_VIDEO_TRANSFER_LOG100: return TransferFunction::kLog100;
    case GST_VIDEO_TRANSFER_LOG316: return TransferFunction::kLog316;
    case GST_VIDEO_TRANSFER_UNKNOWN:
      return model == ColorModel::kRgb ? TransferFunction::kSrgb : TransferFunction::kBt1886;
    default: return TransferFunction::kBt1886;
  }
}

bool is_bt1886_or_srgb(GstVideoTransferFunction transfer) {
  return are_equivalent(to_transfer_function(transfer, ColorModel::kYuv), TransferFunction::kBt1886);
}

const GstVideoFormatInfo* get_format_info(const GstStructure* structure) {
  return gst_video_format_get_info(
      gst_video_format_from_string(gst_structure_get_string(structure, "format")));
}

}  // namespace

GstVideoColorimetry parse_colorimetry(const GstStructure* structure) {
  GstVideoColorimetry parsed{};
  const char* text = gst_structure_get_string(structure, "colorimetry");
  if (text == nullptr || !gst_video_colorimetry_from_string(&parsed, text)) return {};
  if (parsed.primaries > GST_VIDEO_COLOR_PRIMARIES_EBU3213)
    parsed.primaries = GST_VIDEO_COLOR_PRIMARIES_UNKNOWN;
  if (parsed.matrix > GST_VIDEO_COLOR_MATRIX_BT2020) parsed.matrix = GST_VIDEO_COLOR_MATRIX_UNKNOWN;
  return parsed;
}

void set_colorimetry(GstStructure* structure, const GstVideoColorimetry& color) {
  gst_structure_set(structure, "colorimetry", G_TYPE_STRING,
                    Owned<gchar>(gst_video_colorimetry_to_string(&color)).get(), nullptr);
}

Colorimetry resolve_colorimetry(const GstVideoColorimetry& parsed, const FrameView& frame) {
  const ColorModel model = frame.format.model;
  Colorimetry color;
  color.transfer = to_transfer_function(parsed.transfer, model);
  color.full_range = parsed.range == GST_VIDEO_COLOR_RANGE_UNKNOWN
                         ? model != ColorModel::kYuv
                         : parsed.range == GST_VIDEO_COLOR_RANGE_0_255;

  constexpr int kMaxSdHeight = 576;
  GstVideoColorMatrix matrix = parsed.matrix;
  if (matrix == GST_VIDEO_COLOR_MATRIX_UNKNOWN || matrix == GST_VIDEO_COLOR_MATRIX_RGB) {
    const bool is_sd = model == ColorModel::kYuv && frame.height <= kMaxSdHeight;
    matrix = color.is_hdr() ? GST_VIDEO_COLOR_MATRIX_BT2020
             : is_sd        ? GST_VIDEO_COLOR_MATRIX_BT601
                            : GST_VIDEO_COLOR_MATRIX_BT709;
  }
  gst_video_color_matrix_get_Kr_Kb(matrix, &color.kr, &color.kb);

  const GstVideoColorPrimariesInfo* chromaticities = gst_video_color_primaries_get_info(parsed.primaries);
  if (chromaticities->Wy > 0) {
    color.primaries = {{{chromaticities->Rx, chromaticities->Ry},
                        {chromaticities->Gx, chromaticities->Gy},
                        {chromaticities->Bx, chromaticities->By},
                        {chromaticities->Wx, chromaticities->Wy}}};
  } else {
    color.primaries = color.is_hdr() ? kBt2020Primaries : kBt709Primaries;
  }
  return color;
}

bool is_hdr(GstVideoTransferFunction transfer) {
  return transfer == GST_VIDEO_TRANSFER_SMPTE2084 || transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67;
}

void remove_color_fields(GstStructure* structure) {
  gst_structure_remove_fields(structure, "colorimetry", "chroma-site", "mastering-display-info",
                              "content-light-level", nullptr);
}

void set_default_gray_matrix(GstStructure* structure) {
  GstVideoColorimetry color = parse_colorimetry(structure);
  if (color.range == GST_VIDEO_COLOR_RANGE_UNKNOWN || color.matrix != GST_VIDEO_COLOR_MATRIX_UNKNOWN) return;
  color.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
  set_colorimetry(structure, color);
}

void set_full_range(GstStructure* structure) {
  GstVideoColorimetry color = parse_colorimetry(structure);
  if (color.range != GST_VIDEO_COLOR_RANGE_16_235 || is_hdr(color.transfer)) return;
  color.range = GST_VIDEO_COLOR_RANGE_0_255;
  set_colorimetry(structure, color);
}

void fixate_sdr_colorimetry(const GstStructure* in, bool is_input_hdr, GstStructure* out) {
  const auto fixate_field = [&](const char* field, const char* value) {
    if (value == nullptr) return;
    if (gst_structure_has_field(out, field)) {
      gst_structure_fixate_field_string(out, field, value);
    } else {
      gst_structure_set(out, field, G_TYPE_STRING, value, nullptr);
    }
  };
  const GstVideoFormatInfo* in_format = get_format_info(in);
  const GstVideoFormatInfo* out_format = get_format_info(out);
  const bool is_yuv = GST_VIDEO_FORMAT_INFO_IS_YUV(out_format);
  const bool is_gray = GST_VIDEO_FORMAT_INFO_IS_GRAY(out_format);
  const bool is_same_model = GST_VIDEO_FORMAT_INFO_IS_YUV(in_format) == is_yuv &&
                             GST_VIDEO_FORMAT_INFO_IS_GRAY(in_format) == is_gray;
  if (is_yuv && out_format->w_sub[1] > 0)
    fixate_field("chroma-site", gst_structure_get_string(in, "chroma-site"));
  if (is_input_hdr || !is_same_model) {
    GstVideoColorimetry color{};
    gst_video_colorimetry_from_string(&color, is_yuv    ? GST_VIDEO_COLORIMETRY_BT709
                                              : is_gray ? "1:3:5:1"
                                                        : GST_VIDEO_COLORIMETRY_SRGB);
    // As in videoconvert, a change of colour model preserves SDR R'G'B' values, so the transfer function and
    // primaries are preserved too.
    const GstVideoColorimetry source = is_input_hdr ? color : parse_colorimetry(in);
    if (!is_bt1886_or_srgb(source.transfer)) color.transfer = source.transfer;
    if (source.primaries != GST_VIDEO_COLOR_PRIMARIES_UNKNOWN) color.primaries = source.primaries;
    fixate_field("colorimetry", Owned<gchar>(gst_video_colorimetry_to_string(&color)).get());
    return;
  }
  const Owned<GstStructure> in_copy(gst_structure_copy(in));
  if (is_gray && in_format != out_format) set_default_gray_matrix(in_copy.get());
  for (const char* field : {"colorimetry", "mastering-display-info", "content-light-level"})
    fixate_field(field, gst_structure_get_string(in_copy.get(), field));
}

}  // namespace cudafilters
