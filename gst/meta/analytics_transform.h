// Exists from GStreamer 1.24 on.
#pragma once

#include "meta/frame_mapping.h"

namespace cudafilters {

// Maps the object detections and segmentations of `in` to the pixels of `out`, in place of its own, and keeps
// the other entries and the relations. A detection outside the output is removed, with the entries that
// describe only such ones.
void transform_analytics_metas(GstBuffer* in, GstBuffer* out, const FrameMapping& mapping);

}  // namespace cudafilters
