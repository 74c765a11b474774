// Decides how cudatonemap decodes each frame, from what the color probe sent.
#pragma once

#include "meta/color_meta.h"
#include "ops/tonemap/tonemap.h"

namespace cudafilters {

class ColorSelector {
 public:
  // Makes decodebin plug cudahdrparse from now on. It must not outlive `sink_pad`'s streaming.
  explicit ColorSelector(GstPad* sink_pad);
  ColorSelector(const ColorSelector&) = delete;
  ColorSelector& operator=(const ColorSelector&) = delete;

  // Adds the color probe to an HEVC decoder that is linked upstream without cudahdrparse.
  void start();

  // Sets settings.dolby_vision, which `buffer` owns, and settings.is_ictcp. With `prefers_base_layer`, only
  // profile 5 uses its RPU. Throws Error if the frame would get wrong colours.
  void select(GstBuffer* buffer, const FrameView& frame, bool prefers_base_layer,
              ToneMap::Settings& settings);

 private:
  GstPadProbeReturn handle_event(GstEvent* event);

  GstPad* sink_pad_;
  BaseLayer base_layer_ = BaseLayer::kYCbCr;
  bool has_frame_since_event_ = false;
  bool may_be_unprobed_profile_5_ = false;
};

}  // namespace cudafilters
