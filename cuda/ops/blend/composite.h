// Adds the solved correction to the patch, and composites the result over the background.
#pragma once

#include "ops/blend/line_continuation.h"

namespace cudafilters::CF_TARGET::blend {

// Returns the constant to add to each system's solution. It is 0 unless the system is singular, and then
// preserves the background's mean.
template <class SharedStorage>
CF_DEVICE PerSystem<float> compute_offsets(CooperativeGrid<SharedStorage>& grid, const BlendProblem& problem,
                                           const CgSteps& last_steps) {
  const Solver& solver = problem.solver;
  const auto reduce_tile = [&](Block& block, SharedStorage& /*storage*/, int index) {
    const SystemTile tile = solver.get_tile(0, index);
    const int c = tile.system_index;
    if (!solver.is_tile_active(tile) || !solver.get_hierarchy(c).is_singular()) return PerSystem<float>{};
    const Component& component = problem.components[c];
    const auto get_difference = [&, row_divider = FastDivmod(tile.bounds.width)](int i) {
      const int x = tile.bounds.x + row_divider.divmod(i).x, y = tile.bounds.y + row_divider.divmod(i).y;
      return to_float(component.load_background(x, y)) - component.sample_patch(x, y).guide -
             last_steps[c].get_solution(solver.systems[c], x, y);
    };
    const float sum = block.reduce(tile.bounds.width * tile.bounds.height, 0.0F, get_difference, Plus());
    return PerSystem<float>::make_single(c, sum / to_float(component.get_cell_count()));
  };
  return grid.reduce_tiles(solver.tile_counts[0], PerSystem<float>{}, reduce_tile, Plus());
}

struct Compositor {
  float opacity, color_preservation;
  bool is_smoothing_enabled;

  // Stores the tile's solution as the next frame's initial value, and writes the result to the frame.
  // `offset` is added to the solution, and `history_weight` is the weight of the previous smoothed
  // correction, which a flash leaves unchanged.
  CF_DEVICE void composite_tile(Block& block, TileStorage& storage, const BlendProblem& problem,
                                const SystemTile& tile, const CgStep last_step, float offset,
                                float history_weight, bool is_flash) const {
    const int c = tile.system_index;
    const LinearSystem system = problem.solver.systems[c];
    // NaN marks a cell that is not an unknown.
    const CellArray correction = storage.get_half(0, tile.bounds);
    struct Cell {
      float solution, inverse_diagonal;
    };
    for_each_cell<8>(
        block, tile.bounds,
        [=, inverse_diagonal = problem.solver.get_hierarchy(c).get_inverse_diagonal(0)](int x, int y) {
          return Cell{last_step.get_solution(system, x, y), inverse_diagonal(x, y)};
        },
        [=](int x, int y, const Cell& cell) {
          system.x(x, y) = cell.solution;
          correction(x, y) = cell.solution + (cell.inverse_diagonal > 0 ? offset : NAN);
        });
    const Component component = problem.components[c];
    if (component.is_inpainted()) {
      block.for_each(tile.bounds, [&](int x, int y) {
        if (!std::isnan(correction(x, y)))
          correction(x, y) = continue_lines(component, x, y, correction(x, y));
      });
    }
    if (is_smoothing_enabled) {
      const CellArray history = component.smoothed_correction;
      for_each_cell<2>(block, tile.bounds, history, [=](int x, int y, float previous) {
        const float current = correction(x, y);
        correction(x, y) = std::isnan(previous) ? current : lerp(current, previous, history_weight);
        history(x, y) = is_flash ? previous : correction(x, y);
      });
    }
    if (component.has_pixel_samples()) {
      write_samples(block, component, tile.bounds, correction, [=](int x, int y) {
        return component.patch.sample_pixel(component.roi.x + x, component.roi.y + y);
      });
    } else {
      write_samples(block, component, tile.bounds, correction,
                    [=](int x, int y) { return component.sample_patch(x, y); });
    }
  }

 private:
  // get_sample(x, y) returns a PatchSample.
  template <class F>
  CF_DEVICE void write_samples(Block& block, const Component component, const Rect& tile,
                               const CellArray correction, F get_sample) const {
    const auto compute_code = [=, *this](int x, int y, uint32_t background_code) {
      const float background = to_float(background_code);
      const PatchSample sample = get_sample(x, y);
      const float solution = sample.guide + correction(x, y);
      const float result =
          lerp(std::isnan(solution) ? background : solution, sample.source, color_preservation);
      const float max_code = to_float(component.get_max_code());
      return round_to_uint(max_code *
                           saturate(lerp(background, result, sample.alpha * opacity) * reciprocal(max_code)));
    };
    transform_samples<4>(
        block, tile, [=](int x, int y) { return component.load_background(x, y); }, compute_code,
        [=](int x, int y, uint32_t code) {
          // While inpainting, other tiles read the fixed cells.
          if (!component.is_inpainted() || !std::isnan(correction(x, y))) component.store_result(x, y, code);
        });
  }
};

}  // namespace cudafilters::CF_TARGET::blend
