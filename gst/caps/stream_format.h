// The parsed form of fixed caps.
#pragma once

#include <gst/video/video.h>

#include "base/handles.h"
#include "ops/resample/resample.h"

namespace cudafilters {

struct StreamFormat {
  GstVideoInfo info{};
  FrameView descriptor{};  // Format, size and colorimetry; the plane pointers are null
  Resample::ChromaSiting chroma_siting;
  bool is_cuda_memory = false;
  double max_content_light = 0, mastering_peak = 0;  // cd/m²; 0 if the caps have none

  StreamFormat() = default;
  // Applies defaults to unknown colorimetry. Unless it is UNKNOWN, `transfer` overrides the transfer function
  // in `caps`. Throws Error if `caps` are not raw video.
  explicit StreamFormat(const GstCaps* caps, GstVideoTransferFunction transfer = GST_VIDEO_TRANSFER_UNKNOWN);

  // Returns `descriptor`, with the interlacing flag of `buffer` if interlace-mode is mixed.
  FrameView get_descriptor(GstBuffer* buffer) const;

  // Returns whether `buffer` has the default strides and offsets, which elements without GstVideoMeta support
  // assume.
  bool has_default_layout(GstBuffer* buffer) const;
};

}  // namespace cudafilters
