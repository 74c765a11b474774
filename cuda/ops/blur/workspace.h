// Bounds the memory for intermediate floats, by splitting tasks into strips and running them in batches.
#pragma once

#include <span>
#include <vector>

#include "ops/blur/plane_task.h"

namespace cudafilters::CF_TARGET::blur {

class Workspace {
 public:
  explicit Workspace(Executor& executor) : buffer_(executor) {}

  // A very small frame may exceed the limit, since a strip has a minimum size.
  void set_limit(size_t byte_count) {
    if (byte_count / sizeof(float) < max_float_count_) buffer_.release();
    max_float_count_ = byte_count / sizeof(float);
  }

  // Appends `task` to `strips` as the fewest equal strips that each fit the limit. Their size is a multiple
  // of `granularity`. set_float_count(task) must set task.float_count for task.strip.
  template <class SetFloatCount>
  void split_into_strips(PlaneTask task, Size granularity, SetFloatCount set_float_count,
                         std::vector<PlaneTask>& strips) const {
    const Rect bounds = task.strip;
    const Size unit_counts{ceil_div(bounds.width, granularity.width),
                           ceil_div(bounds.height, granularity.height)};
    const size_t initial_count = strips.size();
    for (int divisor = 1; strips.size() == initial_count; ++divisor) {
      const Size strip_size{ceil_div(unit_counts.width, divisor) * granularity.width,
                            ceil_div(unit_counts.height, divisor) * granularity.height};
      bool is_within_limit = true;
      for (int y = 0; y < bounds.height; y += strip_size.height) {
        for (int x = 0; x < bounds.width; x += strip_size.width) {
          task.strip = Rect{x, y, strip_size.width, strip_size.height}.intersect(bounds);
          set_float_count(task);
          is_within_limit = is_within_limit && 2 * task.float_count <= max_float_count_;
          strips.push_back(task);
        }
      }
      if (!is_within_limit && divisor < max(unit_counts.width, unit_counts.height))
        strips.resize(initial_count);
    }
  }

  // Calls launch_batch(batch) for each run of `tasks` that fits the limit, after setting each task's
  // intermediate.data and auxiliary.
  template <class LaunchBatch>
  void for_each_batch(std::span<PlaneTask> tasks, LaunchBatch launch_batch) {
    while (!tasks.empty()) {
      size_t task_count = 1;
      size_t float_count = 2 * tasks[0].float_count;
      while (task_count < tasks.size() && float_count + 2 * tasks[task_count].float_count <= max_float_count_)
        float_count += 2 * tasks[task_count++].float_count;
      float* address = buffer_.reserve_initialized(float_count);
      for (PlaneTask& task : tasks.first(task_count)) {
        task.intermediate.data = address;
        task.auxiliary = address + task.float_count;
        address += 2 * task.float_count;
      }
      launch_batch(tasks.first(task_count));
      tasks = tasks.subspan(task_count);
    }
  }

 private:
  Buffer<float> buffer_;
  size_t max_float_count_ = 0;
};

}  // namespace cudafilters::CF_TARGET::blur
