// Colorimetry fields of caps.
#pragma once

#include "gst_util.h"

namespace transcode {

// Unlike GstVideoInfo, leaves unknown what the caps do not state.
GstVideoColorimetry get_stated_colorimetry(const GstCaps* caps);
void set_colorimetry(GstCaps* caps, const GstVideoColorimetry& colorimetry);

// Makes a video parser take the range from the bitstream where the container states limited range.
// GStreamer 1.22's qtdemux states that for every colr box.
void prefer_bitstream_range(GstElement* parser);

}  // namespace transcode
