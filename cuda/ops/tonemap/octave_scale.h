// A quasi-logarithmic scale that is indexed by a float's exponent and leading mantissa bits.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET::tonemap {

// Splits each of kOctaveCount octaves, from 2^kFirstOctave upward, into 2^kStepBits equal intervals.
template <int kFirstOctave, int kOctaveCount, int kStepBits>
struct OctaveScale {
  static constexpr int kIntervalCount = kOctaveCount << kStepBits;

  CF_DEVICE static int get_clamped_index(float value) {
    return clamp(static_cast<int>(float_as_uint(value)) >> (23 - kStepBits), kIndexBias,
                 kIndexBias + kIntervalCount - 1) -
           kIndexBias;
  }
  // `value` must lie within the scale.
  CF_DEVICE static uint32_t get_unclamped_index(float value) {
    return (float_as_uint(value) >> (23 - kStepBits)) - kIndexBias;
  }
  CF_DEVICE static float get_lower_edge(int index) {
    return uint_as_float(static_cast<uint32_t>(index + kIndexBias) << (23 - kStepBits));
  }

 private:
  static constexpr int kIndexBias = (127 + kFirstOctave) << kStepBits;
};

}  // namespace cudafilters::CF_TARGET::tonemap
