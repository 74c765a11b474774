// An additional video input of a filter: its sink pad, and the mapping and upload of its frames.
#pragma once

#include "base/secondary_sink_pad.h"
#include "memory/uploader.h"

namespace cudafilters {

// A filter calls select_frame() from begin_frame() and ensure_on_device() from process(). The base class
// calls the rest.
class SecondaryInput {
 public:
  struct DeviceFrame {
    FrameView view;     // Valid for the work that is enqueued for the current main frame
    bool is_unchanged;  // Whether the previous ensure_on_device() call returned the same frame
  };

  SecondaryInput(GstElement* element, const char* pad_name) : pad_(element, pad_name) {}

  // Selects the frame for `running_time`, and returns its format, size and colorimetry without plane
  // pointers. Returns nullopt if there is none. Blocks and throws as SecondarySinkPad::select_buffer() does.
  std::optional<FrameView> select_frame(GstClockTime running_time);
  // Like select_frame(), for an input that describes each main frame, such as a mask. A live stream waits up
  // to `live_timeout_ns` for the frame, and gets nullopt instead of one that ended before `running_time`.
  std::optional<FrameView> select_current_frame(GstClockTime running_time, uint64_t live_timeout_ns);
  // Returns whether the element has the pad, which for a request pad may change at any time. On the first
  // frame, it waits for a delayed link that could request it.
  bool is_present() { return pad_.wait_for_request(); }
  // Returns the format of the selected frame, which must exist.
  const StreamFormat& get_selected_format() const { return selected_->format; }
  // Maps the selected frame, which must exist, and enqueues its upload unless the device already has it.
  // Throws Error.
  DeviceFrame ensure_on_device();

  SecondarySinkPad& get_pad() { return pad_; }
  // These two require the CUDA context of `device` to be current. `device` must outlive the call to stop().
  void start(const Device& device);
  void stop();
  // Unmaps the selected buffer. It stays referenced until the next select_frame(), since pending GPU work may
  // read it.
  void unmap() { mapped_frame_.reset(); }

 private:
  SecondarySinkPad pad_;
  const Device* device_ = nullptr;
  std::optional<Uploader> uploader_;
  std::optional<SecondarySinkPad::QueuedBuffer> selected_;
  std::optional<MappedFrame> mapped_frame_;
  FrameView device_view_{};
  uint64_t device_sequence_number_ = 0;  // Of the frame in device_view_; 0 for none
};

}  // namespace cudafilters
