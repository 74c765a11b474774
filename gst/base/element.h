// Registers elements as subclasses of GstCudaFiltersBase, the common GstBaseTransform subclass.
#pragma once

#include "base/filter.h"

namespace cudafilters {

// Registers the element that `info` describes. `info` must have static storage duration.
bool register_element(GstPlugin* plugin, const ElementInfo& info);

// Handles a query on the secondary sink pad `pad`. An allocation query gets `held_buffer_count`, plus
// the frames of the look-ahead, as its minimum buffer count.
bool handle_secondary_sink_query(GstElement* self, GstPad* pad, GstQuery* query, guint held_buffer_count);

}  // namespace cudafilters
