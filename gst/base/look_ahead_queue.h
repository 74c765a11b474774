// The frames that a filter has analysed but not yet processed, and the events between them.
#pragma once

#include <any>
#include <cstdint>
#include <deque>
#include <vector>

#include "base/handles.h"

namespace cudafilters {

// How many frames a look-ahead holds back, and for how long, at the frame rate of some caps.
struct LookAheadDelay {
  guint frame_count = 0;
  GstClockTime latency = 0;

  // Assumes 30 frames/s if `caps` are null or have a variable frame rate without a maximum.
  LookAheadDelay(uint64_t look_ahead_ns, const GstCaps* caps);
};

class LookAheadQueue {
 public:
  struct Entry {
    Owned<GstBuffer> buffer;
    uint64_t delta_ns;  // Since the previous frame
    std::any settings;  // From Filter::save_settings()
    std::vector<Owned<GstEvent>> following_events;
  };

  bool empty() const { return entries_.empty(); }
  guint size() const { return static_cast<guint>(entries_.size()); }

  void push_frame(Entry entry);
  // Appends `event` to the newest frame, which must exist.
  void push_event(Owned<GstEvent> event) { entries_.back().following_events.push_back(std::move(event)); }
  // Returns whether the frames after the oldest one span `look_ahead_ns`.
  bool is_front_due(uint64_t look_ahead_ns) const;
  Entry pop_front();

 private:
  std::deque<Entry> entries_;
  uint64_t total_delta_ns_ = 0;
};

}  // namespace cudafilters
