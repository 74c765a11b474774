// Reads and writes region-of-interest metas and, from GStreamer 1.24 on, analytics detections.
#pragma once

#include <gst/video/video.h>

#include <string>
#include <vector>

#include "base/handles.h"
#include "core/geometry.h"

namespace cudafilters {

constexpr const char* kSalientLabel = "salient";
constexpr const char* kFaceLabel = "face";
// Exceeds every frame size, and sums of coordinates cannot overflow an int.
constexpr int kMaxCoordinate = 1 << 24;

struct Detection {
  GQuark label;
  Rect area;
  float score = 1;  // The detector's confidence, above 0 and up to 1; 1 if it states none
};

// Throws Error if the buffer has analytics metas and this build cannot read them.
std::vector<Detection> get_detections(GstBuffer* buffer);

void add_region_meta(GstBuffer* buffer, const char* label, const Rect& area, float score);

Rect get_roi_rect(const GstVideoRegionOfInterestMeta& meta);

// For builds without gstreamer-analytics. Throws Error if `buffer` has analytics metas.
void check_no_analytics_meta(GstBuffer* buffer);

// Parses "<<x,y,width,height>,...>". Blank `text` gives no regions. Throws Error for any other syntax.
std::vector<Rect> parse_regions(const std::string& text);

}  // namespace cudafilters
