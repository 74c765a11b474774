// Selects the unknowns and builds the operator of every level. None of it depends on the background's pixels.
#pragma once

#include "ops/blend/line_continuation.h"

namespace cudafilters::CF_TARGET::blend {

struct OperatorKernel {
  static constexpr int kThreads = 384;
  static constexpr int kBlocksPerSm = 2;
  using SharedStorage = TileStorage;

  BlendProblem problem;  // Its solver has one system per hierarchy
  bool is_inpainting;
  Rect placement;       // For cloning
  InputReader mask;     // For inpainting; zeros without a mask
  const Rect* regions;  // For inpainting, in pixels and inside the frame
  int region_count;
  // All systems' coarse arrays, which must be 0 in inactive tiles.
  float* coarse_cells;
  int coarse_cell_count;

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const Solver& solver = problem.solver;
    const AlphaStatistics mask_statistics = mask.compute_statistics(grid);
    grid.for_each(coarse_cell_count, [cells = coarse_cells](int i) { cells[i] = 0; });
    grid.for_each_tile(solver.tile_counts[0], [&](Block& block, SharedStorage& storage, int index) {
      const SystemTile tile = solver.get_tile(0, index);
      const CellArray coverage = storage.get_half(0, tile.bounds.inflate(1));
      if (is_inpainting) {
        rasterize_holes(block, tile, mask_statistics, coverage);
      } else {
        rasterize_patch(block, tile, coverage);
      }
      select_unknowns(block, tile, coverage);
    });
    grid.sync();
    grid.for_each_tile(solver.tile_counts[0], [&](Block& block, SharedStorage& storage, int index) {
      restrict_fixed_cells(block, storage, solver.get_tile(0, index));
    });
    // The last stage has one tile per system, for its untiled groups.
    for (int stage = 1; stage <= solver.tiled_group_count; ++stage) {
      grid.sync();
      const bool is_untiled = stage == solver.tiled_group_count;
      const int task_count = is_untiled ? solver.system_count : solver.tile_counts[stage];
      grid.for_each_tile(task_count, [&](Block& block, SharedStorage& storage, int index) {
        solver.get_coarse_task(stage, index).restrict_groups<Restricted::kScreening>(block, storage);
      });
    }
  }

 private:
  // Sets `coverage` to 1 in the solid cells of the tile and one ring around it, and to 0 in the others. A
  // side on which the frame clips the patch counts as solid, which makes it a Neumann boundary.
  CF_DEVICE void rasterize_patch(Block& block, const SystemTile& tile, const CellArray& coverage) const {
    const int c = tile.system_index;
    const Component component = problem.components[c];
    const PatchSampler& patch = component.patch;
    const Rect& roi = component.roi;
    const auto load_first_alpha = [&](int x, int y) {
      const Rect pixels = c == 0 ? Rect{roi.x + x, roi.y + y, 1, 1} : component.get_footprint(x, y);
      return patch.bounds.contains(pixels.x, pixels.y) ? patch.load_alpha(pixels.x, pixels.y) : 0;
    };
    const auto is_covered = [&](int x, int y, uint32_t first_alpha) {
      if (x < 0 || x >= roi.width)
        return x < 0 ? placement.x < 0 : placement.right() > component.frame_size.width;
      if (y < 0 || y >= roi.height)
        return y < 0 ? placement.y < 0 : placement.bottom() > component.frame_size.height;
      if (c == 0) return patch.is_solid(roi.x + x, roi.y + y, first_alpha);
      const Rect pixels = component.get_footprint(x, y);
      return patch.contains(pixels) && !is_any_pixel(pixels, [&](int column, int row) {
               return !patch.is_solid(column, row, patch.load_alpha(column, row));
             });
    };
    for_each_cell<5>(
        block, tile.bounds.inflate(1), load_first_alpha,
        [&](int x, int y, uint32_t first_alpha) { coverage(x, y) = is_covered(x, y, first_alpha) ? 1 : 0; });
  }

  // Sets `coverage` to 1 in the tile's cells that belong to any pixel of the mask or of a region, else to 0.
  CF_DEVICE void rasterize_holes(Block& block, const SystemTile& tile, const AlphaStatistics& mask_statistics,
                                 const CellArray& coverage) const {
    constexpr float kMinMaskWeight = 1.0F / 64;
    const Component& component = problem.components[tile.system_index];
    // Two rows of interlaced 4:2:0 chroma cover the same four rows of pixels.
    const int row_alignment = component.has_field_rows ? 4 : 1;
    const auto align_rows = [&](const Rect& area) {
      const int top = area.y & -row_alignment;
      return Rect{area.x, top, area.width, ((area.bottom() + row_alignment - 1) & -row_alignment) - top};
    };
    block.for_each(tile.bounds, [&](int x, int y) {
      const auto is_masked = [&](int column, int row) {
        return mask.load_mask_weight(column, row, mask_statistics) > kMinMaskWeight;
      };
      const auto get_pixels = [&] {
        return align_rows(component.get_footprint(x, y)).intersect(mask.image.get_bounds());
      };
      coverage(x, y) = mask.image.width > 0 && is_any_pixel(get_pixels(), is_masked) ? 1 : 0;
    });
    for (int i = 0; i < region_count; ++i) {
      const Rect cells = align_rows(regions[i])
                             .to_subsampled(component.shift.x, component.shift.y)
                             .to_crop_coordinates(component.roi)
                             .intersect(tile.bounds);
      if (!cells.empty()) block.for_each(cells, [&](int x, int y) { coverage(x, y) = 1; });
    }
  }

  template <class F>
  CF_DEVICE static bool is_any_pixel(const Rect& pixels, F predicate) {
    CF_NO_UNROLL
    for (int y = pixels.y; y < pixels.bottom(); ++y) {
      CF_NO_UNROLL
      for (int x = pixels.x; x < pixels.right(); ++x) {
        if (predicate(x, y)) return true;
      }
    }
    return false;
  }

  // Sets the finest level's inverse diagonal. Cloning erodes the coverage by one cell, so that the guide is
  // defined in the fixed cells.
  CF_DEVICE void select_unknowns(Block& block, const SystemTile& tile, const CellArray coverage) const {
    const Hierarchy& hierarchy = problem.solver.get_hierarchy(tile.system_index);
    const auto get_inverse_diagonal = [=, level = hierarchy.levels[0], step = is_inpainting ? 0 : 1](int x,
                                                                                                     int y) {
      const float is_unknown = coverage(x, y) * coverage(x - step, y) * coverage(x + step, y) *
                               coverage(x, y - step) * coverage(x, y + step);
      const float neighbor_count = level.count_neighbors(x, y);
      return is_unknown * to_weight(neighbor_count > 0) / max(neighbor_count, 1.0F);
    };
    for_each_cell<4>(
        block, tile.bounds, get_inverse_diagonal,
        [array = hierarchy.get_inverse_diagonal(0)](int x, int y, float value) { array(x, y) = value; });
  }

  CF_DEVICE void restrict_fixed_cells(Block& block, TileStorage& storage, const SystemTile& tile) const {
    const Hierarchy& hierarchy = problem.solver.get_hierarchy(tile.system_index);
    const TileRestriction restriction{hierarchy, problem.solver.systems[tile.system_index], 0, tile.bounds};
    const CellArray inverse_diagonal = hierarchy.get_inverse_diagonal(0);
    restriction.restrict_from<Restricted::kScreening>(
        block, storage, [=, level = hierarchy.levels[0]](int x, int y) {
          return kFixedCellScreening * to_weight(get_fixed_cell_signature(level, inverse_diagonal, x, y) > 0);
        });
    const uint32_t activity = reduce_cells<6>(
        block, restriction.get_window(0).inflate(1), inverse_diagonal,
        [](int /*x*/, int /*y*/, float value) { return float_as_uint(value); }, Maximum());
    block.invoke_one([&] { hierarchy.tile_activity[tile.index] = activity; });
    if (is_inpainting && activity != 0)
      measure_holes(block, problem.components[tile.system_index], inverse_diagonal, tile.bounds);
  }
};

}  // namespace cudafilters::CF_TARGET::blend
