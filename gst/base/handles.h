// Owning smart pointers for GStreamer objects.
#pragma once

#include <gst/gst.h>

#include <memory>

GST_DEBUG_CATEGORY_EXTERN(cudafilters_debug);
#define GST_CAT_DEFAULT cudafilters_debug

namespace cudafilters {

struct Unref {
  void operator()(GstCaps* caps) const { gst_caps_unref(caps); }
  void operator()(GstBuffer* buffer) const { gst_buffer_unref(buffer); }
  void operator()(GstEvent* event) const { gst_event_unref(event); }
  void operator()(GstQuery* query) const { gst_query_unref(query); }
  void operator()(GstMessage* message) const { gst_message_unref(message); }
  void operator()(GstSample* sample) const { gst_sample_unref(sample); }
  void operator()(GstStructure* structure) const { gst_structure_free(structure); }
  void operator()(GstIterator* iterator) const { gst_iterator_free(iterator); }
  void operator()(gchar* text) const { g_free(text); }
  void operator()(gpointer object) const { gst_object_unref(object); }
};

template <class T>
using Owned = std::unique_ptr<T, Unref>;

// Returns whether `predicate` is true for any object that `iterator` yields. Returns false if `iterator` is
// null.
template <class T, class Predicate>
bool any_of(Owned<GstIterator> iterator, Predicate predicate) {
  const auto compare = [](gconstpointer item, gconstpointer data) {
    return (*static_cast<const Predicate*>(data))(
               static_cast<T*>(g_value_get_object(static_cast<const GValue*>(item))))
               ? 0
               : 1;
  };
  GValue found = G_VALUE_INIT;
  if (!iterator || !gst_iterator_find_custom(iterator.get(), compare, &found, &predicate)) return false;
  g_value_unset(&found);
  return true;
}

}  // namespace cudafilters
