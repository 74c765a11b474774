// Lays out the solver's arrays in one allocation.
#pragma once

#include "ops/blend/problem.h"

namespace cudafilters::CF_TARGET::blend {

class Workspace {
 public:
  explicit Workspace(Executor& executor) : cells_(executor), tile_activity_(executor) {}

  // Sets the hierarchies and arrays of `problem` for its components. `is_new_layout` must be
  // set unless the previous call had the same sizes, format and options. It zeroes all arrays.
  void assign(BlendProblem& problem, const PixelFormat& format, bool has_rhs, bool has_history,
              bool is_new_layout) {
    Solver& solver = problem.solver;
    const int system_count = min(format.components, kMaxSystemCount);
    const int hierarchy_count = get_hierarchy_count(format);
    CellCounts counts[2] = {};
    for (int c = 0; c < system_count; ++c) {
      const Rect& samples = problem.components[c].roi;
      solver.systems[c].hierarchy_index = min(c, hierarchy_count - 1);
      if (c < hierarchy_count)
        counts[c] = build_levels(solver.hierarchies[c], {samples.width, samples.height});
    }

    // Calls visit(pointer, float_count) for each array. The coarse arrays come first.
    const auto for_each_array = [&](auto visit) {
      coarse_cell_count_ = 0;
      for (LinearSystem& system : std::span(solver.systems, system_count)) {
        visit(system.coarse, counts[system.hierarchy_index].coarse);
        coarse_cell_count_ += counts[system.hierarchy_index].coarse;
      }
      for (int i = 0; i < hierarchy_count; ++i)
        visit(solver.hierarchies[i].inverse_diagonals, counts[i].all_levels);
      for (int c = 0; c < system_count; ++c) {
        LinearSystem& system = solver.systems[c];
        const auto visit_finest = [&](CellArray& array) {
          const Level& level = solver.get_hierarchy(c).levels[0];
          array = {nullptr, level.operator_offset, level.pitch};
          visit(array.cells, counts[system.hierarchy_index].finest);
        };
        for (CellArray* array : {&system.x, &system.z, &system.p}) visit_finest(*array);
        system.b = system.p;
        if (has_rhs) visit_finest(system.b);
        Component& component = problem.components[c];
        if (has_history) visit_finest(component.smoothed_correction);
        if (component.is_inpainted() && c < hierarchy_count) visit_finest(component.hole_distances);
        component.hole_distances = problem.components[system.hierarchy_index].hole_distances;
      }
    };
    size_t total_count = 0;
    for_each_array([&](float* /*array*/, int count) { total_count += count; });
    float* next_array = is_new_layout ? cells_.reserve_and_zero(total_count) : cells_.data();
    for_each_array([&](float*& array, int count) { array = std::exchange(next_array, next_array + count); });

    Hierarchy* hierarchies = solver.hierarchies;
    hierarchies[0].tile_activity =
        tile_activity_.reserve(hierarchies[0].tile_counts[0] + hierarchies[1].tile_counts[0]);
    hierarchies[1].tile_activity = hierarchies[0].tile_activity + hierarchies[0].tile_counts[0];
  }

  static int get_hierarchy_count(const PixelFormat& format) { return format.chroma_shift_x > 0 ? 2 : 1; }

  // Returns the coarse arrays of all systems.
  std::span<float> get_coarse_cells() const { return {cells_.data(), coarse_cell_count_}; }

 private:
  // The sizes of an array for the finest level, of Hierarchy::inverse_diagonals and of LinearSystem::coarse.
  struct CellCounts {
    int finest, all_levels, coarse;
  };

  static CellCounts build_levels(Hierarchy& hierarchy, Size size) {
    constexpr int kMargin = Level::kMargin;
    CellCounts counts{};
    for (int index = 0;; ++index) {
      Level& level = hierarchy.levels[index];
      // A row's right margin is the next row's left one. for_each_cell() reads further below the level.
      level = {size.width, size.height, round_up(size.width, kMargin) + kMargin, 0, 0, 0};
      const auto append_to = [&](int& count) {
        const int offset = count + kMargin * level.pitch + kMargin;
        count = offset + (round_up(size.height, kMargin) + 2 * kMargin) * level.pitch;
        return offset;
      };
      level.operator_offset = append_to(counts.all_levels);
      if (index == 0) {
        counts.finest = counts.all_levels;
      } else {
        // On the last level, the scaled right-hand side is the solution.
        level.solution_offset = level.rhs_offset = append_to(counts.coarse);
        hierarchy.level_count = index + 1;
        if (size == Size{1, 1}) return counts;
        if (index % kGroupDepth == 0) level.solution_offset = append_to(counts.coarse);
      }
      if (index % kGroupDepth == 0 && (index == 0 || max(size.width, size.height) > kMaxUntiledSide)) {
        hierarchy.tile_counts[hierarchy.tiled_group_count++] =
            ceil_div(size.width, kTileWidth) * ceil_div(size.height, kTileHeight);
      }
      size = {ceil_div(size.width, 2), ceil_div(size.height, 2)};
    }
  }

  Buffer<float> cells_;
  Buffer<uint32_t> tile_activity_;
  size_t coarse_cell_count_ = 0;
};

}  // namespace cudafilters::CF_TARGET::blend
