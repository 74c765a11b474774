#pragma once

#include "meta/frame_mapping.h"

namespace cudafilters {

// Replaces the analytics metas of the writable `out` with copies of those of `in`, whose frame is `bounds`.
// GStreamer 1.28.1's own copy of such a meta loses its object detections.
void copy_analytics_metas(GstBuffer* in, GstBuffer* out, const Rect& bounds);

// Maps the region, overlay composition and analytics metas of the writable `out` to its pixels, and removes
// what lies outside the output. Throws Error if it has analytics metas that this build cannot read.
void transform_positional_metas(GstBuffer* out, const FrameMapping& mapping);

}  // namespace cudafilters
