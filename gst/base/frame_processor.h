// Runs a Filter on buffers. An element has one in the PAUSED and PLAYING states.
#pragma once

#include <optional>
#include <string>

#include "base/filter.h"
#include "base/frame_clock.h"
#include "memory/transfers.h"

namespace cudafilters {

// Between construction and destruction, calls are serialized by the main sink pad's stream lock. They may
// throw Error.
class FrameProcessor {
 public:
  FrameProcessor(GstElement* element, Filter& filter, const DeviceSettings& settings,
                 CudaContextProvider& context_provider);
  FrameProcessor(const FrameProcessor&) = delete;
  FrameProcessor& operator=(const FrameProcessor&) = delete;
  ~FrameProcessor();

  const Device& get_device() const { return device_; }
  // Returns the name that the element had when it started.
  const std::string& get_element_name() const { return element_name_; }
  void set_caps(const GstCaps* in, const GstCaps* out);
  // Stores downstream's GstVideoMeta support and minimum buffer count from the answered `query`.
  void read_allocation_query(GstQuery* query);
  // Returns how many input buffers the element and those downstream may hold at once.
  guint get_held_buffer_count() const;
  // Sets FrameTime::reset_history for the next frame.
  void reset_history();

  bool has_caps() const { return !in_format_.descriptor.get_bounds().empty(); }
  // Latches the settings, passes `in` to Filter::read_metas(), and returns its time relative to the previous
  // input. Call it for every buffer, before QoS can drop it. Requires has_caps().
  FrameTime read_metas(GstBuffer* in, const GstSegment& segment);
  // Passes the pixels of `in` to Filter::analyze(), if the filter needs them.
  void analyze_frame(GstBuffer* in, FrameTime time);

  // Begins a frame. Returns the output buffer if that is `in` or shares its memory, or null if the caller
  // must allocate one.
  GstBuffer* prepare_output_buffer(GstBuffer* in, const GstSegment& segment);
  // Maps the buffers and runs the filter. If `out` has a CUDA stream, the work may still be pending on it on
  // return.
  void transform_buffer(GstBuffer* in, GstBuffer* out);
  // Waits for the work that transform_buffer() left pending, if any, and releases pending_input_buffer_.
  void wait_for_pending_frame();

 private:
  void recover_from_failure();
  void transform_metas(GstBuffer* in, GstBuffer* out) const;
  bool has_equal_layouts() const;
  bool can_reuse_input_buffer(GstBuffer* in) const;
  bool can_transform_in_place(GstBuffer* in) const;

  GstElement* element_;
  std::string element_name_;
  Filter& filter_;
  Device device_;
  std::optional<Transfers> transfers_;
  StreamFormat in_format_, out_format_;
  bool is_video_meta_supported_downstream_ = false;
  guint downstream_min_buffer_count_ = 0;
  FrameClock processed_clock_;      // Excludes the frames that QoS drops
  FrameClock input_clock_;          // Includes them
  bool is_history_stale_ = false;   // The operation did not process the previous frame
  bool is_analysis_stale_ = false;  // The format has changed since the previous analyze_frame()
  std::optional<Frame> frame_;
  AccessRegion access_region_{};
  bool is_input_reused_ = false;  // The output buffer has the input's memory
  bool has_pending_frame_ = false;
  Owned<GstBuffer> pending_input_buffer_;  // Read by the pending work
  bool has_failed_ = false;                // The operation's history may be partially written
};

}  // namespace cudafilters
