// Lets a consumer tell a frame without detections from a frame whose detections were lost.
//
// A detector announces itself with a sticky event, which every element forwards, and marks each frame with a
// meta that has the tags of a region meta, so an element that drops region metas drops the marker too.
#pragma once

#include <optional>

#include "base/handles.h"
#include "core/geometry.h"

namespace cudafilters {

// Marks the writable `buffer`, a frame of `frame_size`, as holding the complete result of `detector` for
// `label`, even if that is empty. Pushes the sticky event unless the source pad of `detector` has it. Call it
// from Filter::finish_frame() for every frame.
void add_detection_marker(GstElement* detector, GstBuffer* buffer, const char* label, Size frame_size);

// Returns the label that `event` announces, or nullopt if it is not a detector's sticky event.
std::optional<GQuark> parse_detector_event(GstEvent* event);

// Throws Error unless `buffer`, a frame of `frame_size`, has a marker for `label` that followed every change
// of size.
void check_detection_marker(GstBuffer* buffer, GQuark label, Size frame_size);

// Records that the regions of `buffer` were transformed to a frame of `frame_size`.
void resize_detection_markers(GstBuffer* buffer, Size frame_size);

}  // namespace cudafilters
