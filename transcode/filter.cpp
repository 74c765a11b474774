#include "filter.h"

namespace transcode {
namespace {

// GObject only logs a property value that is out of range, and keeps the default. This turns that into Error.
void throw_on_gobject_warning(const std::function<void()>& body) {
  static std::string warning;
  const guint handler = g_log_set_handler(
      "GLib-GObject", static_cast<GLogLevelFlags>(G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL),
      [](const gchar* /*domain*/, GLogLevelFlags /*level*/, const gchar* text, gpointer /*data*/) {
        warning = text;
      },
      nullptr);
  body();
  g_log_remove_handler("GLib-GObject", handler);
  if (!warning.empty()) throw Error(warning);
}

GstElement* add_chain(GstElement* parent, const char* option, const std::string& description) {
  GError* error = nullptr;
  GstElement* bin = nullptr;
  throw_on_gobject_warning([&] {
    bin = gst_parse_bin_from_description_full(description.c_str(), FALSE, nullptr,
                                              GST_PARSE_FLAG_FATAL_ERRORS, &error);
  });
  if (error != nullptr) throw Error(std::format("{}: {}", option, Owned<GError>(error)->message));
  add_child(parent, bin);
  return bin;
}

GstElement* find_element(GstElement* filter, const std::string& name) {
  GstElement* element = get_child(filter, name.c_str());
  if (element == nullptr) throw Error(std::format("The filter has no element with name={}", name));
  return element;
}

std::string describe_values(GParamSpec* property) {
  if (G_IS_PARAM_SPEC_DOUBLE(property))
    return std::format("{} to {}", G_PARAM_SPEC_DOUBLE(property)->minimum,
                       G_PARAM_SPEC_DOUBLE(property)->maximum);
  if (G_IS_PARAM_SPEC_INT(property))
    return std::format("{} to {}", G_PARAM_SPEC_INT(property)->minimum, G_PARAM_SPEC_INT(property)->maximum);
  if (!G_IS_PARAM_SPEC_ENUM(property)) return std::format("a {}", g_type_name(property->value_type));
  std::string nicks;
  for (const GEnumValue* value = G_PARAM_SPEC_ENUM(property)->enum_class->values; value->value_nick; ++value)
    nicks += std::format("{}{}", nicks.empty() ? "one of " : ", ", value->value_nick);
  return nicks;
}

void set_property(GstElement* element, const std::string& name, const std::string& text) {
  const char* factory_name = GST_OBJECT_NAME(gst_element_get_factory(element));
  GParamSpec* property = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name.c_str());
  if (property == nullptr || !(property->flags & G_PARAM_WRITABLE))
    throw Error(std::format("{} has no writable property \"{}\"", factory_name, name));
  GValue value = G_VALUE_INIT;
  g_value_init(&value, property->value_type);
  if (!gst_value_deserialize_with_pspec(&value, text.c_str(), property) ||
      g_param_value_validate(property, &value)) {
    throw Error(
        std::format("{}={} is invalid: {} expects {}", name, text, factory_name, describe_values(property)));
  }
  g_object_set_property(G_OBJECT(element), name.c_str(), &value);
  g_value_unset(&value);
}

void add_ghost_pad(GstElement* bin, const std::string& name, GstPad* target) {
  gst_element_add_pad(bin, gst_ghost_pad_new(name.c_str(), target));
}

}  // namespace

GstElement* add_filter(GstElement* parent, const Options& options) {
  if (!has_element("cudatonemap"))
    throw Error("The cudafilters plugin is not installed or in GST_PLUGIN_PATH");
  GstElement* filter = add_chain(
      parent, "--filter",
      std::format("{0} name=filter-input ! {1} ! {0} name=filter-output", kFrameQueue, options.filter));
  add_ghost_pad(filter, "sink", get_pad(get_child(filter, "filter-input"), "sink"));
  add_ghost_pad(filter, "src", get_pad(get_child(filter, "filter-output"), "src"));
  for (const Assignment& property : options.properties)
    set_property(find_element(filter, property.element), property.member, property.value);
  for (const Assignment& input : options.extra_inputs) {
    GstElement* element = find_element(filter, input.element);
    if (get_pad(element, input.member.c_str()) == nullptr)
      const Owned<GstPad> requested_pad(gst_element_request_pad_simple(element, input.member.c_str()));
    GstPad* pad = get_pad(element, input.member.c_str());
    if (pad == nullptr || !GST_PAD_IS_SINK(pad) || gst_pad_is_linked(pad))
      throw Error(std::format("{} has no unlinked sink pad \"{}\"", input.element, input.member));
    add_ghost_pad(filter, get_extra_pad_name(input), pad);
  }
  return filter;
}

GstElement* get_last_element(GstElement* filter) {
  return GST_PAD_PARENT(GST_PAD_PEER(get_pad(get_child(filter, "filter-output"), "sink")));
}

GstElement* add_sink(GstElement* parent, const Options& options) {
  GstElement* sink =
      add_chain(parent, "--sink", std::format("{} name=sink-input ! {}", kFrameQueue, options.sink));
  if (!GST_OBJECT_FLAG_IS_SET(sink, GST_ELEMENT_FLAG_SINK)) throw Error("--sink must end in a sink element");
  add_ghost_pad(sink, "sink", get_pad(get_child(sink, "sink-input"), "sink"));
  return sink;
}

}  // namespace transcode
