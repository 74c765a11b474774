// The state that an operation carries from one frame to the next, and its invalidation.
#pragma once

#include <optional>

#include "runtime/buffer.h"
#include "temporal/frame_time.h"

namespace cudafilters {

// `Key` holds the values that the history depends on, such as the frame size.
template <class Key>
class HistoryTracker {
 public:
  // Starts a frame. Returns `time`, with reset_history set too if `key` differs from the previous frame's.
  FrameTime advance(const Key& key, FrameTime time) {
    time.reset_history = time.reset_history || key_ != key;
    key_ = key;
    return time;
  }

  // Makes the next frame reset the history.
  void invalidate() { key_.reset(); }

 private:
  std::optional<Key> key_;
};

// Device memory for one frame's results and for the previous frame's.
template <class T>
class DoubleBuffer {
 public:
  struct Pair {
    T* current;
    T* previous;  // Undefined unless the last call had the same `count`
  };

  explicit DoubleBuffer(Executor& executor) : buffer_(executor) {}

  // Swaps the two arrays, each of `count` elements.
  Pair advance(size_t count) {
    T* data = buffer_.reserve(2 * count);
    buffer_index_ ^= 1;
    return {data + buffer_index_ * count, data + (buffer_index_ ^ 1) * count};
  }

 private:
  Buffer<T> buffer_;
  size_t buffer_index_ = 0;
};

}  // namespace cudafilters
