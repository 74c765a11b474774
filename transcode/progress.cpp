#include "progress.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace transcode {
namespace {

std::string format_time(double seconds) {
  const long total = std::lround(seconds);
  return std::format("{}:{:02}:{:02}", total / 3600, total / 60 % 60, total % 60);
}

}  // namespace

GstClockTime get_running_time(GstPad* pad, const GstBuffer* buffer) {
  const Owned<GstEvent> event(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  const GstSegment* segment = nullptr;
  if (event) gst_event_parse_segment(event.get(), &segment);
  if (segment == nullptr || segment->format != GST_FORMAT_TIME) return GST_CLOCK_TIME_NONE;
  return gst_segment_to_running_time(segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer));
}

void Progress::watch_pad(GstPad* pad) {
  start_us_ = g_get_monotonic_time();
  pad_ = pad;
  add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, [this, pad](GstPadProbeInfo* probe) {
    const GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(probe);
    const GstClockTime start = get_running_time(pad, buffer);
    if (GST_CLOCK_TIME_IS_VALID(start))
      position_ = start + (GST_BUFFER_DURATION_IS_VALID(buffer) ? GST_BUFFER_DURATION(buffer) : 0);
    ++frame_count_;
    return GST_PAD_PROBE_OK;
  });
}

double Progress::get_elapsed_seconds() const {
  return 1e-6 * static_cast<double>(g_get_monotonic_time() - start_us_);
}

double Progress::query_duration_seconds() const {
  gint64 duration = 0;
  return gst_pad_query_duration(pad_, GST_FORMAT_TIME, &duration) && duration > 0
             ? static_cast<double>(duration) / GST_SECOND
             : 0;
}

void Progress::warn_if_truncated() const {
  const double position = static_cast<double>(position_) / GST_SECOND;
  const double duration = query_duration_seconds();
  if (duration - position > std::max(2.0, 0.01 * duration)) {
    print_notice(std::format("Warning: the video ends at {}, but the input states a duration of {}",
                             format_time(position), format_time(duration)));
  }
}

void Progress::print_update() {
  const gint64 now_us = g_get_monotonic_time();
  if (frame_count_ == 0 || position_ == 0 ||
      now_us < std::max(next_update_us_, start_us_ + G_USEC_PER_SEC / 2))
    return;
  const bool is_terminal = isatty(STDERR_FILENO);
  next_update_us_ = now_us + (is_terminal ? G_USEC_PER_SEC / 2 : 5 * G_USEC_PER_SEC);

  const double position = static_cast<double>(position_) / GST_SECOND;
  const double frame_rate = static_cast<double>(frame_count_) / get_elapsed_seconds();
  std::string line = std::format("{}, {:.1f} frames/s", format_time(position), frame_rate);
  if (const double duration = query_duration_seconds(); duration > 0) {
    const double fraction = std::min(position / duration, 1.0);
    line = std::format("{:.0f}%, {:.1f} frames/s, {} left", 100 * fraction, frame_rate,
                       format_time(get_elapsed_seconds() * (1 - fraction) / fraction));
  }
  g_printerr(is_terminal ? "\r\33[K%s" : "%s\n", line.c_str());
}

}  // namespace transcode
