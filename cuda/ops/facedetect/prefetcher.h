#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET::facedetect {

// Spreads the CPU's prefetches of a few address ranges over a compute-bound loop. Tensors exceed the caches,
// and without this the 3×3 convolutions take as long waiting for memory as the 1×1 convolutions take in all.
class Prefetcher {
 public:
  template <class T>
  CF_DEVICE void add_range(const T* first, int count) {
    ranges_[range_count_++] = {reinterpret_cast<const char*>(first),
                               reinterpret_cast<const char*>(first + count)};
    line_count_ += ceil_div<int>(count * sizeof(T), kLineBytes);
  }

  CF_DEVICE int get_line_count() const { return line_count_; }

  // Prefetches the next `count` cache lines, if there are any.
  void prefetch_lines(int count) {
    while (count > 0 && range_count_ > 0) {
      Range& range = ranges_[range_count_ - 1];
      const char* address = range.begin;
      for (; count > 0 && address < range.end; --count, address += kLineBytes)
        __builtin_prefetch(address, 0, 2);
      range.begin = address;
      if (address >= range.end) --range_count_;
    }
  }

 private:
  static constexpr int kLineBytes = 64, kMaxRangeCount = 7;

  struct Range {
    const char *begin, *end;
  };

  Range ranges_[kMaxRangeCount];
  int range_count_ = 0, line_count_ = 0;
};

}  // namespace cudafilters::CF_TARGET::facedetect
