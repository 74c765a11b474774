// cudahdrparse: h265parse followed by the color probe.
#pragma once

#include <gst/gst.h>

namespace cudafilters {

// The element's rank is none until enable_hdr_parse_autoplugging() is called.
bool register_hdr_parse(GstPlugin* plugin);
void enable_hdr_parse_autoplugging();

}  // namespace cudafilters
