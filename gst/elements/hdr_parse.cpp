#include "elements/hdr_parse.h"

#include "base/handles.h"
#include "hevc/color_probe.h"

namespace cudafilters {
namespace {

constexpr const char* kElementName = "cudahdrparse";

// It is a bin, since decodebin3 plugs only one parser.
struct GstCudaHdrParse {
  GstBin parent;
};

struct GstCudaHdrParseClass {
  GstBinClass parent;
};

G_DEFINE_TYPE(GstCudaHdrParse, gst_cuda_hdr_parse, GST_TYPE_BIN)

GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-h265"));
GstStaticPadTemplate source_template = GST_STATIC_PAD_TEMPLATE(
    "src", GST_PAD_SRC, GST_PAD_ALWAYS,
    GST_STATIC_CAPS("video/x-h265,parsed=true,stream-format={hvc1,hev1,byte-stream},alignment=au"));

GstStateChangeReturn change_state(GstElement* self, GstStateChange transition) {
  if (transition == GST_STATE_CHANGE_NULL_TO_READY && GST_BIN_NUMCHILDREN(self) == 0) {
    GST_ELEMENT_ERROR(self, CORE, MISSING_PLUGIN, ("cudahdrparse needs h265parse"), (nullptr));
    return GST_STATE_CHANGE_FAILURE;
  }
  return GST_ELEMENT_CLASS(gst_cuda_hdr_parse_parent_class)->change_state(self, transition);
}

void gst_cuda_hdr_parse_class_init(GstCudaHdrParseClass* klass) {
  GstElementClass* element_class = GST_ELEMENT_CLASS(klass);
  element_class->change_state = change_state;
  gst_element_class_set_static_metadata(
      element_class, "HEVC parser for cudatonemap", "Codec/Parser/Converter/Video",
      "Passes Dolby Vision RPUs, ICtCp and the alternative transfer function to cudatonemap",
      "The cudafilters authors");
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &source_template);
}

void gst_cuda_hdr_parse_init(GstCudaHdrParse* self) {
  GstElement* parser = gst_element_factory_make("h265parse", nullptr);
  GstElement* filter = nullptr;
  if (parser != nullptr) {
    filter = gst_element_factory_make("capsfilter", nullptr);
    gst_util_set_object_arg(G_OBJECT(filter), "caps", "video/x-h265,alignment=au");
    gst_bin_add_many(GST_BIN(self), parser, filter, nullptr);
    gst_element_link(parser, filter);
    add_color_probe(Owned<GstPad>(gst_element_get_static_pad(filter, "sink")).get());
  }
  for (const auto& [name, child] : {std::pair{"sink", parser}, {"src", filter}}) {
    GstPad* pad = gst_ghost_pad_new_no_target_from_template(
        name, gst_element_get_pad_template(GST_ELEMENT(self), name));
    if (child != nullptr)
      gst_ghost_pad_set_target(GST_GHOST_PAD(pad),
                               Owned<GstPad>(gst_element_get_static_pad(child, name)).get());
    gst_element_add_pad(GST_ELEMENT(self), pad);
  }
}

}  // namespace

bool register_hdr_parse(GstPlugin* plugin) {
  return gst_element_register(plugin, kElementName, GST_RANK_NONE, gst_cuda_hdr_parse_get_type());
}

void enable_hdr_parse_autoplugging() {
  constexpr guint kRank = GST_RANK_PRIMARY + 2;  // h265parse has GST_RANK_PRIMARY + 1 at most
  const Owned<GstElementFactory> factory(gst_element_factory_find(kElementName));
  if (factory) gst_plugin_feature_set_rank(GST_PLUGIN_FEATURE(factory.get()), kRank);
}

}  // namespace cudafilters
