// The host implementation of the scalar primitives, written so that loops over them vectorise.
#pragma once

#include <atomic>
#include <bit>
#include <cstring>

#include "kernel/cpu/block.h"

namespace cudafilters::CF_TARGET {

inline uint32_t float_as_uint(float value) { return std::bit_cast<uint32_t>(value); }
inline float uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
// Requires 0 <= low <= high. Non-negative floats order as their bit patterns do, and GCC compiles a float
// clamp to branches.
inline float clamp_by_bits(float value, float low, float high) {
  return std::bit_cast<float>(
      clamp(std::bit_cast<int>(value), std::bit_cast<int>(low), std::bit_cast<int>(high)));
}
inline float saturate(float value) { return clamp_by_bits(value, 0, 1); }
inline float reciprocal(float value) { return 1 / value; }

// Requires 0 <= value <= 2^22.
inline uint32_t round_to_uint(float value) {
  check_contract(value > -0.5F && value <= 0x1p22F, "round_to_uint: value is outside [0, 2^22]");
  return float_as_uint(value + 0x1p23F) & 0x7fffff;
}
inline int split_integer_fraction(float value, float& fraction) {
  check_contract(value >= 0 && value <= 0x1p22F, "split_integer_fraction: value is outside [0, 2^22]");
  const int integer = static_cast<int>(value);
  fraction = value - static_cast<float>(integer);
  return integer;
}

inline float saturated_fma(float a, float b, float c) { return saturate(a * b + c); }

// Uses the atanh series on a mantissa in [√½, √2). Returns -127 for 0.
inline float fast_log2(float value) {
  const int exponent = static_cast<int>(float_as_uint(value) - 0x3f3504f3) >> 23;
  const float mantissa = uint_as_float(float_as_uint(value) - (static_cast<uint32_t>(exponent) << 23));
  const float s = (mantissa - 1) / (mantissa + 1);
  const float s2 = s * s;
  return static_cast<float>(exponent) +
         s * (2.88539008F + s2 * (0.96179669F + s2 * (0.57707802F + s2 * 0.42F)));
}

// Uses the Taylor series around the nearest integer exponent.
inline float fast_exp2(float exponent) {
  constexpr float kRounder = 0x1.8p23F;
  const float bounded = std::copysign(clamp_by_bits(std::abs(exponent), 0, 125), exponent);
  const float rounded = bounded + kRounder;
  const float f = bounded - (rounded - kRounder);
  const float series =
      1 +
      f * (0.69314718F +
           f * (0.24022651F + f * (0.05550411F + f * (0.00961813F + f * (0.00133336F + f * 0.00015404F)))));
  return uint_as_float(float_as_uint(series) + (float_as_uint(rounded) << 23));
}

// For global memory. Returns the previous value.
inline uint32_t atomic_add(uint32_t& total, uint32_t value) {
  return std::atomic_ref(total).fetch_add(value, std::memory_order_relaxed);
}

// For a block's shared memory.
inline uint32_t shared_atomic_increment(uint32_t& count) { return count++; }
// Sets `slot` to `value` if it is 0, and returns its final value.
inline uint32_t shared_atomic_set_if_zero(uint32_t& slot, uint32_t value) {
  return slot != 0 ? slot : slot = value;
}
inline void shared_atomic_min(uint32_t& minimum, uint32_t value) { minimum = min(minimum, value); }
inline void shared_atomic_max(uint32_t& maximum, uint32_t value) { maximum = max(maximum, value); }

// Tables and histograms are replicated, so that neighbouring accesses do not conflict.
constexpr int get_lut_replica_count(int /*gpu_replica_count*/) { return 1; }
constexpr int get_histogram_replica_count(int /*gpu_replica_count*/) { return 4; }
template <int kReplicaCount>
ptrdiff_t get_replica_index(int position_in_item) {
  return position_in_item % kReplicaCount;
}

// A loop for work that cannot be vectorised, such as counting. Vectorised or fully unrolled, it would spill
// registers. The fence prevents both, and keeps its loads out of the preceding loop, which would then stay
// scalar.
template <int kCount, class F>
void for_each_scalar(F body) {
  constexpr int kStep = min(kCount, 16);
  static_assert(kCount % kStep == 0);
#pragma GCC unroll 1
  for (unsigned step = 0; step < kCount / kStep; ++step) {
    CF_UNROLL_EVERYWHERE
    for (unsigned i = 0; i < kStep; ++i) {
      std::atomic_signal_fence(std::memory_order_seq_cst);
      body(static_cast<int>(step * kStep + i));
    }
  }
}

template <class T>
T load_value(const uint8_t* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void store_value(uint8_t* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

// Consecutive unsigned samples that are loaded or stored together. On the GPU their address must be aligned.
template <class T, int kCount>
struct PackedVector {
  T item[kCount];

  uint32_t operator[](int i) const { return item[i]; }
  void set(int i, uint32_t value) { item[i] = static_cast<T>(value); }

  // Returns item + 2^23, which needs no conversion instruction.
  float biased(int i) const { return uint_as_float(0x4b000000 | item[i]); }
  float biased(int i, uint32_t mask) const { return uint_as_float(0x4b000000 | (item[i] & mask)); }

  // Rounds each value_at(i) and clamps it to [0, 255].
  template <class F>
  static PackedVector pack_saturated_u8(F value_at) {
    PackedVector pack;
    for (int i = 0; i < kCount; ++i)
      pack.item[i] = static_cast<T>(float_as_uint(clamp_by_bits(value_at(i), 0, 255) + 0x1p23F));
    return pack;
  }

  // The same for value_at(pair index, is second of the pair).
  template <class F>
  static PackedVector pack_saturated_u8_pairs(F value_at) {
    float values[kCount];
    for (ptrdiff_t pair = 0; pair < kCount / 2; ++pair) {
      values[2 * pair] = value_at(pair, false);
      values[2 * pair + 1] = value_at(pair, true);
    }
    return pack_saturated_u8([&](int i) { return values[i]; });
  }

  // Loads the first `count` items, where count >= 1. The others are unspecified.
  static PackedVector load(const uint8_t* address, int count = kCount) {
    check_contract(count >= 1, "PackedVector::load: count must be positive");
    return count >= kCount ? load_value<PackedVector>(address) : load_partial(address, count);
  }

  void store(uint8_t* address, int count = kCount) const {
    if (count >= kCount) {
      store_value(address, *this);
    } else {
      store_partial(address, *this, count);
    }
  }

 private:
  // These pass by value, so that the full-width path keeps the vector in registers.
  [[gnu::noinline]] static PackedVector load_partial(const uint8_t* address, int count) {
    PackedVector pack;
    std::memset(pack.item, 0xff, sizeof pack.item);
    std::memcpy(pack.item, address, count * sizeof(T));
    return pack;
  }
  [[gnu::noinline]] static void store_partial(uint8_t* address, PackedVector pack, int count) {
    std::memcpy(address, pack.item, count * sizeof(T));
  }
};

}  // namespace cudafilters::CF_TARGET
