#include "meta/crop_meta.h"

namespace cudafilters {

Rect get_crop_rect(GstBuffer* buffer, const StreamFormat& format) {
  const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(buffer);
  if (crop == nullptr) return format.descriptor.get_bounds();
  const auto to_int = [](guint value) { return static_cast<int>(min<guint>(value, G_MAXINT / 2)); };
  const GstVideoMeta* video = gst_buffer_get_video_meta(buffer);
  const Rect allocated = video != nullptr ? Rect{0, 0, to_int(video->width), to_int(video->height)}
                                          : Rect{0, 0, format.info.width, format.info.height};
  const Rect selected =
      Rect{to_int(crop->x), to_int(crop->y), to_int(crop->width), to_int(crop->height)}.intersect(allocated);
  return selected.empty() ? format.descriptor.get_bounds() : selected;
}

Rect get_frame_rect(GstBuffer* buffer, const StreamFormat& format) {
  const Rect crop = get_crop_rect(buffer, format);
  return crop.width == format.descriptor.width && crop.height == format.descriptor.height
             ? crop
             : format.descriptor.get_bounds();
}

bool is_crop_within_frame(GstBuffer* buffer, const StreamFormat& format) {
  const Rect crop = get_crop_rect(buffer, format);
  return crop.intersect(format.descriptor.get_bounds()) == crop;
}

void transform_crop_meta(GstBuffer* in, const StreamFormat& in_format, const FrameMapping& mapping,
                         GstBuffer* out) {
  if (gst_buffer_get_video_crop_meta(in) == nullptr) return;
  const Rect visible =
      mapping.map_visible(get_crop_rect(in, in_format).to_crop_coordinates(get_frame_rect(in, in_format)));
  if (visible.empty()) return;
  GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(out);
  crop->x = visible.x;
  crop->y = visible.y;
  crop->width = visible.width;
  crop->height = visible.height;
}

}  // namespace cudafilters
