#include "caps/stream_format.h"

#include <string>

#include "caps/colorimetry.h"
#include "caps/memory_feature.h"
#include "core/error.h"

namespace cudafilters {

StreamFormat::StreamFormat(const GstCaps* caps, GstVideoTransferFunction transfer) {
  if (!gst_video_info_from_caps(&info, caps)) {
    throw Error(std::string("These caps do not describe raw video: ") +
                Owned<gchar>(gst_caps_to_string(caps)).get());
  }
  descriptor.format = get_pixel_format(GST_VIDEO_INFO_NAME(&info));
  descriptor.width = info.width;
  descriptor.height = GST_VIDEO_INFO_FIELD_HEIGHT(&info);
  descriptor.interlaced = info.interlace_mode == GST_VIDEO_INTERLACE_MODE_INTERLEAVED;
  GstVideoColorimetry parsed = parse_colorimetry(gst_caps_get_structure(caps, 0));
  if (transfer != GST_VIDEO_TRANSFER_UNKNOWN) parsed.transfer = transfer;
  descriptor.color = resolve_colorimetry(parsed, descriptor);
  // Without the field GStreamer assumes JPEG's siting up to 576 rows, although few such videos have it.
  if (gst_structure_has_field(gst_caps_get_structure(caps, 0), "chroma-site")) {
    chroma_siting = {(info.chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED) != 0,
                     (info.chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED) != 0};
  }
  is_cuda_memory = has_cuda_memory_feature(caps);

  GstVideoContentLightLevel light_level;
  if (gst_video_content_light_level_from_caps(&light_level, caps))
    max_content_light = light_level.max_content_light_level;
  GstVideoMasteringDisplayInfo display;
  if (gst_video_mastering_display_info_from_caps(&display, caps))
    mastering_peak = display.max_display_mastering_luminance * 1e-4;
}

FrameView StreamFormat::get_descriptor(GstBuffer* buffer) const {
  FrameView result = descriptor;
  if (info.interlace_mode == GST_VIDEO_INTERLACE_MODE_MIXED)
    result.interlaced = GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED);
  return result;
}

bool StreamFormat::has_default_layout(GstBuffer* buffer) const {
  const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer);
  for (guint plane = 0; meta != nullptr && plane < meta->n_planes; ++plane) {
    if (meta->stride[plane] != info.stride[plane] || meta->offset[plane] != info.offset[plane]) return false;
  }
  return true;
}

}  // namespace cudafilters
