// The multigrid levels: their sizes, tiles and memory layout.
#pragma once

#include "image/samples.h"
#include "kernel/float_vector.h"
#include "ops/blend/cell_loops.h"

namespace cudafilters::CF_TARGET::blend {

// A group is kGroupDepth consecutive levels, which a block processes for one tile without a grid barrier.
constexpr int kGroupDepth = 3;
constexpr int kMaxLevelCount = 15;  // From kMaxFrameSide to 1
constexpr int kMaxGroupCount = ceil_div(kMaxLevelCount - 1, kGroupDepth);
// In cells of a group's first level. Each is a multiple of 2^kGroupDepth.
constexpr int kTileWidth = kBackend == Backend::kCpu ? 512 : 64;
constexpr int kTileHeight = kBackend == Backend::kCpu ? 64 : 48;
constexpr int kMaxUntiledSide = 64;

// Sides 0 to 3 are left, right, top and bottom.
CF_DEVICE Point get_neighbor_offset(int side) {
  return side < 2 ? Point{2 * side - 1, 0} : Point{0, 2 * side - 5};
}

struct CellPair {
  float left, right;
};

// One float per cell of a level, or of a window of it.
struct CellArray {
  float* cells;
  int offset, pitch;  // Cell (x, y) has the index offset + y × pitch + x

  CF_DEVICE static CellArray make_window(float* cells, const Rect& window) {
    return {cells, -window.y * window.width - window.x, window.width};
  }

  CF_DEVICE float& operator()(int x, int y) const { return cells[offset + y * pitch + x]; }

  // The index of (x, y) must be even.
  CF_DEVICE CellPair load_pair(int x, int y) const {
    if constexpr (kBackend == Backend::kCuda) {
      const auto pair = FloatVector<2>::load(&(*this)(x, y));
      return {pair[0], pair[1]};
    } else {
      return {(*this)(x, y), (*this)(x + 1, y)};
    }
  }
  CF_DEVICE void store_pair(int x, int y, const CellPair& pair) const {
    if constexpr (kBackend == Backend::kCuda) {
      FloatVector<2>::generate([&](int i) { return i == 0 ? pair.left : pair.right; }).store(&(*this)(x, y));
    } else {
      (*this)(x, y) = pair.left;
      (*this)(x + 1, y) = pair.right;
    }
  }

  // The GPU skips the load for a weight of 0. On the CPU, that condition would prevent vectorisation.
  CF_DEVICE float load_weighted(int x, int y, float weight) const {
    return kBackend == Backend::kCuda && weight == 0 ? 0 : weight * (*this)(x, y);
  }
};

// Every array of a level is surrounded by zeros, so that windows need no bounds checks.
struct Level {
  static constexpr int kMargin = 1 << kGroupDepth;

  int width, height;
  int pitch;
  // The index of cell (0, 0) in Hierarchy::inverse_diagonals and, from level 1 on, in LinearSystem::coarse.
  int operator_offset, rhs_offset;
  int solution_offset;  // Set for the last level, and for the first level of each group but group 0

  CF_HOST_DEVICE Rect get_bounds() const { return {0, 0, width, height}; }

  // Returns the number of neighbours of (x, y) that are inside the level, if that cell is.
  CF_DEVICE float count_neighbors(int x, int y) const {
    return to_float(min(x, 1) + min(width - 1 - x, 1)) + to_float(min(y, 1) + min(height - 1 - y, 1));
  }
};

// The operator A of one sample grid, on all levels. Components with the same subsampling share it.
struct Hierarchy {
  Level levels[kMaxLevelCount];     // Finest first. The last is one cell.
  int level_count;                  // At least 2
  int tiled_group_count;            // At least 1. One block processes each later group as a single tile.
  int tile_counts[kMaxGroupCount];  // 0 from tiled_group_count on
  float* inverse_diagonals;         // 0 in the finest level's cells that are not unknowns
  uint32_t* tile_activity;  // Per tile of group 0: whether any unknown contributes to its coarse cells

  CF_HOST_DEVICE int get_group_count() const { return (level_count + kGroupDepth - 2) / kGroupDepth; }
  // Returns the level that receives the restriction of `group`.
  CF_DEVICE int get_end_level(int group) const { return min((group + 1) * kGroupDepth, level_count - 1); }

  CF_DEVICE Rect get_tile_bounds(int group, int tile) const {
    const Level& level = levels[group * kGroupDepth];
    const int column_count = ceil_div(level.width, kTileWidth);
    const int row = static_cast<int>((to_float(tile) + 0.5F) * reciprocal(to_float(column_count)));
    return Rect{(tile - row * column_count) * kTileWidth, row * kTileHeight, kTileWidth, kTileHeight}
        .intersect(level.get_bounds());
  }

  CF_DEVICE CellArray get_inverse_diagonal(int level_index) const {
    return {inverse_diagonals, levels[level_index].operator_offset, levels[level_index].pitch};
  }

  // Whether no cell is fixed, so that the solution is determined up to a constant.
  CF_DEVICE bool is_singular() const { return get_inverse_diagonal(level_count - 1)(0, 0) == 0; }
};

// The vectors of one colour component's system A·x = b.
struct LinearSystem {
  int hierarchy_index;
  // On the finest level. z is the preconditioned residual and p the search direction. b aliases p if it is 0.
  CellArray x, z, p, b;
  float* coarse;

  // The right-hand side of a coarse level, multiplied by the inverse diagonal.
  CF_DEVICE CellArray get_scaled_rhs(const Level& level) const {
    return {coarse, level.rhs_offset, level.pitch};
  }
  CF_DEVICE CellArray get_coarse_solution(const Level& level) const {
    return {coarse, level.solution_offset, level.pitch};
  }
};

// A block's shared memory. The prolongation needs the most: 12 floats per 2×2 cells of the tile and its halo,
// and the next level's solution.
struct TileStorage {
  static constexpr int kSize =
      max(3 * (kTileWidth + 8) * (kTileHeight + 8) + (kTileWidth / 2 + 16) * (kTileHeight / 2 + 16),
          3 * (kMaxUntiledSide + 4) * (kMaxUntiledSide + 4) +
              (kMaxUntiledSide / 2 + 4) * (kMaxUntiledSide / 2 + 4));

  alignas(32) float cells[kSize];
  uint32_t item_count;  // Of a list in `cells`
  // The finest level's right-hand side for the prolongation, which only the CPU computes in advance.
  float finest_rhs[kBackend == Backend::kCpu ? (kTileWidth + 8) * (kTileHeight + 8) : 1];

  // Returns an array for `window` in the half of the storage that the parity of `index` selects.
  CF_DEVICE CellArray get_half(int index, const Rect& window) {
    return CellArray::make_window(cells + (index & 1) * (kSize / 2), window);
  }
};

}  // namespace cudafilters::CF_TARGET::blend
