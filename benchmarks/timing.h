// The timing method: each call processes one frame from a ring larger than the caches, and the result is the
// median over batches of back-to-back calls.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <functional>

#include "runtime/buffer.h"
#include "support/device_picture.h"
#include "support/gpu.h"

namespace cudafilters::bench {

// Enqueues the work for frame `index`.
using Call = std::function<void(int index)>;

// Returns the total time of `call_count` calls. Uses CUDA events on the GPU, and steady_clock on the CPU.
inline double time_calls_us(Executor& executor, const Call& call, int first_index, int call_count) {
#ifdef CF_HAVE_CUDA
  if (executor.backend() == Backend::kCuda) {
    cudaStream_t stream = static_cast<CudaExecutor&>(executor).stream();
    cudaEvent_t events[2] = {};
    for (cudaEvent_t& event : events) check_cuda(cudaEventCreate(&event), "create an event");
    cudaEventRecord(events[0], stream);
    for (int i = 0; i < call_count; ++i) call(first_index + i);
    cudaEventRecord(events[1], stream);
    executor.synchronize();
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, events[0], events[1]), "read the elapsed time");
    for (cudaEvent_t event : events) cudaEventDestroy(event);
    return 1e3 * milliseconds;
  }
#endif
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < call_count; ++i) call(first_index + i);
  executor.synchronize();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

constexpr int kRepetitionCount = 5;

// Returns the number of calls in the warm-up and in each repetition.
inline int get_batch_size(const Executor& executor) { return executor.backend() == Backend::kCuda ? 40 : 10; }

// Returns the time of one call: the median of kRepetitionCount batches, after one warm-up batch.
inline double measure_median_us(Executor& executor, const Call& call) {
  const int batch_size = get_batch_size(executor);
  time_calls_us(executor, call, 0, batch_size);
  std::array<double, kRepetitionCount> times_us{};
  for (int i = 0; i < kRepetitionCount; ++i)
    times_us[i] = time_calls_us(executor, call, (i + 1) * batch_size, batch_size) / batch_size;
  std::ranges::sort(times_us);
  return times_us[kRepetitionCount / 2];
}

constexpr size_t kRingBytes = 128 << 20;

// Device frames that cycle through `pictures`, and total at least kRingBytes.
class FrameRing {
 public:
  FrameRing(Executor& executor, std::span<const test::Picture> pictures) {
    const size_t frame_count = round_up(ceil_div(kRingBytes, pictures[0].bytes().size()), pictures.size());
    std::deque<test::DevicePicture> originals;
    for (const test::Picture& picture : pictures) originals.emplace_back(executor, picture);
    for (size_t i = 0; i < frame_count; ++i) {
      const FrameView& original = originals[i % pictures.size()].view();
      views_.push_back(frames_.emplace_back(executor).allocate_like(original));
      copy_frame(executor, original, views_.back());
    }
    executor.synchronize();
  }

  const FrameView& operator[](int index) const { return views_[index % views_.size()]; }

 private:
  std::deque<FrameBuffer> frames_;
  std::vector<FrameView> views_;
};

// Returns the time of a copy whose reads and writes total `moved_bytes`.
inline double measure_copy_floor_us(Executor& executor, size_t moved_bytes) {
  constexpr int kRowBytes = 4096;
  const int row_count = static_cast<int>(ceil_div<size_t>(moved_bytes / 2, kRowBytes));
  const int slot_count = static_cast<int>(ceil_div(kRingBytes, moved_bytes / 2));
  Buffer<uint8_t> memory(executor);
  const Plane plane{memory.reserve_and_zero(size_t{2} * slot_count * row_count * kRowBytes), kRowBytes};
  return measure_median_us(executor, [&](int i) {
    executor.copy_2d_async(plane.from(0, i % slot_count * row_count),
                           plane.from(0, (slot_count + i % slot_count) * row_count), kRowBytes, row_count);
  });
}

}  // namespace cudafilters::bench
