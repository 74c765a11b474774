// The progress line on stderr.
#pragma once

#include <atomic>

#include "gst_util.h"

namespace transcode {

class Progress {
 public:
  // Counts the frames that pass `pad`.
  void watch_pad(GstPad* pad);

  guint64 get_frame_count() const { return frame_count_; }
  // The running time at which the last frame ends.
  GstClockTime get_position() const { return position_; }

  // Rewrites the line on a terminal. Elsewhere it appends one every five seconds.
  void print_update();
  // Demuxers end a truncated file without an error.
  void warn_if_truncated() const;

 private:
  double get_elapsed_seconds() const;
  double query_duration_seconds() const;  // 0 if unknown

  std::atomic<GstPad*> pad_ = nullptr;
  std::atomic<guint64> frame_count_ = 0;
  std::atomic<GstClockTime> position_ = 0;
  std::atomic<gint64> start_us_ = 0;
  gint64 next_update_us_ = 0;
};

// Returns the running time of a buffer that passes `pad`, or GST_CLOCK_TIME_NONE.
GstClockTime get_running_time(GstPad* pad, const GstBuffer* buffer);

}  // namespace transcode
