// Red-black Gauss-Seidel on a window of one level, in shared memory.
#pragma once

#include "ops/blend/level.h"

namespace cudafilters::CF_TARGET::blend {

// 2×2 cells, which form one cell of the next coarser level. Lanes are in row-major order, and 0 and 3 are
// red.
struct Quad {
  float lanes[4];

  template <class F>
  CF_DEVICE static Quad generate(F get_lane) {
    return {{get_lane(0), get_lane(1), get_lane(2), get_lane(3)}};
  }
  CF_DEVICE static Quad load(const CellArray& array, int quad_x, int quad_y) {
    const CellPair top = array.load_pair(2 * quad_x, 2 * quad_y);
    const CellPair bottom = array.load_pair(2 * quad_x, 2 * quad_y + 1);
    return {{top.left, top.right, bottom.left, bottom.right}};
  }
  CF_DEVICE void store(const CellArray& array, int quad_x, int quad_y) const {
    array.store_pair(2 * quad_x, 2 * quad_y, {lanes[0], lanes[1]});
    array.store_pair(2 * quad_x, 2 * quad_y + 1, {lanes[2], lanes[3]});
  }
  CF_DEVICE float operator[](int lane) const { return lanes[lane]; }
};

CF_DEVICE Rect to_cells(const Rect& quads) {
  return {2 * quads.x, 2 * quads.y, 2 * quads.width, 2 * quads.height};
}

// In each cell, z = scaled_rhs + inverse_diagonal × (the sum of z in the four neighbours).
struct QuadEquation {
  Quad scaled_rhs, inverse_diagonal;
};

// Stores one plane per lane, so that a sweep is a single loop with unit stride. A slot is an index into a
// plane. Each sweep invalidates one more ring of cells at the window's border.
class Smoother {
 public:
  static constexpr int kHalo = 4;  // In cells

  // `window` is in quads.
  CF_DEVICE Smoother(TileStorage& storage, const Rect& window)
      : cells_(storage.cells), window_(window), slot_count_(window.width * window.height) {}

  // Loads load_equation(quad_x, quad_y), starts from the bilinear interpolation of `coarse_z`, and sweeps.
  // A coarse level has four over-relaxed sweeps. The finest has three plain ones, so that its z is valid in
  // one ring of the halo too.
  template <bool kIsFinest, class F>
  CF_DEVICE void prolongate_and_smooth(Block& block, F load_equation, const CellArray coarse_z,
                                       const Level& coarse_level) const {
    const Point last{coarse_level.width - 1, coarse_level.height - 1};
    for_each_cell<1>(block, window_, load_equation, [=, *this](int x, int y, const QuadEquation& equation) {
      const auto interpolate = [&](int step, bool is_at_side, bool is_at_end) {
        const float weight = 0.25F * to_weight(!is_at_side);
        return lerp(lerp(coarse_z(x, y), coarse_z(x + step, y), weight),
                    lerp(coarse_z(x, y + step), coarse_z(x + step, y + step), weight),
                    0.25F * to_weight(!is_at_end));
      };
      // The first sweep overwrites the black cells.
      const Quad z{{interpolate(-1, x == 0, y == 0), 0, 0, interpolate(1, x == last.x, y == last.y)}};
      const int slot = get_slot(x, y);
      CF_UNROLL_EVERYWHERE
      for (int lane = 0; lane < 4; ++lane) {
        const float is_active = to_weight(equation.inverse_diagonal[lane] > 0);
        get_cell(kZ, lane, slot) =
            lane == 0 || lane == 3 ? is_active * z[lane] + (1 - is_active) * equation.scaled_rhs[lane] : 0;
        get_cell(kScaledRhs, lane, slot) = equation.scaled_rhs[lane];
        get_cell(kInverseDiagonal, lane, slot) = equation.inverse_diagonal[lane];
      }
    });
    CF_NO_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      relax<kBlack, !kIsFinest>(block, pass == 0 ? 1 : kOverRelaxation);
      if (pass == 0 || !kIsFinest) relax<kRed, !kIsFinest>(block, kOverRelaxation);
    }
  }

  CF_DEVICE int get_slot(int quad_x, int quad_y) const {
    return (quad_y - window_.y) * window_.width + quad_x - window_.x;
  }
  CF_DEVICE Quad get_z(int slot) const {
    return Quad::generate([&](int lane) { return get_cell(kZ, lane, slot); });
  }
  CF_DEVICE float get_scaled_rhs(int lane, int slot) const { return get_cell(kScaledRhs, lane, slot); }

  CF_DEVICE float get_neighbor_z(int lane, int slot, int side) const {
    return side < 2 ? get_cell(kZ, lane ^ 1, slot + (lane & 1) + side - 1)
                    : get_cell(kZ, lane ^ 2, slot + ((lane >> 1) + side - 3) * window_.width);
  }

 private:
  static constexpr int kRed = 0, kBlack = 1;  // A colour's lanes are kColor and 3 - kColor
  static constexpr float kOverRelaxation = 1.2F;
  static constexpr int kZ = 0, kScaledRhs = 1, kInverseDiagonal = 2;

  // The planes are in the order 0, 3, 1, 2, so that a neighbour above or below the window is some other cell
  // of the colour that the sweep reads.
  CF_DEVICE float& get_cell(int array, int lane, int slot) const {
    return cells_[(4 * array + (lane == 0 ? 0 : lane == 3 ? 1 : lane + 1)) * slot_count_ + slot];
  }

  // Skips the first and the last quad, whose horizontal neighbours lie outside their colour's planes.
  template <int kColor, bool kUsesWeight>
  CF_DEVICE void relax(Block& block, float weight) const {
    block.for_each_independent(slot_count_ - 2, [weight, *this](int i) {
      const auto solve_cell = [&](int lane, int slot) {
        const float sum = (get_neighbor_z(lane, slot, 0) + get_neighbor_z(lane, slot, 1)) +
                          (get_neighbor_z(lane, slot, 2) + get_neighbor_z(lane, slot, 3));
        const float solution =
            get_cell(kScaledRhs, lane, slot) + get_cell(kInverseDiagonal, lane, slot) * sum;
        return kUsesWeight ? lerp(get_cell(kZ, lane, slot), solution, weight) : solution;
      };
      const float first = solve_cell(kColor, i + 1);
      const float second = solve_cell(3 - kColor, i + 1);
      get_cell(kZ, kColor, i + 1) = first;
      get_cell(kZ, 3 - kColor, i + 1) = second;
    });
  }

  float* cells_;
  Rect window_;
  int slot_count_;
};

}  // namespace cudafilters::CF_TARGET::blend
