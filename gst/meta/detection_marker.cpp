#include "meta/detection_marker.h"

#include <gst/base/gstbasetransform.h>
#include <gst/video/video.h>

#include <algorithm>
#include <format>

#include "core/error.h"
#include "meta/metas.h"

namespace cudafilters {
namespace {

// A pad stores one custom sticky event per structure name, so the label is part of the name.
constexpr std::string_view kEventNamePrefix = "cudafilters-detector/";

struct DetectionMarker {
  GstMeta meta;
  GQuark label;
  Size frame_size;  // Of the frame that the regions refer to; zero after a transform of an unknown type
};

void add_marker(GstBuffer* buffer, GQuark label, Size frame_size);

gboolean transform_marker(GstBuffer* out, GstMeta* meta, GstBuffer* /*in*/, GQuark type, gpointer data) {
  const auto& marker = *reinterpret_cast<DetectionMarker*>(meta);
  Size frame_size = GST_META_TRANSFORM_IS_COPY(type) ? marker.frame_size : Size{};
  if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type)) {
    const GstVideoInfo& info = *static_cast<GstVideoMetaTransform*>(data)->out_info;
    frame_size = {info.width, info.height};
  }
  add_marker(out, marker.label, frame_size);
  return TRUE;
}

const GstMetaInfo* get_marker_info() {
  static const GstMetaInfo* const info = [] {
    const char* tags[] = {GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_ORIENTATION_STR,
                          GST_META_TAG_VIDEO_SIZE_STR, nullptr};
    return gst_meta_register(
        gst_meta_api_type_register("GstCudaFiltersDetectionMarkerAPI", tags), "GstCudaFiltersDetectionMarker",
        sizeof(DetectionMarker),
        [](GstMeta* /*meta*/, gpointer /*params*/, GstBuffer* /*buffer*/) -> gboolean { return TRUE; },
        nullptr, transform_marker);
  }();
  return info;
}

void add_marker(GstBuffer* buffer, GQuark label, Size frame_size) {
  auto& marker = *reinterpret_cast<DetectionMarker*>(gst_buffer_add_meta(buffer, get_marker_info(), nullptr));
  marker.label = label;
  marker.frame_size = frame_size;
}

bool has_detector_event(GstPad* pad, GQuark label) {
  for (guint index = 0;; ++index) {
    const Owned<GstEvent> event(gst_pad_get_sticky_event(pad, GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, index));
    if (!event) return false;
    if (parse_detector_event(event.get()) == label) return true;
  }
}

}  // namespace

void add_detection_marker(GstElement* detector, GstBuffer* buffer, const char* label, Size frame_size) {
  const GQuark label_quark = g_quark_from_string(label);
  GstPad* pad = GST_BASE_TRANSFORM_SRC_PAD(detector);
  if (!has_detector_event(pad, label_quark)) {
    const std::string name = std::string(kEventNamePrefix) + label;
    gst_pad_push_event(
        pad, gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, gst_structure_new_empty(name.c_str())));
  }
  add_marker(buffer, label_quark, frame_size);
}

std::optional<GQuark> parse_detector_event(GstEvent* event) {
  const GstStructure* structure = gst_event_get_structure(event);
  if (GST_EVENT_TYPE(event) != GST_EVENT_CUSTOM_DOWNSTREAM_STICKY || structure == nullptr)
    return std::nullopt;
  const std::string name = gst_structure_get_name(structure);
  if (!name.starts_with(kEventNamePrefix)) return std::nullopt;
  return g_quark_from_string(name.substr(kEventNamePrefix.size()).c_str());
}

void check_detection_marker(GstBuffer* buffer, GQuark label, Size frame_size) {
  const auto is_valid = [&](const DetectionMarker* marker) {
    return marker->label == label && (marker->frame_size == frame_size || marker->frame_size == Size{});
  };
  if (std::ranges::any_of(get_metas<DetectionMarker>(buffer, get_marker_info()->api), is_valid)) return;
  throw Error(std::format(
      "The {} detections of a frame were lost: an element after the detector dropped the region metas or did "
      "not scale them, as videoflip, deinterlace and cudaconvert do. Move that element before the detector",
      g_quark_to_string(label)));
}

void resize_detection_markers(GstBuffer* buffer, Size frame_size) {
  for (DetectionMarker* marker : get_metas<DetectionMarker>(buffer, get_marker_info()->api))
    marker->frame_size = frame_size;
}

}  // namespace cudafilters
