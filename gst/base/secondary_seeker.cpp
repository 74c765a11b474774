#include "base/secondary_seeker.h"

#include "base/frame_clock.h"

namespace cudafilters {

void SecondarySeeker::seek_to_segment(const GstSegment& main_segment) {
  rate_ = main_segment.rate;
  start_ = main_segment.time;
  stop_ = rate_ < 0 ? gst_segment_to_stream_time(&main_segment, GST_FORMAT_TIME, main_segment.stop)
                    : GST_CLOCK_TIME_NONE;
  step_ = GST_SECOND;
  gint64 duration = -1;
  const bool has_duration = gst_pad_peer_query_duration(pad_, GST_FORMAT_TIME, &duration) && duration >= 0;
  if (has_duration && start_ >= static_cast<GstClockTime>(duration))
    start_ = duration - min<GstClockTime>(duration, step_);
  // Some parsers refuse a position past their end.
  if (!send_seek()) seek_earlier();
}

bool SecondarySeeker::seek_earlier() {
  while (start_ > 0) {
    start_ -= min(start_, step_);
    step_ *= 2;
    if (send_seek()) return true;
  }
  return false;
}

bool SecondarySeeker::send_seek() const {
  return gst_pad_push_event(
      pad_, gst_event_new_seek(rate_, GST_FORMAT_TIME,
                               static_cast<GstSeekFlags>(GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE),
                               GST_SEEK_TYPE_SET, static_cast<gint64>(start_), GST_SEEK_TYPE_SET,
                               static_cast<gint64>(stop_)));
}

GstClockTime get_synchronized_running_time(GstClockTime pts, const GstSegment& segment,
                                           const GstSegment& main_segment) {
  const GstClockTimeDiff stream_time = GST_CLOCK_DIFF(segment.start, pts) + static_cast<gint64>(segment.time);
  const GstClockTimeDiff offset =
      max<GstClockTimeDiff>(stream_time - static_cast<gint64>(main_segment.time), 0);
  // After a flushing seek, segment.base holds only a pad offset.
  return get_clamped_running_time(main_segment.start + offset, main_segment) + segment.base;
}

}  // namespace cudafilters
