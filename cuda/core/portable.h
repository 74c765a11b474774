// Macros and scalar functions for code that both GCC and nvcc compile.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define CF_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define CF_HOST_DEVICE inline
#endif

// An array stays in GPU registers only if every index is a compile-time constant.
#ifdef __CUDA_ARCH__
#define CF_UNROLL _Pragma("unroll")
#define CF_NO_UNROLL _Pragma("unroll 1")
#define CF_UNROLL_EVERYWHERE CF_UNROLL
// Unrolling would only increase the compile time of test builds.
#elif defined(__CUDACC__) || defined(CF_CHECKED) || defined(__SANITIZE_ADDRESS__)
#define CF_UNROLL
#define CF_NO_UNROLL
#define CF_UNROLL_EVERYWHERE
#else
#define CF_UNROLL_EVERYWHERE _Pragma("GCC unroll 64")
#define CF_UNROLL
#define CF_NO_UNROLL
#endif

namespace cudafilters {

// These take values, since device code cannot bind std::min's references to a constexpr variable.
template <class T>
CF_HOST_DEVICE constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
CF_HOST_DEVICE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

#ifdef __CUDA_ARCH__
CF_HOST_DEVICE float min(float a, float b) { return fminf(a, b); }
CF_HOST_DEVICE float max(float a, float b) { return fmaxf(a, b); }
#endif

// On the GPU this is __powf, whose error is a few ulp of the logarithm. On the host it is std::pow.
template <class T>
CF_HOST_DEVICE T fast_pow(T base, T exponent) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) return __powf(base, exponent);
#endif
  return std::pow(base, exponent);
}

template <class T>
CF_HOST_DEVICE T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

template <class T>
CF_HOST_DEVICE constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
CF_HOST_DEVICE constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

// Returns ceil(size / 2^shift), the sample count of a subsampled axis.
CF_HOST_DEVICE constexpr int ceil_shift_right(int size, int shift) {
  return (size + (1 << shift) - 1) >> shift;
}

CF_HOST_DEVICE constexpr float lerp(float from, float to, float weight) {
  return from + weight * (to - from);
}

CF_HOST_DEVICE constexpr uint32_t abs_diff(uint32_t a, uint32_t b) { return a > b ? a - b : b - a; }

}  // namespace cudafilters
