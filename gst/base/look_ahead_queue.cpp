#include "base/look_ahead_queue.h"

#include <algorithm>

namespace cudafilters {
namespace {

// Bounds the memory of a stream whose timestamps barely advance.
constexpr guint kMaxFrameCount = 1200;
// Containers round timestamps to milliseconds.
constexpr uint64_t kTimestampTolerance = GST_MSECOND;

GstClockTime get_frame_period(const GstCaps* caps) {
  for (const char* field : {"framerate", "max-framerate"}) {
    int numerator = 0;
    int denominator = 1;
    if (caps != nullptr && !gst_caps_is_empty(caps) && !gst_caps_is_any(caps) &&
        gst_structure_get_fraction(gst_caps_get_structure(caps, 0), field, &numerator, &denominator) &&
        numerator > 0)
      return gst_util_uint64_scale_int_ceil(GST_SECOND, denominator, numerator);
  }
  return GST_SECOND / 30;
}

}  // namespace

LookAheadDelay::LookAheadDelay(uint64_t look_ahead_ns, const GstCaps* caps) {
  if (look_ahead_ns <= kTimestampTolerance) return;
  const GstClockTime period = get_frame_period(caps);
  frame_count = static_cast<guint>(std::min<uint64_t>(
      gst_util_uint64_scale_ceil(look_ahead_ns - kTimestampTolerance, 1, period), kMaxFrameCount));
  latency = frame_count * period;
}

void LookAheadQueue::push_frame(Entry entry) {
  total_delta_ns_ += entry.delta_ns;
  entries_.push_back(std::move(entry));
}

bool LookAheadQueue::is_front_due(uint64_t look_ahead_ns) const {
  return !empty() && (size() > kMaxFrameCount ||
                      total_delta_ns_ - entries_.front().delta_ns + kTimestampTolerance >= look_ahead_ns);
}

LookAheadQueue::Entry LookAheadQueue::pop_front() {
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  total_delta_ns_ -= entry.delta_ns;
  return entry;
}

}  // namespace cudafilters
