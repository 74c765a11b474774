// The kernel API; docs/kernels.md states each primitive's contract. A source file that includes this header
// is compiled once per executor, with CF_TARGET naming that executor's namespace.
#pragma once

#include "runtime/buffer.h"

#ifdef __CUDACC__
#include "kernel/cuda/grid.cuh"
#include "kernel/cuda/primitives.cuh"
#elif defined(CF_CHECKED)
#include "kernel/checked/grid.h"
#include "kernel/cpu/primitives.h"
#else
#include "kernel/cpu/grid.h"
#include "kernel/cpu/primitives.h"
#endif

namespace cudafilters::CF_TARGET {

struct NoSharedStorage {};

struct Plus {
  template <class T>
  CF_DEVICE T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

struct Maximum {
  template <class T>
  CF_DEVICE T operator()(const T& a, const T& b) const {
    return max(a, b);
  }
};

// Unlike fast_pow(), this vectorises on the CPU. `base` must not be negative.
CF_DEVICE float approximate_pow(float base, float exponent) { return fast_exp2(fast_log2(base) * exponent); }

// Returns the nearest code from 0 to `max_code`.
CF_DEVICE uint32_t quantize(float value, float max_code) {
  return round_to_uint(clamp(value, 0.0F, max_code));
}

}  // namespace cudafilters::CF_TARGET

// Defines create_on<Operation, kBackend>() for the executor that this file is compiled for.
#define CF_DEFINE_OPERATION(Operation, Implementation)                                                    \
  template <>                                                                                             \
  std::unique_ptr<cudafilters::Operation>                                                                 \
  cudafilters::create_on<cudafilters::Operation, cudafilters::CF_TARGET::kBackend>(Executor & executor) { \
    return std::make_unique<CF_TARGET::Implementation>(executor);                                         \
  }
