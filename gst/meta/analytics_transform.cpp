// The entries of a relation meta are immutable, so each meta is rebuilt.
#include "meta/analytics_transform.h"

#include <gst/analytics/analytics.h>

#include <cstring>
#include <map>
#include <span>

#include "meta/metas.h"

namespace cudafilters {
namespace {

struct DetectionEntry {
  Rect area{};
  float rotation = 0, score = 0;

  explicit DetectionEntry(GstAnalyticsMtd entry) {
#if GST_CHECK_VERSION(1, 26, 0)
    gst_analytics_od_mtd_get_oriented_location(&entry, &area.x, &area.y, &area.width, &area.height, &rotation,
                                               &score);
#else
    gst_analytics_od_mtd_get_location(&entry, &area.x, &area.y, &area.width, &area.height, &score);
#endif
  }
};

bool is_detection(GstAnalyticsMtd entry) {
  return gst_analytics_mtd_get_mtd_type(&entry) == gst_analytics_od_mtd_get_mtd_type();
}

bool are_related(const GstAnalyticsMtd& a, const GstAnalyticsMtd& b) {
  return gst_analytics_relation_meta_get_relation(a.meta, a.id, b.id) != GST_ANALYTICS_REL_TYPE_NONE ||
         gst_analytics_relation_meta_get_relation(a.meta, b.id, a.id) != GST_ANALYTICS_REL_TYPE_NONE;
}

bool is_visible(const GstAnalyticsMtd& entry, std::span<const GstAnalyticsMtd> entries,
                const FrameMapping& mapping) {
  if (is_detection(entry)) return !mapping.map_visible(DetectionEntry(entry).area).empty();
  bool has_detection = false;
  for (const GstAnalyticsMtd& other : entries) {
    if (!is_detection(other) || !are_related(entry, other)) continue;
    if (is_visible(other, entries, mapping)) return true;
    has_detection = true;
  }
  return !has_detection;
}

bool copy_detection(GstAnalyticsMtd entry, const FrameMapping& mapping, GstAnalyticsMtd& copy) {
  const DetectionEntry detection(entry);
  const GQuark label = gst_analytics_od_mtd_get_obj_type(&entry);
#if GST_CHECK_VERSION(1, 26, 0)
  if (detection.rotation != 0) {
    // Clipping would move the centre of rotation.
    const Rect area = mapping.map(detection.area);
    return gst_analytics_relation_meta_add_oriented_od_mtd(copy.meta, label, area.x, area.y, area.width,
                                                           area.height, detection.rotation, detection.score,
                                                           &copy);
  }
#endif
  const Rect area = mapping.map_visible(detection.area);
  return gst_analytics_relation_meta_add_od_mtd(copy.meta, label, area.x, area.y, area.width, area.height,
                                                detection.score, &copy);
}

#if GST_CHECK_VERSION(1, 26, 0)
// The mask stays whole, so its location may extend beyond the frame. GStreamer has no getter for its type.
bool copy_segmentation(const GstAnalyticsMtd& entry, const FrameMapping& mapping, GstAnalyticsMtd& copy) {
  Point origin{};
  guint width = 0;
  guint height = 0;
  GstBuffer* mask = gst_analytics_segmentation_mtd_get_mask(&entry, &origin.x, &origin.y, &width, &height);
  std::vector<guint> region_ids(gst_analytics_segmentation_mtd_get_region_count(&entry));
  for (size_t i = 0; i < region_ids.size(); ++i)
    region_ids[i] = gst_analytics_segmentation_mtd_get_region_id(&entry, i);
  const Rect area = mapping.map({origin.x, origin.y, static_cast<int>(width), static_cast<int>(height)});
  return gst_analytics_relation_meta_add_segmentation_mtd(copy.meta, mask, GST_SEGMENTATION_TYPE_SEMANTIC,
                                                          region_ids.size(), region_ids.data(), area.x,
                                                          area.y, area.width, area.height, &copy);
}
#endif

// Copies an entry of any type as GStreamer does: its bytes, and then the type's own transform.
bool copy_opaque_entry(GstBuffer* buffer, GstAnalyticsMtd entry, GstAnalyticsMtd& copy) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): an entry's type is the address of its implementation
  const auto* implementation =
      reinterpret_cast<const GstAnalyticsMtdImpl*>(gst_analytics_mtd_get_mtd_type(&entry));
  if (implementation == nullptr) return false;  // The entry was removed
  const gsize size = gst_analytics_mtd_get_size(&entry);
  void* data = gst_analytics_relation_meta_add_mtd(copy.meta, implementation, size, &copy);
  if (data == nullptr) return false;
  std::memcpy(data, gst_analytics_relation_meta_get_mtd_data(entry.meta, entry.id), size);
  GstMetaTransformCopy whole_buffer{.region = FALSE, .offset = 0, .size = G_MAXSIZE};
  return implementation->mtd_meta_transform == nullptr ||
         implementation->mtd_meta_transform(buffer, &copy, buffer, _gst_meta_transform_copy, &whole_buffer);
}

bool copy_entry(GstBuffer* buffer, const GstAnalyticsMtd& entry, const FrameMapping& mapping,
                GstAnalyticsMtd& copy) {
  if (is_detection(entry)) return copy_detection(entry, mapping, copy);
#if GST_CHECK_VERSION(1, 26, 0)
  if (gst_analytics_mtd_get_mtd_type(&entry) == gst_analytics_segmentation_mtd_get_mtd_type())
    return copy_segmentation(entry, mapping, copy);
#endif
  return copy_opaque_entry(buffer, entry, copy);
}

}  // namespace

void transform_analytics_metas(GstBuffer* in, GstBuffer* out, const FrameMapping& mapping) {
  // GStreamer 1.28.1's copy of a meta has lost its object detections.
  while (GstMeta* copy = gst_buffer_get_meta(out, GST_ANALYTICS_RELATION_META_API_TYPE))
    gst_buffer_remove_meta(out, copy);
  for (auto* original : get_metas<GstAnalyticsRelationMeta>(in, GST_ANALYTICS_RELATION_META_API_TYPE)) {
    std::vector<GstAnalyticsMtd> entries;
    gpointer iteration_state = nullptr;
    for (GstAnalyticsMtd entry;
         gst_analytics_relation_meta_iterate(original, &iteration_state, GST_ANALYTICS_MTD_TYPE_ANY, &entry);)
      entries.push_back(entry);

    GstAnalyticsRelationMeta* rebuilt = gst_buffer_add_analytics_relation_meta(out);
    std::map<guint, guint> new_ids;
    for (const GstAnalyticsMtd& entry : entries) {
      GstAnalyticsMtd copy{.id = 0, .meta = rebuilt};
      if (is_visible(entry, entries, mapping) && copy_entry(out, entry, mapping, copy))
        new_ids[entry.id] = copy.id;
    }
    for (const auto& [first_id, new_first_id] : new_ids) {
      for (const auto& [second_id, new_second_id] : new_ids) {
        const GstAnalyticsRelTypes relation =
            gst_analytics_relation_meta_get_relation(original, first_id, second_id);
        if (relation != GST_ANALYTICS_REL_TYPE_NONE)
          gst_analytics_relation_meta_set_relation(rebuilt, relation, new_first_id, new_second_id);
      }
    }
  }
}

}  // namespace cudafilters
