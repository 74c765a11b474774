#include "gst_util.h"

#include <unistd.h>

#include <mutex>
#include <set>

namespace transcode {

void print_notice(const std::string& text) {
  static std::mutex mutex;
  static std::set<std::string> printed;
  const std::lock_guard lock(mutex);
  const char* erase_progress = isatty(STDERR_FILENO) ? "\r\33[K" : "";
  if (printed.insert(text).second) g_printerr("%s%s\n", erase_progress, text.c_str());
}

void add_child(GstElement* parent, GstElement* element) {
  gst_element_set_locked_state(element, GST_IS_PIPELINE(parent));
  gst_bin_add(GST_BIN(parent), element);
}

void start_new_elements(GstElement* pipeline) {
  const Owned<GstIterator> elements(gst_bin_iterate_sorted(GST_BIN(pipeline)));
  const auto start = [](const GValue* item, gpointer /*data*/) {
    GstElement* element = GST_ELEMENT(g_value_get_object(item));
    if (gst_element_set_locked_state(element, FALSE)) gst_element_sync_state_with_parent(element);
  };
  while (gst_iterator_foreach(elements.get(), start, nullptr) == GST_ITERATOR_RESYNC)
    gst_iterator_resync(elements.get());
}

GstElement* add_bin(GstElement* parent, const std::string& description) {
  GError* error = nullptr;
  GstElement* bin = gst_parse_bin_from_description_full(description.c_str(), TRUE, nullptr,
                                                        GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (error != nullptr) throw Error(Owned<GError>(error)->message);
  add_child(parent, bin);
  return bin;
}

GstElement* add_element(GstElement* parent, const char* factory_name) {
  GstElement* element = gst_element_factory_make(factory_name, nullptr);
  if (element == nullptr) throw Error(std::format("The GStreamer element {} is not installed", factory_name));
  add_child(parent, element);
  return element;
}

GstElement* get_child(GstElement* bin, const char* name) {
  GstElement* child = gst_bin_get_by_name(GST_BIN(bin), name);
  if (child != nullptr) gst_object_unref(child);
  return child;
}

GstPad* get_pad(GstElement* element, const char* name) {
  GstPad* pad = gst_element_get_static_pad(element, name);
  if (pad != nullptr) gst_object_unref(pad);
  return pad;
}

void link_pads(GstPad* source, GstPad* sink) {
  if (GST_PAD_LINK_SUCCESSFUL(gst_pad_link(source, sink))) return;
  const Owned<GstCaps> caps = get_caps(source);
  throw Error(std::format("The filter or the output does not accept {:.100}",
                          Owned<gchar>(gst_caps_to_string(caps.get())).get()));
}

GstPad* append_element(GstPad* source, GstElement* element) {
  link_pads(source, get_pad(element, "sink"));
  return get_pad(element, "src");
}

Owned<GstPad> get_upstream_pad(GstPad* pad) {
  const Owned<GstIterator> links(gst_pad_iterate_internal_links(pad));
  GValue sink = G_VALUE_INIT;
  if (!links || gst_iterator_next(links.get(), &sink) != GST_ITERATOR_OK) return nullptr;
  Owned<GstPad> peer(gst_pad_get_peer(GST_PAD(g_value_get_object(&sink))));
  g_value_unset(&sink);
  return peer;
}

Owned<GstCaps> get_caps(GstPad* pad) {
  GstCaps* current = gst_pad_get_current_caps(pad);
  return Owned<GstCaps>(current != nullptr ? current : gst_pad_query_caps(pad, nullptr));
}

GstVideoInfo get_video_info(GstPad* pad) {
  const Owned<GstCaps> caps(gst_caps_fixate(get_caps(pad).release()));
  GstVideoInfo info;
  if (!gst_video_info_from_caps(&info, caps.get())) throw Error("the video track has invalid caps");
  return info;
}

std::string get_media_type(const GstCaps* caps) {
  return gst_caps_get_size(caps) > 0 ? gst_structure_get_name(gst_caps_get_structure(caps, 0)) : "";
}

std::string get_string_field(const GstCaps* caps, const char* field) {
  const char* value = gst_structure_get_string(gst_caps_get_structure(caps, 0), field);
  return value != nullptr ? value : "";
}

bool has_element(const char* factory_name) {
  return Owned<GstElementFactory>(gst_element_factory_find(factory_name)) != nullptr;
}

bool template_accepts(const char* factory_name, const GstCaps* caps) {
  const Owned<GstElementFactory> factory(gst_element_factory_find(factory_name));
  return factory && gst_element_factory_can_sink_any_caps(factory.get(), caps);
}

void catch_to_bus(GstElement* element, const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& exception) {
    const Owned<GError> error(g_error_new_literal(GST_CORE_ERROR, GST_CORE_ERROR_FAILED, exception.what()));
    gst_element_post_message(element, gst_message_new_error(GST_OBJECT(element), error.get(), nullptr));
  }
}

gulong add_probe(GstPad* pad, GstPadProbeType type,
                 std::function<GstPadProbeReturn(GstPadProbeInfo*)> callback) {
  using Callback = decltype(callback);
  return gst_pad_add_probe(
      pad, type,
      [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
        return (*static_cast<Callback*>(data))(info);
      },
      new Callback(std::move(callback)), [](gpointer data) { delete static_cast<Callback*>(data); });
}

void add_caps_probe(GstPad* pad, std::function<void(GstCaps*)> edit_caps) {
  add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
            [edit_caps = std::move(edit_caps)](GstPadProbeInfo* info) {
              if (GST_EVENT_TYPE(info->data) != GST_EVENT_CAPS) return GST_PAD_PROBE_OK;
              GstCaps* caps = nullptr;
              gst_event_parse_caps(GST_PAD_PROBE_INFO_EVENT(info), &caps);
              const Owned<GstCaps> copy(gst_caps_copy(caps));
              edit_caps(copy.get());
              replace_event(info, gst_event_new_caps(copy.get()));
              return GST_PAD_PROBE_OK;
            });
}

void replace_event(GstPadProbeInfo* info, GstEvent* event) {
  gst_event_unref(GST_PAD_PROBE_INFO_EVENT(info));
  info->data = event;
}

}  // namespace transcode
