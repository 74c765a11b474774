// Prints the regions in the messages of cudasaliency, and raises max-regions while the pipeline is playing.
#include <gst/gst.h>

namespace {

void print_regions(const GstStructure* structure) {
  GstClockTime timestamp = 0;
  gst_structure_get_uint64(structure, "timestamp", &timestamp);
  const GValue* regions = gst_structure_get_value(structure, "regions");
  for (guint i = 0; i < gst_value_array_get_size(regions); ++i) {
    gchar* text = gst_structure_to_string(gst_value_get_structure(gst_value_array_get_value(regions, i)));
    g_print("%" GST_TIME_FORMAT " #%u %s\n", GST_TIME_ARGS(timestamp), i + 1, text);
    g_free(text);
  }
}

}  // namespace

int main(int argc, char** argv) {
  gst_init(&argc, &argv);
  GstElement* pipeline = gst_parse_launch_full(
      "videotestsrc is-live=true pattern=ball num-buffers=60 ! "
      "cudasaliency name=saliency output=passthrough post-messages=true max-regions=1 ! fakesink",
      nullptr, GST_PARSE_FLAG_FATAL_ERRORS, nullptr);
  if (pipeline == nullptr) {
    g_printerr("cudasaliency was not found. Install the plugin, or set GST_PLUGIN_PATH.\n");
    return 1;
  }
  GstElement* saliency = gst_bin_get_by_name(GST_BIN(pipeline), "saliency");
  GstBus* bus = gst_element_get_bus(pipeline);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);

  int frame_count = 0;
  GstMessageType type = GST_MESSAGE_UNKNOWN;
  while (type != GST_MESSAGE_EOS && type != GST_MESSAGE_ERROR) {
    GstMessage* message = gst_bus_timed_pop(bus, GST_CLOCK_TIME_NONE);
    type = GST_MESSAGE_TYPE(message);
    if (gst_message_has_name(message, "cudasaliency")) {
      print_regions(gst_message_get_structure(message));
      if (++frame_count == 30) g_object_set(saliency, "max-regions", 3, "threshold", 0.0, nullptr);
    }
    gst_message_unref(message);
  }

  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(bus);
  gst_object_unref(saliency);
  gst_object_unref(pipeline);
  return type == GST_MESSAGE_EOS ? 0 : 1;
}
