#include "meta/regions.h"

#include <gst/video/video.h>

#include <algorithm>
#include <sstream>

#include "core/error.h"

#ifdef CF_HAVE_GST_ANALYTICS
#include <gst/analytics/analytics.h>
#endif

namespace cudafilters {
namespace {

// Clamps the corners to ±kMaxCoordinate.
Rect make_clamped_rect(int64_t x, int64_t y, int64_t width, int64_t height) {
  const auto clamp_coordinate = [](int64_t value) {
    return static_cast<int>(clamp<int64_t>(value, -kMaxCoordinate, kMaxCoordinate));
  };
  return {clamp_coordinate(x), clamp_coordinate(y), clamp_coordinate(x + width) - clamp_coordinate(x),
          clamp_coordinate(y + height) - clamp_coordinate(y)};
}

float sanitize_score(double score) { return score > 0 && score < 1 ? static_cast<float>(score) : 1; }

// Reads the parameter that add_region_meta() writes.
float get_roi_score(GstVideoRegionOfInterestMeta& meta) {
  double score = 1;
  const GstStructure* parameters = meta.roi_type != 0 ? gst_video_region_of_interest_meta_get_param(
                                                            &meta, g_quark_to_string(meta.roi_type))
                                                      : nullptr;
  if (parameters != nullptr) gst_structure_get_double(parameters, "score", &score);
  return sanitize_score(score);
}

#ifdef CF_HAVE_GST_ANALYTICS
std::vector<Detection> get_analytics_detections(GstBuffer* buffer) {
  std::vector<Detection> detections;
  gpointer iteration_state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &iteration_state,
                                                          GST_ANALYTICS_RELATION_META_API_TYPE)) {
    gpointer entry_state = nullptr;
    GstAnalyticsODMtd entry;
    while (gst_analytics_relation_meta_iterate(reinterpret_cast<GstAnalyticsRelationMeta*>(meta),
                                               &entry_state, gst_analytics_od_mtd_get_mtd_type(), &entry)) {
      Rect area{};
      float score = 0;
      gst_analytics_od_mtd_get_location(&entry, &area.x, &area.y, &area.width, &area.height, &score);
      detections.push_back({gst_analytics_od_mtd_get_obj_type(&entry),
                            make_clamped_rect(area.x, area.y, area.width, area.height),
                            sanitize_score(score)});
    }
  }
  return detections;
}

void add_detection(GstBuffer* buffer, const Detection& detection) {
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(buffer);
  if (meta == nullptr) meta = gst_buffer_add_analytics_relation_meta(buffer);
  const Rect& area = detection.area;
  GstAnalyticsODMtd entry;
  gst_analytics_relation_meta_add_od_mtd(meta, detection.label, area.x, area.y, area.width, area.height,
                                         detection.score, &entry);
}
#endif

}  // namespace

// Detectors store negative corners in the meta's unsigned fields.
Rect get_roi_rect(const GstVideoRegionOfInterestMeta& meta) {
  return make_clamped_rect(static_cast<int>(meta.x), static_cast<int>(meta.y), meta.w, meta.h);
}

void check_no_analytics_meta(GstBuffer* buffer) {
  gpointer iteration_state = nullptr;
  while (const GstMeta* meta = gst_buffer_iterate_meta(buffer, &iteration_state)) {
    if (g_str_equal(g_type_name(meta->info->api), "GstAnalyticsRelationMetaAPI")) {
      throw Error(
          "A buffer has analytics detections, but the plugin was built without gstreamer-analytics-1.0. "
          "Rebuild it against this GStreamer");
    }
  }
}

std::vector<Detection> get_detections(GstBuffer* buffer) {
  std::vector<Detection> detections;
  gpointer iteration_state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &iteration_state,
                                                          GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    auto& region = *reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    detections.push_back({region.roi_type, get_roi_rect(region), get_roi_score(region)});
  }
#ifdef CF_HAVE_GST_ANALYTICS
  for (const Detection& detection : get_analytics_detections(buffer)) detections.push_back(detection);
#else
  check_no_analytics_meta(buffer);
#endif
  return detections;
}

void add_region_meta(GstBuffer* buffer, const char* label, const Rect& area, float score) {
  GstVideoRegionOfInterestMeta* meta =
      gst_buffer_add_video_region_of_interest_meta(buffer, label, area.x, area.y, area.width, area.height);
  gst_video_region_of_interest_meta_add_param(
      meta, gst_structure_new(label, "score", G_TYPE_DOUBLE, static_cast<double>(score), nullptr));
#ifdef CF_HAVE_GST_ANALYTICS
  add_detection(buffer, {meta->roi_type, area, score});
#endif
}

std::vector<Rect> parse_regions(const std::string& text) {
  std::istringstream input(text);
  const auto consume_char = [&](char expected) {
    return (input >> std::ws).peek() == expected && input.get() == expected;
  };
  const auto is_at_end = [&] { return (input >> std::ws).peek() == std::istringstream::traits_type::eof(); };
  std::vector<Rect> regions;
  if (is_at_end()) return regions;
  bool is_valid = consume_char('<');
  while (is_valid && !consume_char('>')) {
    Rect area{};
    is_valid = (regions.empty() || consume_char(',')) && consume_char('<') && input >> area.x &&
               consume_char(',') && input >> area.y && consume_char(',') && input >> area.width &&
               consume_char(',') && input >> area.height && consume_char('>') && area.width >= 0 &&
               area.height >= 0;
    regions.push_back(make_clamped_rect(area.x, area.y, area.width, area.height));
  }
  if (!is_valid || !is_at_end())
    throw Error("regions must read <<x,y,width,height>,...> with integer pixel coordinates, not " + text);
  return regions;
}

}  // namespace cudafilters
