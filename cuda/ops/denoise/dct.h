// The orthonormal 8-point DCT-II and its inverse, in place, on floats or FloatVectors.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET::denoise {

constexpr int kDctSize = 8;

// cos(k π / 16) / 2.
constexpr float kCos1 = 0.49039264F, kCos2 = 0.46193977F, kCos3 = 0.41573481F, kCos4 = 0.35355339F,
                kCos5 = 0.27778512F, kCos6 = 0.19134172F, kCos7 = 0.09754516F;

// Multiplies by the matrix of the odd frequencies, which is symmetric and so serves both directions.
template <class T>
CF_DEVICE void multiply_odd_matrix(T (&values)[4]) {
  const T a = values[0], b = values[1], c = values[2], d = values[3];
  values[0] = a * kCos1 + b * kCos3 + c * kCos5 + d * kCos7;
  values[1] = a * kCos3 - b * kCos7 - c * kCos1 - d * kCos5;
  values[2] = a * kCos5 - b * kCos1 + c * kCos7 + d * kCos3;
  values[3] = a * kCos7 - b * kCos5 + c * kCos3 - d * kCos1;
}

template <class T>
CF_DEVICE void apply_dct(T (&values)[kDctSize]) {
  T even[4], odd[4];
  CF_UNROLL_EVERYWHERE
  for (int i = 0; i < 4; ++i) {
    even[i] = values[i] + values[7 - i];
    odd[i] = values[i] - values[7 - i];
  }
  multiply_odd_matrix(odd);
  const T outer_sum = even[0] + even[3], inner_sum = even[1] + even[2];
  const T outer_difference = even[0] - even[3], inner_difference = even[1] - even[2];
  values[0] = (outer_sum + inner_sum) * kCos4;
  values[2] = outer_difference * kCos2 + inner_difference * kCos6;
  values[4] = (outer_sum - inner_sum) * kCos4;
  values[6] = outer_difference * kCos6 - inner_difference * kCos2;
  CF_UNROLL_EVERYWHERE
  for (int i = 0; i < 4; ++i) values[2 * i + 1] = odd[i];
}

template <class T>
CF_DEVICE void apply_inverse_dct(T (&values)[kDctSize]) {
  T odd[] = {values[1], values[3], values[5], values[7]};
  multiply_odd_matrix(odd);
  const T outer_sum = (values[0] + values[4]) * kCos4, inner_sum = (values[0] - values[4]) * kCos4;
  const T outer_difference = values[2] * kCos2 + values[6] * kCos6;
  const T inner_difference = values[2] * kCos6 - values[6] * kCos2;
  const T even[] = {outer_sum + outer_difference, inner_sum + inner_difference, inner_sum - inner_difference,
                    outer_sum - outer_difference};
  CF_UNROLL_EVERYWHERE
  for (int i = 0; i < 4; ++i) {
    values[i] = even[i] + odd[i];
    values[7 - i] = even[i] - odd[i];
  }
}

}  // namespace cudafilters::CF_TARGET::denoise
