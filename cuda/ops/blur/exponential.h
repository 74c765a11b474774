// The parameter of method=exponential, for its FIR and IIR forms.
#pragma once

#include <cmath>

namespace cudafilters::CF_TARGET::blur {

// Returns the pole p for which the mean of a forward and a backward first-order recursion has standard
// deviation `sigma`. Its variance is p(1 + p) / (1 - p)².
inline double get_exponential_pole(double sigma) {
  const double variance = sigma * sigma;
  return 2 * variance / (2 * variance + 1 + std::sqrt(8 * variance + 1));
}

}  // namespace cudafilters::CF_TARGET::blur
