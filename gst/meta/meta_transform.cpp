#include "meta/meta_transform.h"

#include <gst/video/video.h>

#include <tuple>

#include "base/handles.h"
#include "meta/analytics_transform.h"
#include "meta/detection_marker.h"
#include "meta/metas.h"

namespace cudafilters {
namespace {

void transform_regions(GstBuffer* buffer, const FrameMapping& mapping) {
  for (auto* region :
       get_metas<GstVideoRegionOfInterestMeta>(buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    const Rect area = mapping.map_visible(get_roi_rect(*region));
    std::tie(region->x, region->y, region->w, region->h) =
        std::tuple(area.x, area.y, area.width, area.height);
    if (area.empty()) gst_buffer_remove_meta(buffer, &region->meta);
  }
}

// A rectangle may extend beyond the frame, so its pixels need no cropping.
void transform_overlays(GstBuffer* buffer, const FrameMapping& mapping) {
  for (auto* meta :
       get_metas<GstVideoOverlayCompositionMeta>(buffer, GST_VIDEO_OVERLAY_COMPOSITION_META_API_TYPE)) {
    GstVideoOverlayComposition* composition = gst_video_overlay_composition_new(nullptr);
    for (guint i = 0; i < gst_video_overlay_composition_n_rectangles(meta->overlay); ++i) {
      GstVideoOverlayRectangle* original = gst_video_overlay_composition_get_rectangle(meta->overlay, i);
      Point origin{};
      guint width = 0;
      guint height = 0;
      gst_video_overlay_rectangle_get_render_rectangle(original, &origin.x, &origin.y, &width, &height);
      const Rect area{origin.x, origin.y, static_cast<int>(width), static_cast<int>(height)};
      if (mapping.map_visible(area).empty()) continue;
      const Rect mapped = mapping.map(area);
      GstVideoOverlayRectangle* copy = gst_video_overlay_rectangle_copy(original);
      gst_video_overlay_rectangle_set_render_rectangle(copy, mapped.x, mapped.y, mapped.width, mapped.height);
      gst_video_overlay_composition_add_rectangle(composition, copy);
      gst_video_overlay_rectangle_unref(copy);
    }
    gst_buffer_remove_meta(buffer, &meta->meta);
    if (gst_video_overlay_composition_n_rectangles(composition) > 0)
      gst_buffer_add_video_overlay_composition_meta(buffer, composition);
    gst_video_overlay_composition_unref(composition);
  }
}

}  // namespace

void copy_analytics_metas([[maybe_unused]] GstBuffer* in, [[maybe_unused]] GstBuffer* out,
                          [[maybe_unused]] const Rect& bounds) {
#ifdef CF_HAVE_GST_ANALYTICS
  transform_analytics_metas(in, out, {Window::from_rect(bounds), {bounds.width, bounds.height}});
#endif
}

void transform_positional_metas(GstBuffer* out, const FrameMapping& mapping) {
  transform_regions(out, mapping);
  transform_overlays(out, mapping);
#ifdef CF_HAVE_GST_ANALYTICS
  // An analytics meta cannot be edited, and a buffer holds only one.
  const Owned<GstBuffer> mapped(gst_buffer_new());
  transform_analytics_metas(out, mapped.get(), mapping);
  copy_analytics_metas(mapped.get(), out, {0, 0, mapping.output_size.width, mapping.output_size.height});
#else
  check_no_analytics_meta(out);
#endif
  resize_detection_markers(out, mapping.output_size);
}

}  // namespace cudafilters
