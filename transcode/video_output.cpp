#include "video_output.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "colorimetry.h"
#include "filter.h"

namespace transcode {
namespace {

enum class OutputKind { kVideo, kPng, kJpeg };

// Keeps an SDR transfer function, so that only the matrix and the range change the codes.
GstVideoColorimetry select_colorimetry(const GstVideoInfo& info, const GstCaps* caps, OutputKind kind) {
  GstVideoColorimetry color = get_stated_colorimetry(caps);
  const bool is_yuv = GST_VIDEO_INFO_IS_YUV(&info);
  const bool is_hdr =
      color.transfer == GST_VIDEO_TRANSFER_SMPTE2084 || color.transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67;
  if (is_hdr) {
    color = {GST_VIDEO_COLOR_RANGE_16_235, GST_VIDEO_COLOR_MATRIX_BT709,
             kind == OutputKind::kVideo ? GST_VIDEO_TRANSFER_BT709 : GST_VIDEO_TRANSFER_SRGB,
             GST_VIDEO_COLOR_PRIMARIES_BT709};
  }
  // These defaults are the elements' own.
  if (color.transfer == GST_VIDEO_TRANSFER_UNKNOWN)
    color.transfer = GST_VIDEO_INFO_IS_RGB(&info) ? GST_VIDEO_TRANSFER_SRGB : GST_VIDEO_TRANSFER_BT709;
  if (color.primaries == GST_VIDEO_COLOR_PRIMARIES_UNKNOWN || kind != OutputKind::kVideo)
    color.primaries = GST_VIDEO_COLOR_PRIMARIES_BT709;
  if (!is_yuv || color.matrix == GST_VIDEO_COLOR_MATRIX_UNKNOWN || color.matrix == GST_VIDEO_COLOR_MATRIX_RGB)
    color.matrix = is_yuv && info.height <= 576 ? GST_VIDEO_COLOR_MATRIX_BT601 : GST_VIDEO_COLOR_MATRIX_BT709;

  color.range = kind == OutputKind::kVideo ? GST_VIDEO_COLOR_RANGE_16_235 : GST_VIDEO_COLOR_RANGE_0_255;
  if (kind == OutputKind::kPng) color.matrix = GST_VIDEO_COLOR_MATRIX_RGB;
  if (kind == OutputKind::kJpeg) color.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
  return color;
}

Owned<GstCaps> select_output_caps(const GstCaps* caps, OutputKind kind) {
  GstVideoInfo info;
  gst_video_info_from_caps(&info, caps);
  const char* description = "video/x-raw(memory:CUDAMemory),format=NV12; video/x-raw,format={I420,NV12}";
  if (kind == OutputKind::kJpeg) description = "video/x-raw,format=Y444";
  if (kind == OutputKind::kPng)
    description = GST_VIDEO_INFO_HAS_ALPHA(&info) ? "video/x-raw,format=RGBA" : "video/x-raw,format=RGB";
  Owned<GstCaps> format(gst_caps_from_string(description));
  set_colorimetry(format.get(), select_colorimetry(info, caps, kind));
  return format;
}

// Returns caps that fix the size and the pixel aspect ratio of the output for input `caps`. 4:2:0 needs even
// sides.
Owned<GstCaps> select_output_size(const GstCaps* caps, const Options& options, OutputKind kind) {
  GstVideoInfo info;
  gst_video_info_from_caps(&info, caps);
  const int unit = kind == OutputKind::kVideo ? 2 : 1;
  const auto round_side = [&](double side) {
    return std::max(static_cast<int>(std::lround(side / unit)), 1) * unit;
  };
  const double aspect_ratio = 1.0 * info.width * info.par_n / (1.0 * info.height * info.par_d);
  if (options.has_size() || kind != OutputKind::kVideo) {
    const int height = options.height > 0  ? options.height
                       : options.width > 0 ? round_side(options.width / aspect_ratio)
                                           : info.height;
    info.width = options.width > 0 ? options.width : round_side(height * aspect_ratio);
    info.height = height;
    info.par_n = info.par_d = 1;
  } else {
    info.width = std::max(info.width / 2 * 2, 2);
    info.height = std::max(info.height / 2 * 2, 2);
  }
  return Owned<GstCaps>(
      gst_caps_from_string(std::format("video/x-raw(ANY),width={},height={},pixel-aspect-ratio={}/{}",
                                       info.width, info.height, info.par_n, info.par_d)
                               .c_str()));
}

// An odd side loses its last row or column, which is sharper than scaling it by one pixel.
void crop_to_even_size(GstElement* videocrop, const GstCaps* caps) {
  GstVideoInfo info;
  gst_video_info_from_caps(&info, caps);
  g_object_set(videocrop, "right", info.width > 1 ? info.width % 2 : 0, "bottom",
               info.height > 1 ? info.height % 2 : 0, nullptr);
}

// x264enc reads the field order from its first caps, but many decoders state it only in each buffer's flags.
// This holds back the sticky events until the first buffer; GStreamer resends those that a probe drops.
void copy_field_order_to_caps(GstPad* source) {
  const auto order = std::make_shared<const char*>();
  add_probe(source, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, [order](GstPadProbeInfo* probe) {
    if (GST_IS_EVENT(probe->data)) {
      const GstEventType type = GST_EVENT_TYPE(probe->data);
      return type == GST_EVENT_STREAM_START || type == GST_EVENT_EOS ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
    }
    *order = GST_BUFFER_FLAG_IS_SET(probe->data, GST_VIDEO_BUFFER_FLAG_TFF) ? "top-field-first"
                                                                            : "bottom-field-first";
    return GST_PAD_PROBE_REMOVE;
  });
  add_caps_probe(source, [order](GstCaps* caps) {
    if (*order != nullptr && !get_string_field(caps, "field-order").ends_with("-first"))
      gst_caps_set_simple(caps, "field-order", G_TYPE_STRING, *order, nullptr);
  });
}

void call_with_first_caps(GstElement* element, std::function<void(const GstCaps*)> callback) {
  add_caps_probe(get_pad(element, "sink"), [callback = std::move(callback)](GstCaps* caps) mutable {
    if (callback) std::exchange(callback, nullptr)(caps);
  });
}

bool accepts_cuda_memory(GstPad* sink) {
  const Owned<GstCaps> caps(gst_pad_query_caps(sink, nullptr));
  for (guint i = 0; i < gst_caps_get_size(caps.get()); ++i) {
    const GstCapsFeatures* features = gst_caps_get_features(caps.get(), i);
    if (!gst_caps_features_is_any(features) && gst_caps_features_contains(features, "memory:CUDAMemory"))
      return true;
  }
  return false;
}

}  // namespace

void link_video_output(GstElement* bin, GstPad* filtered, GstElement* consumer, const VideoEncoder* encoder,
                       const GstVideoInfo& decoded, const Options& options) {
  const std::string_view codec = encoder != nullptr ? encoder->codec : "";
  const OutputKind kind = codec == "png"    ? OutputKind::kPng
                          : codec == "jpeg" ? OutputKind::kJpeg
                                            : OutputKind::kVideo;

  // Appends a caps filter that makes `scaler`, a cudatonemap upstream of `source`, scale to the output's
  // size.
  const auto append_size_filter = [&](GstPad* source, GstElement* scaler) {
    GstElement* filter = add_element(bin, "capsfilter");
    call_with_first_caps(scaler, [filter, &options, kind](const GstCaps* caps) {
      g_object_set(filter, "caps", select_output_size(caps, options, kind).get(), nullptr);
    });
    return append_element(source, filter);
  };
  GstElement* last_element = get_last_element(GST_PAD_PARENT(filtered));
  if (std::string_view(GST_OBJECT_NAME(gst_element_get_factory(last_element))) == "cudatonemap") {
    // A tone mapper that scales has fewer pixels to map.
    if (options.has_size()) filtered = append_size_filter(filtered, last_element);
    // It must also encode a still as sRGB itself, since the converter keeps an SDR transfer function.
    if (kind != OutputKind::kVideo) {
      GstElement* filter = add_element(bin, "capsfilter");
      call_with_first_caps(last_element, [filter, kind](const GstCaps* caps) {
        g_object_set(filter, "caps", select_output_caps(caps, kind).get(), nullptr);
      });
      filtered = append_element(filtered, filter);
    }
  }

  // cudatonemap converts in either memory, and unlike videoconvert it rescales grey to limited range.
  GstElement* converter = add_bin(bin, "cudatonemap qos=false ! capsfilter name=format");
  // Muxers allow no change of colorimetry or size, so the first caps decide both.
  call_with_first_caps(converter, [converter, kind](const GstCaps* caps) {
    g_object_set(get_child(converter, "format"), "caps", select_output_caps(caps, kind).get(), nullptr);
  });
  GstPad* pad = append_element(filtered, converter);

  const bool is_interlaced = GST_VIDEO_INFO_IS_INTERLACED(&decoded);
  const bool keeps_fields = encoder != nullptr && encoder->encodes_fields;
  // The other methods repeat timestamps, which loses frames.
  if (is_interlaced && !keeps_fields) pad = append_element(pad, add_bin(bin, "deinterlace method=linear"));

  // videocrop takes no CUDAMemory, so a GPU encoder gets it only if a side is odd.
  const bool has_even_size = decoded.width % 2 == 0 && decoded.height % 2 == 0;
  if (kind == OutputKind::kVideo && !options.has_size() &&
      !(has_even_size && accepts_cuda_memory(get_pad(consumer, "sink")))) {
    GstElement* videocrop = add_element(bin, "videocrop");
    call_with_first_caps(videocrop, [videocrop](const GstCaps* caps) { crop_to_even_size(videocrop, caps); });
    pad = append_element(pad, videocrop);
  }
  GstElement* scaler = add_bin(bin, "cudatonemap qos=false");
  pad = append_size_filter(append_element(pad, scaler), scaler);
  // vp9enc signals BT.709's matrix only with its transfer function, and decoders then assume BT.601.
  if (codec == "vp9") {
    add_caps_probe(pad, [](GstCaps* caps) {
      GstVideoColorimetry color = get_stated_colorimetry(caps);
      if (color.transfer == GST_VIDEO_TRANSFER_SRGB) color.transfer = GST_VIDEO_TRANSFER_BT709;
      set_colorimetry(caps, color);
      // GStreamer 1.22's mp4mux crashes on VP9 without this field.
      if (get_string_field(caps, "chroma-site").empty())
        gst_caps_set_simple(caps, "chroma-site", G_TYPE_STRING, "jpeg", nullptr);
    });
  }
  if (is_interlaced && keeps_fields) copy_field_order_to_caps(pad);
  link_pads(pad, get_pad(consumer, "sink"));
}

}  // namespace transcode
