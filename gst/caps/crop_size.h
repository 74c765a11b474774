// Negotiates the size of a crop that has a given display aspect ratio.
#pragma once

#include "caps/stream_format.h"

namespace cudafilters {

struct AspectRatio {
  int numerator, denominator;
};

// Appends to `caps` what the opposite pad supports when the pad of `direction` has `structure`. The output
// prefers the largest crop without scaling, and may have any size.
void append_crop_caps(GstPadDirection direction, const GstStructure* structure, AspectRatio aspect_ratio,
                      GstCaps* caps);

// Fixates the size of `out`. A scaled output gets square pixels if it allows them.
void fixate_crop_size(const GstStructure* in, AspectRatio aspect_ratio, GstStructure* out);

// Returns the ratio of width to height, in pixels of `in`, of a window that fills `out` without distortion.
double get_window_aspect_ratio(const StreamFormat& in, const StreamFormat& out);

}  // namespace cudafilters
