// Interprets and transforms GstVideoCropMeta, which has two uses.
//
// If the crop has the size that the caps state, the frame is that rectangle of a larger buffer. Otherwise the
// frame is the whole buffer, and the crop tells downstream which part to show.
#pragma once

#include "caps/stream_format.h"
#include "meta/frame_mapping.h"

namespace cudafilters {

// Returns the part of the buffer that its crop meta selects, or the whole frame without one.
Rect get_crop_rect(GstBuffer* buffer, const StreamFormat& format);

// Returns the rectangle of the buffer that holds the frame of `format`.
Rect get_frame_rect(GstBuffer* buffer, const StreamFormat& format);

// Returns whether the buffer's crop meta, if any, lies within the frame at the buffer's origin.
bool is_crop_within_frame(GstBuffer* buffer, const StreamFormat& format);

// Sets the crop meta of `out`, a new buffer that shows the frame in `in` through `mapping`.
void transform_crop_meta(GstBuffer* in, const StreamFormat& in_format, const FrameMapping& mapping,
                         GstBuffer* out);

}  // namespace cudafilters
