// The cooperative kernel for one frame: sets the right-hand side, solves, and composites the result.
#pragma once

#include "image/histogram.h"
#include "ops/blend/composite.h"
#include "ops/blend/equation.h"
#include "temporal/flash.h"
#include "temporal/histogram_buffers.h"
#include "temporal/history.h"
#include "temporal/scene_cut.h"

namespace cudafilters::CF_TARGET::blend {

struct BlendKernel {
  static constexpr int kThreads = 384;
  static constexpr int kBlocksPerSm = 2;
  static constexpr int kHistogramBinCount = 64;

  struct LumaChange {
    bool has_scene_cut, is_flash;
  };
  union SharedStorage {
    TileStorage tile;
    TileHistogram<kHistogramBinCount, 32> histogram;
    LumaChange luma_change;
  };

  BlendProblem problem;
  Compositor compositor;
  bool is_warm_start;  // x holds the previous frame's correction
  bool may_be_singular;
  float history_weight;
  HistogramBuffers luma_histograms;  // Of the background under the patch; set only if smoothing is enabled
  DoubleBuffer<ReferenceHistogram<kHistogramBinCount>>::Pair luma_references;
  DoubleBuffer<uint32_t>::Pair rhs_hashes;
  int* host_cycle_count;

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const Solver& solver = problem.solver;
    if (compositor.is_smoothing_enabled) accumulate_luma_histogram(grid);
    const uint32_t rhs_hash = grid.reduce_tiles(
        solver.tile_counts[0], 0U,
        [&](Block& block, SharedStorage& storage, int index) {
          const SystemTile tile = solver.get_tile(0, index);
          if (!solver.is_tile_active(tile)) return 0U;
          const uint32_t hash = set_boundary_values(block, storage.tile, problem, tile, is_warm_start);
          return solver.rhs_weight > 0 ? hash + set_mixed_divergence(block, storage.tile, problem, tile)
                                       : hash;
        },
        Plus());
    BlockShared<CgSteps> shared_steps;
    shared_steps.update([&](CgSteps& values) {
      for (int c = 0; c < kMaxSystemCount; ++c) values[c] = {0, 0, 0, c < solver.system_count};
    });
    const CgSteps& steps = *shared_steps;
    // An unchanged equation keeps the previous solution, so that a static input gives a static output.
    const int cycle_count =
        is_warm_start && rhs_hash == *rhs_hashes.previous ? 0 : solver.solve(grid, shared_steps);
    const PerSystem<float> offsets =
        may_be_singular ? compute_offsets(grid, problem, steps) : PerSystem<float>{};
    grid.for_each_tile(solver.tile_counts[0], [&](Block& block, SharedStorage& storage, int index) {
      const SystemTile tile = solver.get_tile(0, index);
      const int c = tile.system_index;
      const bool is_active = solver.is_tile_active(tile);
      if (is_active || compositor.color_preservation > 0 || compositor.is_smoothing_enabled) {
        const LumaChange luma_change = compositor.is_smoothing_enabled
                                           ? detect_luma_change(block, storage.luma_change, index == 0)
                                           : LumaChange{};
        compositor.composite_tile(block, storage.tile, problem, tile, is_active ? steps[c] : CgStep{},
                                  offsets[c], luma_change.has_scene_cut ? 0 : history_weight,
                                  luma_change.is_flash);
      }
      if (index != 0) return;
      block.invoke_one([&] {
        *host_cycle_count = cycle_count;
        *rhs_hashes.current = rhs_hash;
      });
    });
  }

 private:
  CF_DEVICE void accumulate_luma_histogram(CooperativeGrid<SharedStorage>& grid) const {
    const Hierarchy& hierarchy = problem.solver.hierarchies[0];
    const Component& luma = problem.components[0];
    grid.for_each_tile(hierarchy.tile_counts[0], [&](Block& block, SharedStorage& storage, int tile) {
      storage.histogram.clear(block);
      block.for_each(hierarchy.get_tile_bounds(0, tile), [&](int x, int y) {
        storage.histogram.add(
            static_cast<int>(luma.load_background(x, y) * kHistogramBinCount / (luma.get_max_code() + 1)), x);
      });
      storage.histogram.flush(
          block, [&](int bin, uint32_t count) { atomic_add(luma_histograms.current[bin], count); });
    });
    luma_histograms.clear_next(grid);
  }

  // `shared_result` is shared memory that broadcasts the result to the block.
  CF_DEVICE LumaChange detect_luma_change(Block& block, LumaChange& shared_result, bool should_store) const {
    block.for_each_warp(1, [&](const Warp& warp, int /*index*/) {
      const uint32_t* counts = luma_histograms.current;
      const auto& previous = *luma_references.previous;
      const uint32_t pixel_count = problem.components[0].get_cell_count();
      const bool is_blank =
          is_blank_histogram(get_max_bin_count<kHistogramBinCount>(warp, counts), pixel_count);
      const LumaChange luma_change{
          .has_scene_cut = history_weight == 0 || detect_scene_cut<kHistogramBinCount, const uint32_t*>(
                                                      warp, counts, previous.counts, pixel_count),
          .is_flash = history_weight > 0 && detect_flash(is_blank, previous.is_last_frame_blank)};
      warp.for_each<kHistogramBinCount>([&](int bin) {
        if (should_store)
          luma_references.current->store_bin(bin, counts[bin], is_blank, luma_change.is_flash, previous);
      });
      warp.invoke_one([&] { shared_result = luma_change; });
    });
    const LumaChange result = shared_result;
    block.invoke_one([] {});  // A barrier, since the caller reuses the shared memory
    return result;
  }
};

}  // namespace cudafilters::CF_TARGET::blend
