// The colour information that the HEVC color probe sends past the decoder to cudatonemap.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <optional>
#include <string>

#include "ops/tonemap/dolby_vision.h"

namespace cudafilters {

// Caps can describe only kYCbCr.
enum class BaseLayer { kYCbCr, kIctcp, kDolbyVision5 };

struct FrameColor {
  std::shared_ptr<const DolbyVision> dolby_vision;
  std::string rpu_error;  // Why the frame's RPU is not in dolby_vision; empty if it has no RPU

  bool empty() const { return !dolby_vision && rpu_error.empty(); }
};

// The meta has no tags, so that decoders and filters copy it.
void add_color_meta(GstBuffer* buffer, const FrameColor& color);
// Returns null if `buffer` has no such meta.
const FrameColor* get_color_meta(GstBuffer* buffer);

// The event is sticky.
GstEvent* create_base_layer_event(BaseLayer base_layer);
std::optional<BaseLayer> parse_base_layer_event(GstEvent* event);

}  // namespace cudafilters
