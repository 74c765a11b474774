// The ascending half of a cycle, for one tile of one group. Tiles recompute their halos on every level.
#pragma once

#include "ops/blend/smoother.h"

namespace cudafilters::CF_TARGET::blend {

struct TileProlongation {
  const Hierarchy& hierarchy;
  const LinearSystem& system;
  int group;
  Rect tile;

  // For groups after the first. Stores the tile's solution on the group's first level.
  CF_DEVICE void solve_coarse_group(Block& block, TileStorage& storage) const {
    solve_coarse_levels(block, storage, group * kGroupDepth);
  }

  // For group 0, whose finest level has load_equation(quad_x, quad_y). The result holds z.
  template <class F>
  CF_DEVICE Smoother solve_finest_group(Block& block, TileStorage& storage, F load_equation) const {
    const CellArray coarse_z = solve_coarse_levels(block, storage, 1);
    const Smoother smoother(storage, get_window(0));
    smoother.prolongate_and_smooth<true>(block, load_equation, coarse_z, hierarchy.levels[1]);
    return smoother;
  }

  // Returns the quads that `level_index` must smooth. One ring of the level's zero margin suffices.
  CF_DEVICE Rect get_window(int level_index) const {
    Rect window = tile.inflate(Smoother::kHalo).to_subsampled(1, 1);
    CF_UNROLL
    for (int depth = 1; depth < kGroupDepth; ++depth) {
      if (group * kGroupDepth + depth <= level_index)
        window = window.inflate(1 + Smoother::kHalo).to_subsampled(1, 1);
    }
    return window.intersect(hierarchy.levels[level_index + 1].get_bounds().inflate(1));
  }

 private:
  // Solves the group's levels from the coarsest to `last_level_index`, and returns the latter's solution.
  CF_DEVICE CellArray solve_coarse_levels(Block& block, TileStorage& storage, int last_level_index) const {
    CellArray z = system.get_coarse_solution(hierarchy.levels[hierarchy.get_end_level(group)]);
    CF_NO_UNROLL
    for (int index = hierarchy.get_end_level(group) - 1; index >= last_level_index; --index) {
      const Level& level = hierarchy.levels[index];
      const Rect window = get_window(index);
      const Smoother smoother(storage, window);
      const auto load_equation = [scaled_rhs = system.get_scaled_rhs(level),
                                  inverse_diagonal = hierarchy.get_inverse_diagonal(index)](int x, int y) {
        return QuadEquation{Quad::load(scaled_rhs, x, y), Quad::load(inverse_diagonal, x, y)};
      };
      smoother.prolongate_and_smooth<false>(block, load_equation, z, hierarchy.levels[index + 1]);

      const bool is_first = index == group * kGroupDepth;
      const Rect cells = to_cells(window);
      z = is_first ? system.get_coarse_solution(level)
                   : CellArray::make_window(storage.cells + (TileStorage::kSize - cells.width * cells.height),
                                            cells);
      for_each_cell<1>(
          block, is_first ? tile.to_subsampled(1, 1) : window,
          [=](int x, int y) { return smoother.get_z(smoother.get_slot(x, y)); },
          [=](int x, int y, const Quad& quad) { quad.store(z, x, y); });
    }
    return z;
  }
};

}  // namespace cudafilters::CF_TARGET::blend
