#include "caps/format_field.h"

namespace cudafilters {

void append_with_format(GstCaps* caps, const GstStructure* structure, const char* format) {
  GstStructure* copy = gst_structure_copy(structure);
  gst_structure_set(copy, "format", G_TYPE_STRING, format, nullptr);
  gst_caps_append_structure(caps, copy);
}

bool is_format_allowed(const GstStructure* structure, const char* format) {
  const Owned<GstStructure> format_only(
      gst_structure_new(gst_structure_get_name(structure), "format", G_TYPE_STRING, format, nullptr));
  return gst_structure_can_intersect(structure, format_only.get());
}

}  // namespace cudafilters
