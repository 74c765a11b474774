// From a decoded video track to upright frames in a format that the elements accept.
#pragma once

#include <optional>

#include "gst_util.h"

namespace transcode {

struct VideoInputSettings {
  std::optional<int> counts_row;  // Reinterprets YUY2 as GRAY16_LE, from this row down
  bool needs_alpha = false;
};

// Muxers need both, but elementary streams have no timestamps and stills no duration. At a variable frame
// rate h264parse replaces each duration with 1 ns, which hides an MP4's last frame.
void fill_missing_timestamps(GstPad* pad, const GstVideoInfo& info);

// Adds only the elements that the track needs, since they take no CUDAMemory. Returns the last source pad.
GstPad* append_video_input(GstElement* bin, GstPad* decoded, const VideoInputSettings& settings);

}  // namespace transcode
