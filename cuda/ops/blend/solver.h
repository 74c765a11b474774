// Flexible conjugate gradients with a multigrid cycle as the preconditioner, on all colour components'
// systems at once. See docs/solver-derivation.md.
#pragma once

#include <array>

#include "ops/blend/prolongation.h"
#include "ops/blend/restriction.h"

namespace cudafilters::CF_TARGET::blend {

constexpr int kMaxSystemCount = 3;

// One value per system. A dynamically indexed array would move from GPU registers to local memory.
template <class T>
struct PerSystem {
  T first, second, third;

  CF_DEVICE T operator[](int system_index) const {
    return system_index == 0 ? first : system_index == 1 ? second : third;
  }

  // Returns `value` for `system_index`, and T{} for the other systems.
  CF_DEVICE static PerSystem make_single(int system_index, const T& value) {
    return {system_index == 0 ? value : T{}, system_index == 1 ? value : T{},
            system_index == 2 ? value : T{}};
  }

  CF_DEVICE PerSystem operator+(const PerSystem& other) const {
    return {first + other.first, second + other.second, third + other.third};
  }
};

// One system's pending update: p = z + beta·p, then x += alpha·p.
struct CgStep {
  float alpha, beta;
  float p_dot_a_p;  // After the update
  bool is_active;   // Another iteration follows this update

  CF_DEVICE float get_direction(const LinearSystem& system, int x, int y) const {
    return system.z(x, y) + system.p.load_weighted(x, y, beta);
  }
  CF_DEVICE float get_solution(const LinearSystem& system, int x, int y) const {
    return system.x(x, y) +
           (system.z.load_weighted(x, y, alpha) + system.p.load_weighted(x, y, alpha * beta));
  }
};
using CgSteps = std::array<CgStep, kMaxSystemCount>;

// The values that each iteration reduces over the finest level.
struct CgReduction {
  float r_dot_z, z_dot_a_z, p_dot_a_z, max_abs_z;

  CF_DEVICE CgReduction operator+(const CgReduction& other) const {
    return {r_dot_z + other.r_dot_z, z_dot_a_z + other.z_dot_a_z, p_dot_a_z + other.p_dot_a_z,
            max(max_abs_z, other.max_abs_z)};
  }
};

// One tile of one system.
struct SystemTile {
  int system_index;
  int index;    // Among the system's tiles
  Rect bounds;  // In cells
};

// One tile of a tiled group after the first, or all the untiled groups of one system.
struct CoarseTask {
  const Hierarchy& hierarchy;
  const LinearSystem& system;
  int system_index;
  int first_group, end_group;
  Rect tile;  // Empty for untiled groups

  template <Restricted kQuantity>
  CF_DEVICE void restrict_groups(Block& block, TileStorage& storage) const {
    CF_NO_UNROLL
    for (int group = first_group; group < end_group; ++group)
      TileRestriction{hierarchy, system, group, get_bounds(group)}.restrict_stored<kQuantity>(block, storage);
  }

  CF_DEVICE void solve_groups(Block& block, TileStorage& storage) const {
    CF_NO_UNROLL
    for (int group = end_group - 1; group >= first_group; --group)
      TileProlongation{hierarchy, system, group, get_bounds(group)}.solve_coarse_group(block, storage);
  }

 private:
  CF_DEVICE Rect get_bounds(int group) const {
    return tile.empty() ? hierarchy.levels[group * kGroupDepth].get_bounds() : tile;
  }
};

struct Solver {
  static constexpr int kMaxIteration = 100;

  Hierarchy hierarchies[2];  // Of the first component, and of subsampled chroma
  LinearSystem systems[kMaxSystemCount];
  int system_count;
  int tile_counts[kMaxGroupCount];  // Of all systems
  int tiled_group_count;            // The maximum over the hierarchies
  int block_count;                  // More than system_count
  float rhs_weight;                 // 1 if the systems have a b, otherwise 0
  float tolerance;                  // On the last cycle's largest correction, in codes

  CF_HOST_DEVICE const Hierarchy& get_hierarchy(int system_index) const {
    return hierarchies[systems[system_index].hierarchy_index];
  }

  // Sets system_count and the members that depend on it.
  void set_system_count(int count, int max_resident_blocks) {
    system_count = count;
    for (int group = 0; group < kMaxGroupCount; ++group) {
      tile_counts[group] = 0;
      for (int i = 0; i < count; ++i) tile_counts[group] += get_hierarchy(i).tile_counts[group];
      if (tile_counts[group] > 0) tiled_group_count = group + 1;
    }
    block_count = clamp(max_resident_blocks, count + 1, count + tile_counts[0]);
  }

  // `index` is less than tile_counts[group].
  CF_DEVICE SystemTile get_tile(int group, int index) const {
    int system_index = 0;
    while (index >= get_hierarchy(system_index).tile_counts[group])
      index -= get_hierarchy(system_index++).tile_counts[group];
    return {system_index, index, get_hierarchy(system_index).get_tile_bounds(group, index)};
  }

  // For `group` equal to tiled_group_count, `index` is a system's, and the task is its untiled groups.
  CF_DEVICE CoarseTask get_coarse_task(int group, int index) const {
    const bool is_untiled = group == tiled_group_count;
    const SystemTile tile = is_untiled ? SystemTile{index, 0, {}} : get_tile(group, index);
    const Hierarchy& hierarchy = get_hierarchy(tile.system_index);
    return {hierarchy,
            systems[tile.system_index],
            tile.system_index,
            is_untiled ? hierarchy.tiled_group_count : group,
            is_untiled ? hierarchy.get_group_count() : group + 1,
            tile.bounds};
  }

  // Inactive tiles are harmless. If each tile has its own block, skipping them would only add a load's
  // latency. On the GPU the limit is fixed, since block_count varies with the load and the output must not.
  CF_DEVICE bool skips_tiles() const {
    constexpr int kHopperBlockCount = 264;
    return tile_counts[0] > (kBackend == Backend::kCuda ? kHopperBlockCount : block_count);
  }

  // For a tile of group 0. The solver skips inactive tiles.
  CF_DEVICE bool is_tile_active(const SystemTile& tile) const {
    return !skips_tiles() || get_hierarchy(tile.system_index).tile_activity[tile.index] != 0;
  }

  // Iterates on each system whose step is active, and leaves its last step pending. On entry, p holds the
  // change of x in each fixed cell, and 0 elsewhere. Returns the number of cycles.
  template <class SharedStorage>
  CF_DEVICE int solve(CooperativeGrid<SharedStorage>& grid, BlockShared<CgSteps>& shared_steps) const {
    const CgSteps& steps = *shared_steps;
    for (int iteration = 0;; ++iteration) {
      const float change_weight = iteration == 0 ? 1 : 0;
      const auto is_active = [&](const SystemTile& tile) {
        return steps[tile.system_index].is_active && is_tile_active(tile);
      };
      grid.for_each_tile(tile_counts[0], [&](Block& block, SharedStorage& storage, int index) {
        const SystemTile tile = get_tile(0, index);
        if (is_active(tile))
          restrict_residual(block, storage.tile, tile, steps[tile.system_index], change_weight);
      });
      grid.sync();
      // The blocks that the coarse levels leave idle apply the previous iteration's step.
      solve_coarse_groups(grid, steps, [&](Block& block, int first, int stride) {
        for (int index = first; index < tile_counts[0] && iteration > 0; index += stride) {
          const SystemTile tile = get_tile(0, index);
          if (is_active(tile)) apply_step(block, tile, steps[tile.system_index]);
        }
      });
      const auto sums = grid.reduce_tiles(
          tile_counts[0], PerSystem<CgReduction>{},
          [&](Block& block, SharedStorage& storage, int index) {
            const SystemTile tile = get_tile(0, index);
            return PerSystem<CgReduction>::make_single(
                tile.system_index, is_active(tile)
                                       ? compute_correction(block, storage.tile, tile, change_weight)
                                       : CgReduction{});
          },
          Plus());
      shared_steps.update([&](CgSteps& values) {
        values = {compute_step(values[0], sums.first, iteration),
                  compute_step(values[1], sums.second, iteration),
                  compute_step(values[2], sums.third, iteration)};
      });
      if (!(steps[0].is_active || steps[1].is_active || steps[2].is_active) || iteration == kMaxIteration)
        return iteration + 1;
    }
  }

 private:
  // The first cycle also moves the fixed cells, so its correction is applied unscaled and is no search
  // direction.
  CF_DEVICE CgStep compute_step(const CgStep& previous, const CgReduction& sums, int iteration) const {
    if (!previous.is_active) return previous;
    if (iteration == 0)
      return {.alpha = 1, .beta = 0, .p_dot_a_p = 0, .is_active = sums.max_abs_z > tolerance};
    const float beta = iteration == 1 ? 0 : -sums.p_dot_a_z / previous.p_dot_a_p;
    const float p_dot_a_p = sums.z_dot_a_z + beta * sums.p_dot_a_z;
    if (!(p_dot_a_p > 0)) return {};
    const float alpha = sums.r_dot_z / p_dot_a_p;
    return {alpha, beta, p_dot_a_p, sums.max_abs_z * max(alpha, 1.0F) > tolerance};
  }

  // Returns A·v in a cell of the finest level. It sums differences to limit cancellation, since v is large
  // and smooth. get_neighbor(side) is 0 outside the level.
  template <class F>
  CF_DEVICE static float apply_laplacian(float center, float neighbor_count, F get_neighbor) {
    return (center - get_neighbor(0)) + (center - get_neighbor(1)) + (center - get_neighbor(2)) +
           (center - get_neighbor(3)) + (neighbor_count - 4) * center;
  }

  // Returns a function of (x, y) for b - A·solution.
  CF_DEVICE auto make_residual_function(int system_index, const CellArray& solution) const {
    return [solution, level = get_hierarchy(system_index).levels[0], b = systems[system_index].b,
            weight = rhs_weight](int x, int y) {
      return b.load_weighted(x, y, weight) -
             apply_laplacian(solution(x, y), level.count_neighbors(x, y), [&](int side) {
               return solution(x + get_neighbor_offset(side).x, y + get_neighbor_offset(side).y);
             });
    };
  }

  // Restricts the residual that x will have after `step`. Adjacent tiles read x, so it is not yet modified.
  CF_DEVICE void restrict_residual(Block& block, TileStorage& storage, const SystemTile& tile,
                                   const CgStep step, float change_weight) const {
    const LinearSystem system = systems[tile.system_index];
    const TileRestriction restriction{get_hierarchy(tile.system_index), systems[tile.system_index], 0,
                                      tile.bounds};
    const Rect window = restriction.get_window(0).inflate(1);
    const CellArray solution = storage.get_half(1, window);
    for_each_cell<6>(
        block, window, [=](int x, int y) { return step.get_solution(system, x, y); },
        [=](int x, int y, float value) { solution(x, y) = value; });
    restriction.restrict_from<Restricted::kResidual>(
        block, storage,
        [=, get_residual = make_residual_function(tile.system_index, solution),
         inverse_diagonal = restriction.hierarchy.get_inverse_diagonal(0)](int x, int y) {
          const float residual = get_residual(x, y);
          const float change = system.p.load_weighted(x, y, change_weight * kFixedCellScreening);
          return to_weight(inverse_diagonal(x, y) > 0) * residual + change;
        });
  }

  CF_DEVICE void apply_step(Block& block, const SystemTile& tile, const CgStep step) const {
    const LinearSystem system = systems[tile.system_index];
    struct Update {
      float direction, solution;
    };
    for_each_cell<6>(
        block, tile.bounds,
        [=](int x, int y) {
          return Update{step.get_direction(system, x, y), step.get_solution(system, x, y)};
        },
        [=](int x, int y, const Update& update) {
          system.p(x, y) = update.direction;
          system.x(x, y) = update.solution;
        });
  }

  // Runs the cycle on the groups after the first, between grid barriers. Meanwhile the idle blocks call
  // run_idle_block(block, index, idle_block_count).
  template <class SharedStorage, class F>
  CF_DEVICE void solve_coarse_groups(CooperativeGrid<SharedStorage>& grid, const CgSteps& steps,
                                     F run_idle_block) const {
    // The stages descend through the tiled groups, solve the untiled ones, and ascend again.
    const int untiled_stage = tiled_group_count;
    CF_NO_UNROLL
    for (int stage = 1; stage < 2 * untiled_stage; ++stage) {
      const bool is_untiled = stage == untiled_stage;
      const int tiled_group = min(stage, 2 * untiled_stage - stage);
      const int task_count = is_untiled ? block_count : tile_counts[tiled_group];
      grid.for_each_tile(task_count, [&](Block& block, SharedStorage& storage, int index) {
        if (is_untiled && index >= system_count)
          return run_idle_block(block, index - system_count, block_count - system_count);
        const CoarseTask task = get_coarse_task(tiled_group, index);
        if (!steps[task.system_index].is_active) return;
        if (stage <= untiled_stage) task.restrict_groups<Restricted::kResidual>(block, storage.tile);
        if (stage >= untiled_stage) task.solve_groups(block, storage.tile);
      });
      grid.sync();
    }
  }

  // Returns a function of (x, y) that equals `get_value` in `window`. The CPU stores the values in `cells`,
  // since it computes them faster in rows than in quads.
  template <class F>
  CF_DEVICE static auto precompute_on_cpu(Block& block, const Rect& window, float* cells, F get_value) {
    if constexpr (kBackend == Backend::kCpu) {
      const CellArray values = CellArray::make_window(cells, window);
      for_each_cell<1>(block, window, get_value, [=](int x, int y, float value) { values(x, y) = value; });
      return values;
    } else {
      return get_value;
    }
  }

  // Completes the cycle: stores z for `tile`, and returns the tile's partial reduction.
  CF_DEVICE CgReduction compute_correction(Block& block, TileStorage& storage, const SystemTile& tile,
                                           float change_weight) const {
    const LinearSystem system = systems[tile.system_index];
    const Hierarchy& hierarchy = get_hierarchy(tile.system_index);
    const CellArray inverse_diagonal = hierarchy.get_inverse_diagonal(0);
    const TileProlongation prolongation{hierarchy, systems[tile.system_index], 0, tile.bounds};
    const auto get_scaled_rhs = precompute_on_cpu(
        block, to_cells(prolongation.get_window(0)), storage.finest_rhs,
        [=, get_residual = make_residual_function(tile.system_index, system.x)](int x, int y) {
          return inverse_diagonal(x, y) * get_residual(x, y) + system.p.load_weighted(x, y, change_weight);
        });
    const Smoother smoother = prolongation.solve_finest_group(block, storage, [=](int x, int y) {
      return QuadEquation{
          Quad::generate([&](int lane) { return get_scaled_rhs(2 * x + lane % 2, 2 * y + lane / 2); }),
          Quad::load(inverse_diagonal, x, y)};
    });
    const auto reduce_quad = [=, level = hierarchy.levels[0]](int x, int y, const Quad& p) {
      const int slot = smoother.get_slot(x, y);
      const Quad z = smoother.get_z(slot);
      const auto get_terms = [&](int lane) {
        const float neighbor_count = level.count_neighbors(2 * x + lane % 2, 2 * y + lane / 2);
        const float a_z = apply_laplacian(
            z[lane], neighbor_count, [&](int side) { return smoother.get_neighbor_z(lane, slot, side); });
        const float r = smoother.get_scaled_rhs(lane, slot) * neighbor_count;
        return CgReduction{r * z[lane], z[lane] * a_z, p[lane] * a_z, std::abs(z[lane])};
      };
      const CgReduction total = (get_terms(0) + get_terms(1)) + (get_terms(2) + get_terms(3));
      z.store(system.z, x, y);
      return total;
    };
    return reduce_cells<1>(
        block, tile.bounds.to_subsampled(1, 1), [=](int x, int y) { return Quad::load(system.p, x, y); },
        reduce_quad, Plus());
  }
};

}  // namespace cudafilters::CF_TARGET::blend
