// Keeps a secondary input synchronized with the main input across seeks.
//
// The application's seek goes to the main input alone. When the resulting segment arrives, the secondary
// input gets a flushing seek to that segment's position, without the segment flag. So it never takes part in
// the pipeline's segment-done count, and its length and key frames do not matter.
#pragma once

#include "base/handles.h"

namespace cudafilters {

// All calls come from the main input's streaming thread.
class SecondarySeeker {
 public:
  explicit SecondarySeeker(GstPad* pad) : pad_(pad) {}

  // Seeks to the stream time at which `main_segment` starts, or to the last second of a shorter input.
  void seek_to_segment(const GstSegment& main_segment);

  // Seeks to an earlier position, doubling the step on each attempt. Call it when the input reached EOS
  // without a buffer after the last seek. Returns false when no earlier position remains.
  bool seek_earlier();

  void reset() { start_ = 0; }

 private:
  bool send_seek() const;

  GstPad* pad_;
  double rate_ = 1;
  GstClockTime start_ = 0, stop_ = GST_CLOCK_TIME_NONE;
  GstClockTime step_ = 0;
};

// Returns the running time at which `main_segment` shows the stream time that `pts` has in `segment`.
GstClockTime get_synchronized_running_time(GstClockTime pts, const GstSegment& segment,
                                           const GstSegment& main_segment);

}  // namespace cudafilters
