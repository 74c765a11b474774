// Rasterises the regions, with their feather, and the weights of a mask image into the mask.
#pragma once

#include "ops/blur/mask/coverage.h"
#include "ops/blur/mask/mask_weights.h"
#include "ops/blur/plan.h"

namespace cudafilters::CF_TARGET::blur {

struct RasterizeMaskKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kTileWidth = 64, kTileHeight = 32;
  static constexpr int kMaxInlineRegionCount = 16;  // As kernel arguments, which saves an upload
  static constexpr int kRegionsPerBatch = 256;

  struct SharedStorage {
    float coverage[kTileWidth * kTileHeight];
    RegionShape overlapping_regions[kRegionsPerBatch];
    uint32_t overlapping_count;
  };
  struct Window {
    Rect area;
    int first_tile;
  };

  Plane coverage;
  MaskWeights mask_weights;  // Its data is null without a mask image
  int feather;
  int region_count;
  RegionShape inline_regions[kMaxInlineRegionCount];
  const RegionShape* device_regions;              // Used if region_count exceeds kMaxInlineRegionCount
  Window windows[BlurPlan::kMaxWindowCount + 1];  // windows[window_count].first_tile is the tile count
  int window_count;

  CF_HOST_DEVICE static int get_tiles_per_row(const Rect& area) { return ceil_div(area.width, kTileWidth); }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(
        windows[window_count].first_tile, [&](Block& block, SharedStorage& storage, int tile_index) {
          int i = 0;
          while (tile_index >= windows[i + 1].first_tile) ++i;
          const Rect& window = windows[i].area;
          const Point tile = FastDivmod(get_tiles_per_row(window)).divmod(tile_index - windows[i].first_tile);
          rasterize_tile(
              block, storage,
              Rect{window.x + tile.x * kTileWidth, window.y + tile.y * kTileHeight, kTileWidth, kTileHeight}
                  .intersect(window));
        });
  }

 private:
  CF_DEVICE void rasterize_tile(Block& block, SharedStorage& storage, const Rect& area) const {
    for (int first = 0; first < max(region_count, 1); first += kRegionsPerBatch) {
      block.invoke_one([&] { storage.overlapping_count = 0; });
      block.for_each(min(kRegionsPerBatch, region_count - first), [&](int i) {
        const RegionShape region =
            region_count <= kMaxInlineRegionCount ? inline_regions[i] : device_regions[first + i];
        if (!region.visible.inflate(feather).intersect(area).empty())
          storage.overlapping_regions[shared_atomic_increment(storage.overlapping_count)] = region;
      });
      block.for_each(area, [&](int x, int y) {
        float& accumulated = storage.coverage[(y - area.y) * kTileWidth + x - area.x];
        float max_coverage = first > 0                      ? accumulated
                             : mask_weights.data != nullptr ? saturate(mask_weights.sample(x, y))
                                                            : 0;
        for (uint32_t i = 0; i < storage.overlapping_count; ++i)
          max_coverage = max(max_coverage, compute_coverage(storage.overlapping_regions[i], x, y));
        accumulated = max_coverage;
        store_value(coverage.at(2 * x, y),
                    static_cast<uint16_t>(round_to_uint(max_coverage * kFullCoverage)));
      });
    }
  }

  // Returns 1 - distance / (feather + 1), which is negative beyond the feather.
  CF_DEVICE float compute_coverage(const RegionShape& region, int x, int y) const {
    return 1 - region.get_distance(x, y) * reciprocal(to_float(feather + 1));
  }
};

}  // namespace cudafilters::CF_TARGET::blur
