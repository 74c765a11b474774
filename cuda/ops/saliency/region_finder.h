// Extracts regions from the saliency map by winner-take-all with inhibition of return.
#pragma once

#include "ops/saliency/map_operations.h"

namespace cudafilters::CF_TARGET::saliency {

struct RegionFinder {
  Rect area;  // The pixels that the map covers
  int max_region_count;
  float threshold;  // A region's minimum score, as a fraction of the first region's

  // Calls store(index, region) from one thread for each region, in descending order of score, and returns
  // their number. `candidates` is temporary storage for map.size() floats.
  template <class F>
  CF_DEVICE int find_regions(Block& block, const FloatImage& map, float* candidates, F store) const {
    block.for_each(map.get_bounds(), [&](int x, int y) {
      candidates[y * map.width + x] = is_local_maximum(map, x, y) ? map.at(x, y) : 0;
    });
    float min_score = kMinScore;
    for (int index = 0; index < max_region_count; ++index) {
      const IndexedValue peak = block.reduce(
          map.size(), IndexedValue{}, [&](int i) { return IndexedValue{candidates[i], i}; }, ArgMax());
      if (peak.value < min_score) return index;
      if (index == 0) min_score = max(threshold * peak.value, 1e-3F);
      const Rect cells = find_extent(map, {peak.index % map.width, peak.index / map.width});
      // Inhibition of return.
      block.for_each(cells.inflate(1).intersect(map.get_bounds()), [&](int x, int y) {
        candidates[y * map.width + x] = 0;
        if (x == cells.x && y == cells.y)
          store(index, Saliency::Region{to_frame_coordinates(map, cells), peak.value});
      });
    }
    return max_region_count;
  }

 private:
  // Extends from `peak` in each of the four directions while the map does not increase and is at least 60% of
  // its value at `peak`.
  CF_DEVICE static Rect find_extent(const FloatImage& map, Point peak) {
    const float min_value = 0.6F * map.at(peak.x, peak.y);
    const auto count_steps = [&](int dx, int dy) {
      int step_count = 0;
      for (Point cell = peak; map.get_bounds().contains(cell.x + dx, cell.y + dy);
           cell = {cell.x + dx, cell.y + dy}, ++step_count) {
        const float next_value = map.at(cell.x + dx, cell.y + dy);
        if (next_value < min_value || next_value > map.at(cell.x, cell.y)) break;
      }
      return step_count;
    };
    const int left = count_steps(-1, 0);
    const int up = count_steps(0, -1);
    return {peak.x - left, peak.y - up, left + 1 + count_steps(1, 0), up + 1 + count_steps(0, 1)};
  }

  CF_DEVICE Rect to_frame_coordinates(const FloatImage& map, const Rect& cells) const {
    const int left = cells.x * area.width / map.width;
    const int top = cells.y * area.height / map.height;
    return {area.x + left, area.y + top, ceil_div(cells.right() * area.width, map.width) - left,
            ceil_div(cells.bottom() * area.height, map.height) - top};
  }
};

}  // namespace cudafilters::CF_TARGET::saliency
