// Owning arrays and frames in an executor's memory.
#pragma once

#include <span>
#include <utility>

#include "runtime/executor.h"

namespace cudafilters {

template <class T>
class Buffer {
 public:
  explicit Buffer(Executor& executor, MemorySpace memory_space = MemorySpace::kDevice)
      : executor_(executor), memory_space_(memory_space) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { executor_.deallocate(data_, memory_space_); }

  // Reallocates only if `count` exceeds the capacity, and then discards the contents.
  T* reserve(size_t count) {
    if (count > capacity_) {
      T* data = static_cast<T*>(executor_.allocate(count * sizeof(T), memory_space_));
      executor_.deallocate(data_, memory_space_);
      data_ = data;
      capacity_ = count;
    }
    return data_;
  }

  // Zeroes a new allocation. Kernels load and ignore its padding, which compute-sanitizer would otherwise
  // report.
  T* reserve_initialized(size_t count) {
    return count > capacity_ && memory_space_ == MemorySpace::kDevice && executor_.backend() == Backend::kCuda
               ? reserve_and_zero(count)
               : reserve(count);
  }

  T* reserve_and_zero(size_t count) {
    executor_.memset_zero_async(reserve(count), count * sizeof(T));
    return data_;
  }

  T* assign(std::span<T> values) {
    const int bytes = static_cast<int>(values.size_bytes());
    executor_.copy_2d_async({reinterpret_cast<uint8_t*>(values.data()), bytes},
                            {reinterpret_cast<uint8_t*>(reserve(values.size())), bytes}, bytes, 1);
    return data_;
  }

  void release() {
    executor_.deallocate(std::exchange(data_, nullptr), memory_space_);
    capacity_ = 0;
  }

  T* data() const { return data_; }
  size_t bytes() const { return capacity_ * sizeof(T); }

 private:
  Executor& executor_;
  MemorySpace memory_space_;
  T* data_ = nullptr;
  size_t capacity_ = 0;
};

// A frame whose rows are aligned for the widest loads.
class FrameBuffer {
 public:
  explicit FrameBuffer(Executor& executor, MemorySpace memory_space = MemorySpace::kDevice)
      : bytes_(executor, memory_space) {}

  // Returns a view of this buffer with the format, size and colorimetry of `frame`.
  FrameView allocate_like(FrameView frame) {
    constexpr int kRowAlignment = 64;
    size_t offsets[kMaxPlanes + 1] = {};
    const int planes = frame.format.get_plane_count();
    for (int i = 0; i < planes; ++i) {
      const Rect extent = frame.get_byte_rect(i, frame.get_bounds());
      frame.plane[i].stride = round_up(extent.width, kRowAlignment);
      offsets[i + 1] = offsets[i] + static_cast<size_t>(frame.plane[i].stride) * extent.height;
    }
    uint8_t* data = bytes_.reserve_initialized(offsets[planes]);
    for (int i = 0; i < planes; ++i) frame.plane[i].data = data + offsets[i];
    return frame;
  }

  size_t bytes() const { return bytes_.bytes(); }

 private:
  Buffer<uint8_t> bytes_;
};

inline void copy_plane(Executor& executor, const ImageView& from, const ImageView& to, int plane,
                       const Rect& area) {
  const Rect part = from.get_byte_rect(plane, area);
  executor.copy_2d_async(from.plane[plane].from(part.x, part.y), to.plane[plane].from(part.x, part.y),
                         part.width, part.height);
}

inline void copy_frame(Executor& executor, const ImageView& from, const ImageView& to) {
  for (int plane = 0; plane < from.format.get_plane_count(); ++plane)
    copy_plane(executor, from, to, plane, from.get_bounds());
}

}  // namespace cudafilters
