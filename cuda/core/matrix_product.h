// Products of colour matrices, on the host.
#pragma once

#include "core/color.h"

namespace cudafilters {

// Returns the row vector `row` times `matrix`.
inline Color multiply(const Color& row, const Color (&matrix)[3]) {
  Color product{};
  for (int i = 0; i < 9; ++i) product[i % 3] += row[i / 3] * matrix[i / 3][i % 3];
  return product;
}

inline Matrix multiply(const Matrix& left, const Color (&right)[3]) {
  return {{multiply(left.row[0], right), multiply(left.row[1], right), multiply(left.row[2], right)}};
}

}  // namespace cudafilters
