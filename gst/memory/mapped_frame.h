#pragma once

#include "base/device.h"
#include "caps/stream_format.h"

namespace cudafilters {

enum class MemoryLocation {
  kDevice,     // Accessible to kernels
  kUnaligned,  // GPU memory that lacks kGpuAlignment, so it must be copied
  kPinned,
  kPageable,
};

// Maps a buffer's planes for the lifetime of this object. Construction requires the device's context to be
// current.
class MappedFrame {
 public:
  // Throws Error if `buffer` cannot be mapped or does not hold a complete frame of `format`.
  MappedFrame(GstBuffer* buffer, const StreamFormat& format, GstMapFlags access, const Device& device);

  const FrameView& get_view() const { return view_; }
  MemoryLocation get_location() const { return location_; }
  bool is_on_host() const {
    return location_ == MemoryLocation::kPinned || location_ == MemoryLocation::kPageable;
  }
  bool is_aligned() const { return is_aligned_; }  // To kGpuAlignment
  bool is_on_device() const { return location_ == MemoryLocation::kDevice; }

 private:
  struct Unmap {
    void operator()(GstVideoFrame* frame) const { gst_video_frame_unmap(frame); }
  };

  GstVideoFrame frame_{};
  std::unique_ptr<GstVideoFrame, Unmap> mapping_;
  FrameView view_;
  MemoryLocation location_ = MemoryLocation::kDevice;
  bool is_aligned_ = true;
};

}  // namespace cudafilters
