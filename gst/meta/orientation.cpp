#include "meta/orientation.h"

#include "base/handles.h"

namespace cudafilters {
namespace {

// Returns whether an element upstream of `pad`, such as videoflip, is set to rotate the frames. Such an
// element forwards the tag unchanged, unless it is in automatic mode on a recent GStreamer.
bool is_rotated_upstream(GstPad* pad) {
  for (Owned<GstPad> source(gst_pad_get_peer(pad)); source;) {
    const Owned<GstElement> element(gst_pad_get_parent_element(source.get()));
    if (element && GST_IS_VIDEO_DIRECTION(element.get())) {
      GstVideoOrientationMethod direction = GST_VIDEO_ORIENTATION_IDENTITY;
      g_object_get(element.get(), "video-direction", &direction, nullptr);
      if (direction != GST_VIDEO_ORIENTATION_IDENTITY && direction != GST_VIDEO_ORIENTATION_CUSTOM)
        return true;
    }
    const Owned<GstPad> sink(gst_pad_get_single_internal_link(source.get()));
    source.reset(sink ? gst_pad_get_peer(sink.get()) : nullptr);
  }
  return false;
}

}  // namespace

GstVideoOrientationMethod update_orientation(GstVideoOrientationMethod current, GstPad* pad,
                                             GstEvent* event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) return GST_VIDEO_ORIENTATION_IDENTITY;
  if (GST_EVENT_TYPE(event) != GST_EVENT_TAG) return current;
  GstTagList* tags = nullptr;
  gst_event_parse_tag(event, &tags);
  GstVideoOrientationMethod tagged = current;
  if (!gst_video_orientation_from_tag(tags, &tagged)) return current;
  return is_rotated_upstream(pad) ? GST_VIDEO_ORIENTATION_IDENTITY : tagged;
}

}  // namespace cudafilters
