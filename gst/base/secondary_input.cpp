#include "base/secondary_input.h"

namespace cudafilters {

void SecondaryInput::start(const Device& device) {
  device_ = &device;
  uploader_.emplace(device.get_executor());
  pad_.start();
}

void SecondaryInput::stop() {
  pad_.stop();
  unmap();
  selected_.reset();
  device_sequence_number_ = 0;
  uploader_.reset();
  device_ = nullptr;
}

std::optional<FrameView> SecondaryInput::select_frame(GstClockTime running_time) {
  unmap();
  selected_ = pad_.select_buffer(running_time);
  return selected_ ? std::optional(selected_->format.descriptor) : std::nullopt;
}

std::optional<FrameView> SecondaryInput::select_current_frame(GstClockTime running_time,
                                                              uint64_t live_timeout_ns) {
  unmap();
  selected_ = pad_.select_current_buffer(running_time, std::chrono::nanoseconds(live_timeout_ns));
  return selected_ ? std::optional(selected_->format.descriptor) : std::nullopt;
}

SecondaryInput::DeviceFrame SecondaryInput::ensure_on_device() {
  const MappedFrame& frame =
      mapped_frame_.emplace(selected_->buffer.get(), selected_->format, GST_MAP_READ, *device_);
  const bool is_unchanged = selected_->sequence_number == device_sequence_number_;
  // An uploaded copy stays valid, but a view of the buffer's own memory is valid only for this mapping.
  if (!is_unchanged || frame.is_on_device())
    device_view_ = uploader_->ensure_on_device(frame, AccessRegion::make_whole(frame.get_view(), false));
  device_sequence_number_ = selected_->sequence_number;
  return {.view = device_view_, .is_unchanged = is_unchanged};
}

}  // namespace cudafilters
