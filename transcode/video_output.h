// From the filter's output to SDR frames of the size, format and range that the encoder is given.
#pragma once

#include "encoding.h"
#include "gst_util.h"

namespace transcode {

// Links `filtered` to the pad "sink" of `consumer`, which is the bin of `encoder`, or --sink if that is null.
// `decoded` describes the frames before the filter.
void link_video_output(GstElement* bin, GstPad* filtered, GstElement* consumer, const VideoEncoder* encoder,
                       const GstVideoInfo& decoded, const Options& options);

}  // namespace transcode
