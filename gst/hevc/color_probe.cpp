#include "hevc/color_probe.h"

#include "caps/colorimetry.h"
#include "hevc/color_reader.h"

namespace cudafilters {
namespace {

constexpr const char* kProbeKey = "cudafilters-color-probe";

class ColorProbe {
 public:
  void handle_event(GstPadProbeInfo* info) {
    GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
    if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) start_stream();
    if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS || is_sending_) return;
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event, &caps);
    upstream_caps_.reset(gst_caps_ref(caps));
    reader_.set_caps(caps);
    info->data = create_caps_event();
    gst_event_unref(event);
  }

  void handle_buffer(GstPad* pad, GstPadProbeInfo* info) {
    GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    GstMapInfo map;
    if (!upstream_caps_ || !gst_buffer_map(buffer, &map, GST_MAP_READ)) return;
    const FrameColor color = reader_.read_access_unit({map.data, map.size});
    gst_buffer_unmap(buffer, &map);

    // The RPUs and the SEI arrive after the caps.
    const GstVideoColorimetry colorimetry = reader_.correct_colorimetry(get_upstream_colorimetry());
    is_sending_ = true;
    if (!gst_video_colorimetry_is_equal(&colorimetry, &sent_colorimetry_))
      gst_pad_send_event(pad, create_caps_event());
    if (reader_.get_base_layer() != sent_base_layer_) {
      sent_base_layer_ = reader_.get_base_layer();
      gst_pad_send_event(pad, create_base_layer_event(sent_base_layer_));
    }
    is_sending_ = false;
    if (color.empty()) return;
    info->data = buffer = gst_buffer_make_writable(buffer);
    add_color_meta(buffer, color);
  }

 private:
  // Upstream need not repeat its caps if they are the same.
  void start_stream() {
    reader_ = {};
    sent_base_layer_ = BaseLayer::kYCbCr;
    if (upstream_caps_) reader_.set_caps(upstream_caps_.get());
  }

  GstVideoColorimetry get_upstream_colorimetry() const {
    return parse_colorimetry(gst_caps_get_structure(upstream_caps_.get(), 0));
  }

  GstEvent* create_caps_event() {
    const GstVideoColorimetry stated = get_upstream_colorimetry();
    sent_colorimetry_ = reader_.correct_colorimetry(stated);
    const Owned<GstCaps> caps(gst_caps_copy(upstream_caps_.get()));
    if (!gst_video_colorimetry_is_equal(&stated, &sent_colorimetry_))
      set_colorimetry(gst_caps_get_structure(caps.get(), 0), sent_colorimetry_);
    return gst_event_new_caps(caps.get());
  }

  HevcColorReader reader_;
  Owned<GstCaps> upstream_caps_;
  GstVideoColorimetry sent_colorimetry_{};
  BaseLayer sent_base_layer_ = BaseLayer::kYCbCr;
  bool is_sending_ = false;  // The probe receives its own events too
};

// Returns the next sink pad upstream, through elements and bins, or null.
Owned<GstPad> get_upstream_sink_pad(GstPad* sink_pad) {
  const Owned<GstPad> peer(gst_pad_get_peer(sink_pad));
  Owned<GstPad> result;
  if (!peer) return result;
  any_of<GstPad>(Owned<GstIterator>(gst_pad_iterate_internal_links(peer.get())), [&](GstPad* pad) {
    result.reset(GST_PAD(gst_object_ref(pad)));
    return true;
  });
  return result;
}

bool is_hevc_decoder_pad(GstPad* pad) {
  const Owned<GstElement> element(gst_pad_get_parent_element(pad));
  const Owned<GstCaps> template_caps(gst_pad_get_pad_template_caps(pad));
  const Owned<GstCaps> hevc_caps(gst_caps_new_empty_simple("video/x-h265"));
  return element && GST_IS_VIDEO_DECODER(element.get()) &&
         gst_caps_is_subset(template_caps.get(), hevc_caps.get());
}

}  // namespace

void add_color_probe(GstPad* sink_pad) {
  g_object_set_data(G_OBJECT(sink_pad), kProbeKey, sink_pad);
  gst_pad_add_probe(
      sink_pad, static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM),
      [](GstPad* pad, GstPadProbeInfo* info, gpointer data) {
        auto& probe = *static_cast<ColorProbe*>(data);
        GST_IS_EVENT(info->data) ? probe.handle_event(info) : probe.handle_buffer(pad, info);
        return GST_PAD_PROBE_OK;
      },
      new ColorProbe, [](gpointer data) { delete static_cast<ColorProbe*>(data); });
}

GstPad* find_unprobed_hevc_decoder_pad(GstPad* sink_pad) {
  constexpr int kMaxDistance = 256;  // A pipeline may contain a loop
  Owned<GstPad> decoder_pad;
  Owned<GstPad> pad = get_upstream_sink_pad(sink_pad);
  for (int i = 0; pad && i < kMaxDistance; ++i, pad = get_upstream_sink_pad(pad.get())) {
    if (g_object_get_data(G_OBJECT(pad.get()), kProbeKey) != nullptr) return nullptr;
    if (!decoder_pad && is_hevc_decoder_pad(pad.get())) decoder_pad.reset(GST_PAD(gst_object_ref(pad.get())));
  }
  return decoder_pad.release();
}

}  // namespace cudafilters
