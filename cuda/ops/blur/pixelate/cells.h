// The three stages of method=pixelate. task.intermediate holds the mean of each cell of task.strip.
#pragma once

#include "ops/blur/plane_task.h"

namespace cudafilters::CF_TARGET::blur {

// Averages each column of samples over the rows of a cell, into task.auxiliary.
template <class Accessor>
struct AverageColumns {
  static constexpr int kTileHeight = 1;
  static constexpr int kPrefetchDepth = 4;

  Accessor accessor;
  Size cell_sizes[2];  // By PlaneTask::filter_index

  CF_HOST_DEVICE static Size get_extent(const PlaneTask& task) {
    return {task.get_vectors_per_row(), task.intermediate.height};
  }

  CF_DEVICE void run(const PlaneTask& task, int column, int cell_row) const {
    const int first_y = task.strip.y + cell_row * cell_sizes[task.filter_index].height;
    const int end_y = min(first_y + cell_sizes[task.filter_index].height, task.height);
    Lanes sum{};
    for (int y = first_y; y < end_y; y += kPrefetchDepth) {
      typename Accessor::Samples rows[kPrefetchDepth];
      accessor.load_rows(task, column * kLanes, y, rows);
      CF_UNROLL
      for (int i = 0; i < kPrefetchDepth; ++i)
        sum = sum + accessor.decode_weighted(rows[i]) * (y + i < end_y ? 1 : 0);
    }
    (sum * reciprocal(to_float(end_y - first_y))).store(task.get_auxiliary_row(cell_row) + column * kLanes);
  }
};

// Averages the column means of each cell, into task.intermediate.
struct AverageCells {
  static constexpr int kTileHeight = 1;

  Size cell_sizes[2];

  CF_HOST_DEVICE Size get_extent(const PlaneTask& task) const {
    return {ceil_div(task.width, cell_sizes[task.filter_index].width) * task.channel_count,
            task.intermediate.height};
  }

  CF_DEVICE void run(const PlaneTask& task, int column, int cell_row) const {
    const auto [channel, cell_column] = FastDivmod(task.channel_count).divmod(column);
    const int first_x = cell_column * cell_sizes[task.filter_index].width;
    const int pixel_count = min(cell_sizes[task.filter_index].width, task.width - first_x);
    const float* means = task.get_auxiliary_row(cell_row) + first_x * task.channel_count + channel;
    float sum = 0;
    for (int x = 0; x < pixel_count; ++x) sum += means[x * task.channel_count];
    task.intermediate.get_row(channel, cell_row)[cell_column] = sum * reciprocal(to_float(pixel_count));
  }
};

// Stores each cell's mean in all of its pixels.
template <class Accessor>
struct FillCells {
  static constexpr int kRowsPerItem = 8;
  static constexpr int kTileHeight = 1;

  Accessor accessor;
  FastDivmod width_dividers[2], height_dividers[2];  // They divide by the cell size

  CF_HOST_DEVICE static Size get_extent(const PlaneTask& task) {
    return {task.get_vectors_per_row(), ceil_div(task.strip.height, kRowsPerItem)};
  }

  CF_DEVICE void run(const PlaneTask& task, int column, int band) const {
    const FastDivmod channel_divider(task.channel_count);
    const float* means[kLanes];
    CF_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [channel, x] =
          channel_divider.divmod(min(column * kLanes + lane, task.get_samples_per_row() - 1));
      means[lane] = task.intermediate.get_row(channel, 0) + width_dividers[task.filter_index].divmod(x).y;
    }
    Lanes rows[kRowsPerItem];
    CF_UNROLL
    for (int i = 0; i < kRowsPerItem; ++i) {
      // x is the row within the cell, and y the row of cells.
      const Point position =
          height_dividers[task.filter_index].divmod(min(band * kRowsPerItem + i, task.strip.height - 1));
      rows[i] = i > 0 && position.x > 0 ? rows[max(i - 1, 0)] : Lanes::generate([&](int lane) {
        return means[lane][position.y * task.intermediate.get_pitch()];
      });
    }
    accessor.store_rows(task, column * kLanes, task.strip.y + band * kRowsPerItem, rows);
  }
};

}  // namespace cudafilters::CF_TARGET::blur
