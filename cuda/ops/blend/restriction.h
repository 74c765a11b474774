// The descending half of a cycle, for one tile of one group. It has no smoothing, so its halo is small.
#pragma once

#include "ops/blend/level.h"

namespace cudafilters::CF_TARGET::blend {

// The screening coefficient with which a fixed cell enters the coarse levels.
constexpr float kFixedCellScreening = 3.5F;

// The restricted quantity. The screening coefficients define the coarse operators, so restricting them also
// stores the inverse diagonals.
enum class Restricted { kResidual, kScreening };

struct TileRestriction {
  const Hierarchy& hierarchy;
  const LinearSystem& system;
  int group;
  Rect tile;

  // Returns the cells of `level_index` that contribute to the tile's cells on the group's end level.
  CF_DEVICE Rect get_window(int level_index) const {
    const int depth = hierarchy.get_end_level(group) - group * kGroupDepth;
    const int scale = 1 << (hierarchy.get_end_level(group) - level_index);
    const Rect end = tile.to_subsampled(depth, depth);
    return Rect{end.x * scale, end.y * scale, end.width * scale, end.height * scale}.inflate(scale - 1);
  }

  // Restricts get_source(x, y) of the group's first level, and stores the scaled right-hand side of each
  // following level. get_source() may read storage.get_half(1).
  template <Restricted kQuantity, class F>
  CF_DEVICE void restrict_from(Block& block, TileStorage& storage, F get_source) const {
    const int first = group * kGroupDepth;
    Rect window = get_window(first);
    for_each_cell<4>(
        block, window, get_source,
        [source = storage.get_half(0, window)](int x, int y, float value) { source(x, y) = value; });
    CF_NO_UNROLL
    for (int depth = 1; first + depth <= hierarchy.get_end_level(group); ++depth) {
      const CellArray fine = storage.get_half(depth - 1, window);
      window = get_window(first + depth);
      restrict_level<kQuantity>(block, first + depth, fine, storage.get_half(depth, window), window,
                                tile.to_subsampled(depth, depth));
    }
  }

  // For groups after the first, whose source is the previous group's result.
  template <Restricted kQuantity>
  CF_DEVICE void restrict_stored(Block& block, TileStorage& storage) const {
    const Level level = hierarchy.levels[group * kGroupDepth];
    restrict_from<kQuantity>(block, storage,
                             [level, scaled_rhs = system.get_scaled_rhs(level)](int x, int y) {
                               return level.count_neighbors(x, y) * scaled_rhs(x, y);
                             });
  }

 private:
  // Applies the transpose of bilinear interpolation to `fine`. Writes the next level's source to `coarse`.
  template <Restricted kQuantity>
  CF_DEVICE void restrict_level(Block& block, int level_index, const CellArray fine, const CellArray coarse,
                                const Rect window, const Rect interior) const {
    const Level level = hierarchy.levels[level_index];
    const CellArray inverse_diagonal = hierarchy.get_inverse_diagonal(level_index);
    const CellArray scaled_rhs = system.get_scaled_rhs(level);
    // A level that is one cell wide or high coarsens along one axis only, which halves the conductances.
    const Level& fine_level = hierarchy.levels[level_index - 1];
    const float gain = min(fine_level.width, fine_level.height) == 1 ? 2 : 1;
    struct Cell {
      float sum, inverse_diagonal;
    };
    const auto load_cell = [=](int x, int y) {
      const auto get_weight = [](bool is_at_edge) { return 0.75F + 0.25F * to_weight(is_at_edge); };
      const auto filter_row = [&](int row) {
        const CellPair left = fine.load_pair(2 * x - 1, row);
        const CellPair right = fine.load_pair(2 * x + 1, row);
        return 0.25F * (left.left + right.right) + get_weight(x == 0) * left.right +
               get_weight(x == level.width - 1) * right.left;
      };
      const float sum = gain * (0.25F * (filter_row(2 * y - 1) + filter_row(2 * y + 2)) +
                                get_weight(y == 0) * filter_row(2 * y) +
                                get_weight(y == level.height - 1) * filter_row(2 * y + 1));
      if constexpr (kQuantity == Restricted::kResidual) {
        return Cell{sum, inverse_diagonal(x, y)};
      } else {
        const float diagonal = level.count_neighbors(x, y) + sum;
        return Cell{sum, to_weight(is_inside(level.get_bounds(), x, y)) * to_weight(diagonal > 0) /
                             max(diagonal, 1e-20F)};
      }
    };
    const auto store_source = [=](int x, int y, const Cell& cell) {
      coarse(x, y) = level.count_neighbors(x, y) * (cell.sum * cell.inverse_diagonal);
    };
    for_each_window_cell<2>(block, window, interior, load_cell, store_source,
                            [=](int x, int y, const Cell& cell) {
                              scaled_rhs(x, y) = cell.sum * cell.inverse_diagonal;
                              if constexpr (kQuantity == Restricted::kScreening)
                                inverse_diagonal(x, y) = cell.inverse_diagonal;
                            });
  }
};

}  // namespace cudafilters::CF_TARGET::blend
