// Helpers for the "format" field of caps, for use in Filter::transform_caps().
#pragma once

#include "base/handles.h"

namespace cudafilters {

// Appends a copy of `structure`, with its format set to `format`, to `caps`.
void append_with_format(GstCaps* caps, const GstStructure* structure, const char* format);

// Returns whether the format field of `structure` is absent or includes `format`.
bool is_format_allowed(const GstStructure* structure, const char* format);

}  // namespace cudafilters
