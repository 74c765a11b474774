// Follows a stream's image-orientation tag.
#pragma once

#include <gst/video/video.h>

namespace cudafilters {

// Returns the transform that makes the frames upright after `event` has arrived at the sink pad `pad`.
// `current` is the transform before it.
GstVideoOrientationMethod update_orientation(GstVideoOrientationMethod current, GstPad* pad, GstEvent* event);

}  // namespace cudafilters
