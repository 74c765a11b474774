// Shared-memory layouts for the result of the vertical pass, which the horizontal pass reads.
#pragma once

#include "ops/blur/plane_task.h"

namespace cudafilters::CF_TARGET::blur {

constexpr int kTileColumnCount = 1024;

// Stores each column as kVectorCount vectors of kLanes rows, so that the horizontal pass is the same code for
// any channel count. The padding puts columns that are eight apart in different shared-memory banks.
template <int kVectorCount>
struct ColumnTile {
  Lanes values[kVectorCount][kTileColumnCount + kTileColumnCount / 8];

  CF_DEVICE Lanes& at(int vector, int column) { return values[vector][column + (column >> 3)]; }

  CF_DEVICE void store_rows(int first_column, const Lanes* rows) {
    CF_UNROLL
    for (int i = 0; i < kVectorCount * kLanes; ++i) {
      at(i / kLanes, first_column + i % kLanes) =
          Lanes::generate([&](int row) { return rows[i / kLanes * kLanes + row][i % kLanes]; });
    }
  }

  CF_DEVICE void load_rows(int first_column, Lanes* rows) {
    CF_UNROLL
    for (int vector = 0; vector < kVectorCount; ++vector) {
      Lanes columns[kLanes];
      CF_UNROLL
      for (int i = 0; i < kLanes; ++i) columns[i] = at(vector, first_column + i);
      CF_UNROLL
      for (int row = 0; row < kLanes; ++row)
        rows[vector * kLanes + row] = Lanes::generate([&](int i) { return columns[i][row]; });
    }
  }

  CF_DEVICE void copy_column(int source, int destination) {
    CF_UNROLL
    for (int vector = 0; vector < kVectorCount; ++vector) at(vector, destination) = at(vector, source);
  }
};

// Row-major, for the CPU, whose unaligned vector loads are cheap.
template <int kRowCount>
struct RowTile {
  alignas(64) float values[kRowCount][kTileColumnCount + 16];

  CF_DEVICE void store_rows(int first_column, const Lanes* rows) {
    CF_UNROLL_EVERYWHERE
    for (int row = 0; row < kRowCount; ++row) rows[row].store(values[row] + first_column);
  }

  CF_DEVICE void copy_column(int source, int destination) {
    for (int row = 0; row < kRowCount; ++row) values[row][destination] = values[row][source];
  }
};

// Fills the columns of `tile` that lie outside the task with the edge pixels. `tile` holds `pixel_count`
// pixels from x = `left`.
template <class Tile>
CF_DEVICE void replicate_edges(Block& block, Tile& tile, const PlaneTask& task, int left, int pixel_count) {
  const int left_count = max(-left, 0);
  const int right_count = max(left + pixel_count - task.width, 0);
  if (left_count + right_count == 0) return;
  block.for_each(Rect{0, 0, left_count + right_count, task.channel_count}, [&](int i, int channel) {
    const int destination = i < left_count ? i : pixel_count - right_count + (i - left_count);
    const int source = i < left_count ? left_count : pixel_count - right_count - 1;
    tile.copy_column(source * task.channel_count + channel, destination * task.channel_count + channel);
  });
}

}  // namespace cudafilters::CF_TARGET::blur
