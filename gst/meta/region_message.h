// The element message that reports a frame's regions.
#pragma once

#include <span>

#include "base/filter.h"

namespace cudafilters {

// Returns a structure with the fields x, y, width and height.
inline Owned<GstStructure> make_rect_structure(const char* name, const Rect& area) {
  return Owned<GstStructure>(gst_structure_new(name, "x", G_TYPE_INT, area.x, "y", G_TYPE_INT, area.y,
                                               "width", G_TYPE_INT, area.width, "height", G_TYPE_INT,
                                               area.height, nullptr));
}

// Returns the content of the message `name`: the times of `frame`, and the array `regions`. A Region has an
// `area` and a `score`.
template <class Region>
Owned<GstStructure> make_regions_message(const char* name, const Frame& frame,
                                         std::span<const Region> regions) {
  GValue array = G_VALUE_INIT;
  gst_value_array_init(&array, regions.size());
  for (const Region& region : regions) {
    Owned<GstStructure> structure = make_rect_structure("region", region.area);
    gst_structure_set(structure.get(), "score", G_TYPE_DOUBLE, static_cast<double>(region.score), nullptr);
    GValue item = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&item, GST_TYPE_STRUCTURE), structure.release());
    gst_value_array_append_and_take_value(&array, &item);
  }
  Owned<GstStructure> message(
      gst_structure_new(name, "timestamp", G_TYPE_UINT64, GST_BUFFER_PTS(frame.buffer), "stream-time",
                        G_TYPE_UINT64, frame.stream_time, "running-time", G_TYPE_UINT64, frame.running_time,
                        "duration", G_TYPE_UINT64, GST_BUFFER_DURATION(frame.buffer), nullptr));
  gst_structure_take_value(message.get(), "regions", &array);
  return message;
}

inline void post_element_message(GstElement* element, Owned<GstStructure> content) {
  gst_element_post_message(element, gst_message_new_element(GST_OBJECT(element), content.release()));
}

}  // namespace cudafilters
