// Continues horizontal and vertical structure across the holes that are inpainted, since the harmonic
// solution blurs it. See docs/solver-derivation.md.
#pragma once

#include "ops/blend/problem.h"

namespace cudafilters::CF_TARGET::blend {

// The distance that stands for a larger one, or for the frame's edge.
constexpr int kMaxHoleDistance = 255;

// Returns the distance from an unknown to the nearest fixed cell on its left, right, top or bottom.
CF_DEVICE uint8_t& get_hole_distance(const Component& component, int x, int y, int side) {
  return reinterpret_cast<uint8_t*>(&component.hole_distances(x, y))[side];
}

// Sets the hole distances of `tile`. The finest level's operator must be complete.
CF_DEVICE void measure_holes(Block& block, const Component& component, const CellArray inverse_diagonal,
                             const Rect tile) {
  const Rect level{0, 0, component.roi.width, component.roi.height};
  // Each item scans one row or column of the tile, from one side.
  block.for_each(2 * (tile.height + tile.width), [&](int item) {
    const int line = item / 2;
    const bool is_row = line < tile.height;
    const int side = item % 2 + (is_row ? 0 : 2);
    const Point step = get_neighbor_offset(side);
    const Point first{is_row ? (side == 0 ? tile.x : tile.right() - 1) : tile.x + line - tile.height,
                      is_row ? tile.y + line : (side == 2 ? tile.y : tile.bottom() - 1)};
    // Starts as the distance of the cell before `first`.
    int distance = 0;
    for (Point cell{first.x + step.x, first.y + step.y}; distance < kMaxHoleDistance;
         cell = {cell.x + step.x, cell.y + step.y}) {
      if (!level.contains(cell.x, cell.y)) distance = kMaxHoleDistance;
      if (inverse_diagonal(cell.x, cell.y) == 0) break;
      ++distance;
    }
    for (Point cell = first; tile.contains(cell.x, cell.y); cell = {cell.x - step.x, cell.y - step.y}) {
      distance = inverse_diagonal(cell.x, cell.y) > 0 ? min(distance + 1, kMaxHoleDistance) : 0;
      get_hole_distance(component, cell.x, cell.y, side) = static_cast<uint8_t>(distance);
    }
  });
}

// Mixes `harmonic`, the solution for the unknown at (x, y), with the linear interpolations between the fixed
// cells at the ends of its row and of its column.
CF_DEVICE float continue_lines(const Component& component, int x, int y, float harmonic) {
  constexpr float kHarmonicWeight = 0.5F;
  constexpr float kMismatchScale =
      0.1F;  // The difference between the ends that halves a weight, in code ranges
  float sum = 0;
  float weight_sum = 0;
  CF_UNROLL_EVERYWHERE
  for (int axis = 0; axis < 2; ++axis) {
    const int before = get_hole_distance(component, x, y, 2 * axis);
    const int after = get_hole_distance(component, x, y, 2 * axis + 1);
    const float length = to_float(before + after);
    const float inverse_distance = length * reciprocal(to_float(before * after));
    const float proximity = inverse_distance * inverse_distance;
    weight_sum += kHarmonicWeight * proximity;
    if (before + after >= kMaxHoleDistance) continue;
    const Point step = get_neighbor_offset(2 * axis + 1);
    const float start = to_float(component.load_background(x - before * step.x, y - before * step.y));
    const float end = to_float(component.load_background(x + after * step.x, y + after * step.y));
    const float mismatch = (end - start) * reciprocal(kMismatchScale * to_float(component.get_max_code()));
    const float relative_length = length * (1.0F / kMaxHoleDistance);
    const float weight =
        proximity * (1 - relative_length * relative_length) * reciprocal(1 + mismatch * mismatch);
    sum += weight * (lerp(start, end, to_float(before) * reciprocal(length)) - harmonic);
    weight_sum += weight;
  }
  return harmonic + sum * reciprocal(weight_sum);
}

}  // namespace cudafilters::CF_TARGET::blend
