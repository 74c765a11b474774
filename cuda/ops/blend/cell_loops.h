// Block-wide loops over a rectangle, in the order that suits the executor. The CPU vectorises along rows. A
// GPU thread takes kRowCount cells of one column and loads them all first, so that the latencies overlap.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET::blend {

// The limit on the rectangle's width in reduce_cells() and transform_samples().
constexpr int kMaxRowLength = 544;

// Returns 1 or 0. GCC does not vectorise a loop whose conditional expressions it has turned into branches, so
// these loops multiply by such weights.
CF_DEVICE float to_weight(bool condition) { return static_cast<float>(condition); }

// Rect::contains() without branches.
CF_DEVICE bool is_inside(const Rect& area, int x, int y) {
  return ((x - area.x) | (area.right() - 1 - x) | (y - area.y) | (area.bottom() - 1 - y)) >= 0;
}

template <int kRowCount, class Load, class Use>
CF_DEVICE void visit_column(int x, int top, int bottom, const Load& load, const Use& use) {
  std::decay_t<decltype(load(0, 0))> values[kRowCount];
  CF_UNROLL
  for (int row = 0; row < kRowCount; ++row) values[row] = load(x, top + row);
  CF_UNROLL
  for (int row = 0; row < kRowCount; ++row) {
    if (row == 0 || top + row < bottom) use(x, top + row, values[row]);
  }
}

// Calls use(x, y, load(x, y)) for each cell of `area`. load() may also be called for up to kRowCount - 1 rows
// below `area`. No cell may access what another writes.
template <int kRowCount, class Load, class Use>
CF_DEVICE void for_each_cell(Block& block, const Rect area, const Load load, const Use use) {
  if constexpr (kBackend == Backend::kCpu) {
    for (int y = area.y; y < area.bottom(); ++y)
      block.for_each_independent(area.width, [=](int i) { use(area.x + i, y, load(area.x + i, y)); });
  } else {
    block.for_each(Rect{area.x, 0, area.width, ceil_div(area.height, kRowCount)}, [&](int x, int strip) {
      visit_column<kRowCount>(x, area.y + strip * kRowCount, area.bottom(), load, use);
    });
  }
}

// for_each_cell() on `window`, which also calls use_interior() for the cells of `interior`, a part of it.
template <int kRowCount, class Load, class Use, class UseInterior>
CF_DEVICE void for_each_window_cell(Block& block, const Rect window, const Rect interior, const Load load,
                                    const Use use, const UseInterior use_interior) {
  constexpr bool kIsSplit = kBackend == Backend::kCpu;  // Conditional stores do not vectorise
  for_each_cell<kRowCount>(block, kIsSplit ? interior : window, load, [=](int x, int y, const auto& value) {
    use(x, y, value);
    if (kIsSplit || interior.contains(x, y)) use_interior(x, y, value);
  });
  if constexpr (kIsSplit) {
    const Rect borders[] = {
        {window.x, window.y, window.width, interior.y - window.y},
        {window.x, interior.bottom(), window.width, window.bottom() - interior.bottom()},
        {window.x, interior.y, interior.x - window.x, interior.height},
        {interior.right(), interior.y, window.right() - interior.right(), interior.height}};
#ifndef __CUDACC__
#pragma GCC unroll 1
#endif
    for (const Rect& border : borders) for_each_cell<kRowCount>(block, border, load, use);
  }
}

// for_each_cell() that combines the results of use(). T{} is the identity.
template <int kRowCount, class Load, class Use, class Combine>
CF_DEVICE auto reduce_cells(Block& block, const Rect area, const Load load, const Use use, Combine combine) {
  using T = decltype(use(0, 0, load(0, 0)));
  if constexpr (kBackend == Backend::kCpu) {
    // A loop that accumulates floats does not vectorise.
    T total{};
    T terms[kMaxRowLength];
    for (int y = area.y; y < area.bottom(); ++y) {
      block.for_each_independent(area.width,
                                 [=, &terms](int i) { terms[i] = use(area.x + i, y, load(area.x + i, y)); });
      total = combine(total, block.reduce(area.width, T{}, [&](int i) { return terms[i]; }, combine));
    }
    return total;
  } else {
    const FastDivmod row_divider(area.width);
    const auto reduce_column = [&](int i) {
      const Point column = row_divider.divmod(i);
      T total{};
      visit_column<kRowCount>(
          area.x + column.x, area.y + column.y * kRowCount, area.bottom(), load,
          [&](int x, int y, const auto& value) { total = combine(total, use(x, y, value)); });
      return total;
    };
    return block.reduce(area.width * ceil_div(area.height, kRowCount), T{}, reduce_column, combine);
  }
}

// Calls store(x, y, transform(x, y, load(x, y))) for each cell of `area`, where the values are codes. The CPU
// vectorises transform() even if load() and store() are scalar.
template <int kRowCount, class Load, class Transform, class Store>
CF_DEVICE void transform_samples(Block& block, const Rect area, const Load load, const Transform transform,
                                 const Store store) {
  if constexpr (kBackend == Backend::kCpu) {
    uint32_t codes[kMaxRowLength];
    for (int y = area.y; y < area.bottom(); ++y) {
      for (int i = 0; i < area.width; ++i) codes[i] = load(area.x + i, y);
      block.for_each_independent(area.width,
                                 [=, &codes](int i) { codes[i] = transform(area.x + i, y, codes[i]); });
      for (int i = 0; i < area.width; ++i) store(area.x + i, y, codes[i]);
    }
  } else {
    const auto compute_code = [&](int x, int y) {
      const int row = min(y, area.bottom() - 1);
      return transform(x, row, load(x, row));
    };
    for_each_cell<kRowCount>(block, area, compute_code, store);
  }
}

}  // namespace cudafilters::CF_TARGET::blend
