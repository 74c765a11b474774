// Runs one stage of a filter on several PlaneTasks in one launch.
#pragma once

#include <span>

#include "ops/blur/plan.h"
#include "ops/blur/plane_task.h"

namespace cudafilters::CF_TARGET::blur {

constexpr int kMaxTaskCount = BlurPlan::kMaxWindowCount * kMaxPlanes;

// Calls stage.run(block, storage, task, tile_index) for the stage.get_tile_count(task) tiles of each task.
template <class Stage>
struct TaskKernel {
  static constexpr int kThreads = Stage::kThreads;
  static constexpr int kBlocksPerSm = Stage::kBlocksPerSm;
  using SharedStorage = Stage::SharedStorage;

  Stage stage;
  int task_count;
  int first_tile[kMaxTaskCount + 1];  // The exclusive prefix sum of the tile counts
  PlaneTask tasks[kMaxTaskCount];

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(first_tile[task_count], [&](Block& block, SharedStorage& storage, int tile_index) {
      int task_index = 0;
      while (tile_index >= first_tile[task_index + 1]) ++task_index;
      stage.run(block, storage, tasks[task_index], tile_index - first_tile[task_index]);
    });
  }
};

template <class Stage>
void launch_stage(Executor& executor, const Stage& stage, std::span<const PlaneTask> tasks) {
  while (!tasks.empty()) {
    TaskKernel<Stage> kernel{stage, min(static_cast<int>(tasks.size()), kMaxTaskCount), {}, {}};
    for (int i = 0; i < kernel.task_count; ++i) {
      kernel.tasks[i] = tasks[i];
      kernel.first_tile[i + 1] = kernel.first_tile[i] + stage.get_tile_count(tasks[i]);
    }
    launch_kernel(executor, kernel, kernel.first_tile[kernel.task_count]);
    tasks = tasks.subspan(kernel.task_count);
  }
}

// A stage without shared memory. Calls body.run(task, column, row) for each item of body.get_extent(task).
template <class Body>
struct ElementwiseStage {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kTileWidth = 128;  // In items
  using SharedStorage = NoSharedStorage;

  Body body;

  int get_tile_count(const PlaneTask& task) const {
    const Size extent = body.get_extent(task);
    return ceil_div(extent.width, kTileWidth) * ceil_div(extent.height, Body::kTileHeight);
  }

  CF_DEVICE void run(Block& block, SharedStorage& /*storage*/, const PlaneTask& task, int tile_index) const {
    const Size extent = body.get_extent(task);
    const int tiles_per_row = ceil_div(extent.width, kTileWidth);
    const Rect area{tile_index % tiles_per_row * kTileWidth, tile_index / tiles_per_row * Body::kTileHeight,
                    kTileWidth, Body::kTileHeight};
    block.for_each(area.intersect({0, 0, extent.width, extent.height}),
                   [&](int column, int row) { body.run(task, column, row); });
  }
};

template <class Body>
void launch_elementwise(Executor& executor, const Body& body, std::span<const PlaneTask> tasks) {
  launch_stage(executor, ElementwiseStage<Body>{body}, tasks);
}

}  // namespace cudafilters::CF_TARGET::blur
