// The right-hand side of the Poisson equation for the correction x = result - guide. See
// docs/solver-derivation.md.
#pragma once

#include "ops/blend/problem.h"

namespace cudafilters::CF_TARGET::blend {

// Hashes are summed, so that they do not depend on the order of reduction.
CF_DEVICE uint32_t hash_cell(int c, int x, int y, uint32_t value) {
  const uint32_t hash = (value + static_cast<uint32_t>(c << 28 | y << 14 | x) * 0x9e3779b1U) * 0x85ebca77U;
  return (hash ^ hash >> 15) * 0x2c1b3c6dU;
}

// Sets p to the change of x in the fixed cells of `tile`, and to 0 in its other cells. Unless `is_warm_start`
// is set, x starts from 0. Returns a hash of the fixed cells and their values.
CF_DEVICE uint32_t set_boundary_values(Block& block, TileStorage& storage, const BlendProblem& problem,
                                       const SystemTile& tile, bool is_warm_start) {
  const int c = tile.system_index;
  const Rect bounds = tile.bounds;
  const LinearSystem system = problem.solver.systems[c];
  const Hierarchy& hierarchy = problem.solver.get_hierarchy(c);
  const CellArray signatures = storage.get_half(0, bounds);
  block.invoke_one([&] { storage.item_count = 0; });
  for_each_cell<8>(
      block, bounds,
      [level = hierarchy.levels[0], inverse_diagonal = hierarchy.get_inverse_diagonal(0)](int x, int y) {
        return get_fixed_cell_signature(level, inverse_diagonal, x, y);
      },
      [=](int x, int y, float signature) {
        signatures(x, y) = signature;
        system.p(x, y) = 0;
      });
  if (!is_warm_start) block.for_each(bounds, [=](int x, int y) { system.x(x, y) = 0; });

  // A list of the fixed cells lets GPU threads load all their values at once.
  float* const indices = storage.cells + TileStorage::kSize / 2;
  block.for_each(bounds.width * bounds.height, [&](int i) {
    if (storage.cells[i] > 0) indices[shared_atomic_increment(storage.item_count)] = to_float(i);
  });
  const auto set_change = [&, row_divider = FastDivmod(bounds.width)](int i) {
    const Point offset = row_divider.divmod(static_cast<int>(indices[i]));
    const int x = bounds.x + offset.x, y = bounds.y + offset.y;
    const Component& component = problem.components[c];
    const float solution = system.x(x, y);
    const float value = to_float(component.load_background(x, y)) - component.sample_patch(x, y).guide;
    system.p(x, y) = value - solution;
    return hash_cell(c, x, y, float_as_uint(value) + 3 * float_as_uint(signatures(x, y)));
  };
  return block.reduce(static_cast<int>(storage.item_count), 0U, set_change, Plus());
}

// Rounds up from a fraction of 0.49, since subsampled chroma is often 0.5 to within rounding error.
CF_DEVICE float round_code(float code) { return to_float(static_cast<int>(code + 0.51F)); }

// Sets b in `tile` to the divergence that mixed gradients add to the guide's. Returns its hash.
CF_DEVICE uint32_t set_mixed_divergence(Block& block, TileStorage& storage, const BlendProblem& problem,
                                        const SystemTile& tile) {
  const int c = tile.system_index;
  const Rect window = tile.bounds.inflate(1);
  const CellArray background = storage.get_half(0, window);
  const CellArray guide = storage.get_half(1, window);
  struct Sample {
    float background, guide;
  };
  // Replicating the level's edges makes the gradients across them 0.
  const auto load_sample = [component = problem.components[c]](int x, int y) {
    const Point cell{clamp(x, 0, component.roi.width - 1), clamp(y, 0, component.roi.height - 1)};
    return Sample{to_float(component.load_background(cell.x, cell.y)),
                  component.sample_patch(cell.x, cell.y).guide};
  };
  for_each_cell<2>(block, window, load_sample, [=](int x, int y, const Sample& sample) {
    background(x, y) = sample.background;
    guide(x, y) = sample.guide;
  });
  const auto compute_divergence =
      [=, inverse_diagonal = problem.solver.get_hierarchy(c).get_inverse_diagonal(0)](int x, int y) {
        const auto get_excess = [&](int other_x, int other_y) {
          const float gradient = background(x, y) - background(other_x, other_y);
          const float excess = gradient - (guide(x, y) - guide(other_x, other_y));
          return excess * to_weight(std::abs(gradient) >
                                    std::abs(round_code(guide(x, y)) - round_code(guide(other_x, other_y))));
        };
        const float sum =
            get_excess(x - 1, y) + get_excess(x + 1, y) + get_excess(x, y - 1) + get_excess(x, y + 1);
        return to_weight(inverse_diagonal(x, y) > 0) * sum;
      };
  return reduce_cells<2>(
      block, tile.bounds, compute_divergence,
      [=, b = problem.solver.systems[c].b](int x, int y, float divergence) {
        b(x, y) = divergence;
        return hash_cell(c, x, y, float_as_uint(divergence));
      },
      Plus());
}

}  // namespace cudafilters::CF_TARGET::blend
