// The user's chains: --filter with its properties, and --sink.
#pragma once

#include "gst_util.h"
#include "options.h"

namespace transcode {

// Holds few frames, since hardware decoders and cameras have small buffer pools.
constexpr const char* kFrameQueue = "queue max-size-buffers=2 max-size-bytes=0 max-size-time=0";

// Each adds a bin to `parent`. They throw Error for an unknown element or property, or an invalid value.
// The filter has the pads "sink" and "src", and the ghost pad get_extra_pad_name() of each extra input.
GstElement* add_filter(GstElement* parent, const Options& options);
GstElement* add_sink(GstElement* parent, const Options& options);

// Returns the last element of the user's chain in `filter`.
GstElement* get_last_element(GstElement* filter);

inline std::string get_extra_pad_name(const Assignment& input) { return input.element + "_" + input.member; }

}  // namespace transcode
