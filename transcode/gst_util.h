// RAII and lambda wrappers for the GStreamer calls that this program uses.
#pragma once

#include <gst/gst.h>
#include <gst/video/video.h>

#include <format>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace transcode {

// what() is the message for the user.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Unref {
  void operator()(GstCaps* caps) const { gst_caps_unref(caps); }
  void operator()(GstBuffer* buffer) const { gst_buffer_unref(buffer); }
  void operator()(GstEvent* event) const { gst_event_unref(event); }
  void operator()(GstMessage* message) const { gst_message_unref(message); }
  void operator()(GstIterator* iterator) const { gst_iterator_free(iterator); }
  void operator()(GError* error) const { g_error_free(error); }
  void operator()(gchar* text) const { g_free(text); }
  void operator()(gpointer object) const { gst_object_unref(object); }
};

template <class T>
using Owned = std::unique_ptr<T, Unref>;

// Writes one line to stderr, unless the same line has been written before.
void print_notice(const std::string& text);

// An element that is added to the pipeline stays in the NULL state, whatever other threads do to the
// pipeline, until start_new_elements(). That starts the sinks first, so that nothing pushes into a stopped
// element.
void add_child(GstElement* parent, GstElement* element);
void start_new_elements(GstElement* pipeline);

// Parses `description`, which must contain no user text, into a bin with ghost pads, and adds it to `parent`.
// The pointers that these functions return are borrowed from the parent.
GstElement* add_bin(GstElement* parent, const std::string& description);
GstElement* add_element(GstElement* parent, const char* factory_name);
GstElement* get_child(GstElement* bin, const char* name);
GstPad* get_pad(GstElement* element, const char* name);

// Throws Error if the pads have no format in common.
void link_pads(GstPad* source, GstPad* sink);
// Links `source` to the "sink" pad of `element`, and returns the element's "src" pad.
GstPad* append_element(GstPad* source, GstElement* element);
// Returns the next source pad upstream of the source pad `pad`, through bins and elements, or null.
Owned<GstPad> get_upstream_pad(GstPad* pad);

// Returns the current caps of `pad`, or the caps that it can negotiate if it has none.
Owned<GstCaps> get_caps(GstPad* pad);
// Throws Error unless `pad` carries raw video.
GstVideoInfo get_video_info(GstPad* pad);
std::string get_media_type(const GstCaps* caps);
// Returns an empty string if the first structure has no such string field.
std::string get_string_field(const GstCaps* caps, const char* field);
bool has_element(const char* factory_name);
bool template_accepts(const char* factory_name, const GstCaps* caps);

// Runs `body`. Posts an exception as an error message from `element`, since it must not unwind into C.
void catch_to_bus(GstElement* element, const std::function<void()>& body);

gulong add_probe(GstPad* pad, GstPadProbeType type,
                 std::function<GstPadProbeReturn(GstPadProbeInfo*)> callback);
// Calls edit_caps(caps) with a writable copy of each caps event's caps, and forwards the result in its place.
void add_caps_probe(GstPad* pad, std::function<void(GstCaps*)> edit_caps);
void replace_event(GstPadProbeInfo* info, GstEvent* event);

}  // namespace transcode
