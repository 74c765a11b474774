#pragma once

#include <gst/video/video.h>

#include "temporal/frame_time.h"

namespace cudafilters {

inline GstClockTime get_stream_time(GstBuffer* buffer, const GstSegment& segment) {
  return segment.format == GST_FORMAT_TIME
             ? gst_segment_to_stream_time(&segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer))
             : GST_CLOCK_TIME_NONE;
}

// Returns the running time of `pts`, clamped to `segment`: after a seek, parsers send frames that precede it.
inline GstClockTime get_clamped_running_time(GstClockTime pts, const GstSegment& segment) {
  if (segment.format != GST_FORMAT_TIME || !GST_CLOCK_TIME_IS_VALID(pts)) return GST_CLOCK_TIME_NONE;
  return gst_segment_to_running_time(&segment, GST_FORMAT_TIME, clamp(pts, segment.start, segment.stop));
}

// Computes the interval between consecutive buffers. A missing or non-monotonic PTS counts as one frame
// period.
class FrameClock {
 public:
  void reset() { is_first_frame_ = true; }

  FrameTime advance(GstBuffer* buffer, const GstSegment& segment, const GstVideoInfo& info) {
    const GstClockTime frame_period =
        info.fps_n > 0 ? gst_util_uint64_scale_int(GST_SECOND, info.fps_d, info.fps_n) : GST_SECOND / 30;
    const GstClockTime pts = GST_BUFFER_PTS(buffer);
    FrameTime time{frame_period, is_first_frame_};
    if (!is_first_frame_ && GST_CLOCK_TIME_IS_VALID(pts) && GST_CLOCK_TIME_IS_VALID(previous_pts_)) {
      const GstClockTimeDiff pts_delta =
          segment.rate < 0 ? GST_CLOCK_DIFF(pts, previous_pts_) : GST_CLOCK_DIFF(previous_pts_, pts);
      if (pts_delta > 0) time.delta_ns = pts_delta;
    }
    const GstClockTime segment_running_time = get_clamped_running_time(pts, segment);
    running_time_ = GST_CLOCK_TIME_IS_VALID(segment_running_time) ? segment_running_time
                    : is_first_frame_                             ? 0
                                                                  : running_time_ + time.delta_ns;
    previous_pts_ = pts;
    is_first_frame_ = false;
    return time;
  }

  GstClockTime get_running_time() const { return running_time_; }

 private:
  bool is_first_frame_ = true;
  GstClockTime previous_pts_ = GST_CLOCK_TIME_NONE;
  GstClockTime running_time_ = 0;
};

}  // namespace cudafilters
