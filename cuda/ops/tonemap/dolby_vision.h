// The part of a Dolby Vision RPU that reconstructs a picture from its base layer.
#pragma once

#include "core/color.h"

namespace cudafilters {

// Maps one component of the base layer. Inputs and outputs are codes divided by the maximum code.
struct ReshapingCurve {
  static constexpr int kMaxPieceCount = 8, kMaxMmrOrder = 3, kMmrTermCount = 7;

  // A polynomial of the component, or a multivariate multiple regression (MMR) of all three.
  struct Piece {
    bool is_mmr;
    int order;
    float constant;
    // Row i multiplies the (i + 1)th powers: of the component in column 0, or of the MMR terms y, u, v, yu,
    // yv, uv and yuv. Rows from `order` on are 0.
    float coefficients[kMaxMmrOrder][kMmrTermCount];
  };

  int piece_count;
  float pivots[kMaxPieceCount + 1];  // Piece i starts at pivots[i]. Inputs are clamped to the first and last.
  Piece pieces[kMaxPieceCount];

  bool is_identity() const {
    const Piece& piece = pieces[0];
    return piece_count == 1 && pivots[0] == 0 && pivots[1] == 1 && !piece.is_mmr && piece.order == 1 &&
           piece.constant == 0 && piece.coefficients[0][0] == 1;
  }
};

struct DolbyVision {
  ReshapingCurve curves[3];  // The first has no MMR piece
  Affine to_signal;          // From the curves' outputs to three PQ signals
  Matrix to_bt2020;          // From those signals' linear values. No row's absolute values sum to over 8.
};

}  // namespace cudafilters
