// A pad probe on an HEVC stream that attaches each frame's FrameColor, and corrects the caps' colorimetry.
#pragma once

#include <gst/gst.h>

namespace cudafilters {

// `sink_pad` must receive whole access units.
void add_color_probe(GstPad* sink_pad);

// Returns a reference to the sink pad of the HEVC decoder upstream of `sink_pad`. Returns null if there is
// none, or if its stream already passes a color probe.
GstPad* find_unprobed_hevc_decoder_pad(GstPad* sink_pad);

}  // namespace cudafilters
