// Negotiates an output size that differs from the input's.
#pragma once

#include <gst/video/video.h>

#include "core/geometry.h"

namespace cudafilters {

// Removes the width, the height and the pixel aspect ratio.
void remove_size_fields(GstStructure* structure);

// Fixates the width, height and pixel aspect ratio of `out` for an image of `source` pixels, which have the
// pixel aspect ratio of `in`. It preserves the display aspect ratio if `out` allows that, and then the pixel
// aspect ratio, and then the height. A side that it computes is even.
void fixate_output_size(const GstStructure* in, Size source, GstStructure* out);

// Returns the largest centred rectangle of `out` that has the display aspect ratio of `source` pixels of
// `in`. Its origin is even. A border that rounding alone would cause is omitted.
Rect get_letterbox_area(const GstVideoInfo& in, Size source, const GstVideoInfo& out);

}  // namespace cudafilters
