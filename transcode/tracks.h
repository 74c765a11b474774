// Audio, subtitles and tags.
#pragma once

#include "encoding.h"
#include "gst_util.h"

namespace transcode {

// Whether the container takes a compressed audio or subtitle track with these caps as it is.
bool can_copy_track(const GstCaps* caps, const Container& container, const Options& options);

// Appends what an audio or subtitle track needs to enter the container, and returns the last source pad.
// Returns null if the container cannot hold the track.
GstPad* append_track_converter(GstElement* bin, GstPad* track, const Container& container);

// Removes from the tags that pass `pad` those that the output must not carry.
void filter_tags(GstPad* pad, const Options& options);

}  // namespace transcode
