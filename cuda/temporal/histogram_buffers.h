// Histograms of consecutive frames in device memory.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

// A kernel counts into `current` and clears `next`, so clearing needs no launch.
struct HistogramBuffers {
  uint32_t* current;
  uint32_t* next;
  int size;

  template <class SharedStorage>
  CF_DEVICE void clear_next(Grid<SharedStorage>& grid) const {
    grid.for_each(size, [cleared = next](int i) { cleared[i] = 0; });
  }
};

class DoubleBufferedHistogram {
 public:
  explicit DoubleBufferedHistogram(Executor& executor) : counters_(executor) {}

  HistogramBuffers advance(int size) {
    if (size != size_) counters_.reserve_and_zero(size_t{2} * size);
    size_ = size;
    buffer_index_ ^= 1;
    return {counters_.data() + buffer_index_ * size, counters_.data() + (buffer_index_ ^ 1) * size, size};
  }

 private:
  Buffer<uint32_t> counters_;
  int size_ = 0;
  ptrdiff_t buffer_index_ = 0;
};

}  // namespace cudafilters::CF_TARGET
