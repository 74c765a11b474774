#pragma once

#include "base/handles.h"

namespace cudafilters {

// Returns the tag event without its binary tags: cover images, previews, attachments and private data.
inline Owned<GstEvent> remove_binary_tags(Owned<GstEvent> event) {
  GstTagList* tags = nullptr;
  gst_event_parse_tag(event.get(), &tags);
  GstTagList* filtered = gst_tag_list_copy(tags);
  for (int i = 0; i < gst_tag_list_n_tags(tags); ++i) {
    const char* name = gst_tag_list_nth_tag_name(tags, i);
    const GType type = gst_tag_get_type(name);
    if (type == GST_TYPE_SAMPLE || type == GST_TYPE_BUFFER) gst_tag_list_remove_tag(filtered, name);
  }
  Owned<GstEvent> result(gst_event_new_tag(filtered));
  gst_event_set_seqnum(result.get(), gst_event_get_seqnum(event.get()));
  return result;
}

}  // namespace cudafilters
