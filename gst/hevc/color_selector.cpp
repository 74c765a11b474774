#include "hevc/color_selector.h"

#include <algorithm>
#include <format>

#include "caps/colorimetry.h"
#include "core/error.h"
#include "elements/hdr_parse.h"
#include "hevc/color_probe.h"

namespace cudafilters {

ColorSelector::ColorSelector(GstPad* sink_pad) : sink_pad_(sink_pad) {
  enable_hdr_parse_autoplugging();
  gst_pad_add_probe(
      sink_pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer self) {
        return static_cast<ColorSelector*>(self)->handle_event(GST_PAD_PROBE_INFO_EVENT(info));
      },
      this, nullptr);
}

void ColorSelector::start() {
  const Owned<GstPad> decoder_pad(find_unprobed_hevc_decoder_pad(sink_pad_));
  if (decoder_pad && !gst_pad_has_current_caps(decoder_pad.get())) add_color_probe(decoder_pad.get());
}

GstPadProbeReturn ColorSelector::handle_event(GstEvent* event) {
  // An aggregator forwards the base layer event before it starts its own stream.
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START && has_frame_since_event_)
    base_layer_ = BaseLayer::kYCbCr;
  if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event, &caps);
    const GstVideoColorimetry color = parse_colorimetry(gst_caps_get_structure(caps, 0));
    may_be_unprobed_profile_5_ = color.range == GST_VIDEO_COLOR_RANGE_0_255 &&
                                 color.transfer == GST_VIDEO_TRANSFER_UNKNOWN &&
                                 Owned<GstPad>(find_unprobed_hevc_decoder_pad(sink_pad_));
  }
  const std::optional<BaseLayer> base_layer = parse_base_layer_event(event);
  if (!base_layer) return GST_PAD_PROBE_OK;
  base_layer_ = *base_layer;
  has_frame_since_event_ = false;
  return GST_PAD_PROBE_DROP;  // It does not describe the output.
}

void ColorSelector::select(GstBuffer* buffer, const FrameView& frame, bool prefers_base_layer,
                           ToneMap::Settings& settings) {
  has_frame_since_event_ = true;
  if (may_be_unprobed_profile_5_ && frame.format.depth == 10 && !frame.color.is_hdr()) {
    throw Error(
        "The video is tagged like Dolby Vision profile 5, but decoding began without cudahdrparse. Create "
        "cudatonemap before decodebin starts, or put cudahdrparse before the decoder");
  }
  const FrameColor* color = get_color_meta(buffer);
  const bool is_decodable = frame.color.is_hdr() && frame.format.model == ColorModel::kYuv;
  settings.is_ictcp = base_layer_ == BaseLayer::kIctcp;
  settings.dolby_vision = color != nullptr && is_decodable ? color->dolby_vision.get() : nullptr;
  if (base_layer_ != BaseLayer::kYCbCr && !is_decodable) {
    throw Error(
        std::format("The video is {}, but an element before cudatonemap changed its colour model or its "
                    "transfer function. Link cudatonemap to the decoder",
                    settings.is_ictcp ? "ICtCp" : "Dolby Vision profile 5"));
  }
  if (base_layer_ != BaseLayer::kDolbyVision5) {
    // Profile 8.1's curves are usually the identity.
    if (settings.dolby_vision != nullptr &&
        (prefers_base_layer ||
         std::ranges::all_of(settings.dolby_vision->curves, &ReshapingCurve::is_identity)))
      settings.dolby_vision = nullptr;
  } else if (settings.dolby_vision == nullptr) {
    throw Error("The video is Dolby Vision profile 5, but a frame's RPU cannot be applied: " +
                (color != nullptr && !color->rpu_error.empty()
                     ? color->rpu_error
                     : "the stream lacks it, or an element before cudatonemap dropped its meta"));
  }
}

}  // namespace cudafilters
