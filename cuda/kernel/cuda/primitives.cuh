// The CUDA implementation of the scalar primitives. cpu/primitives.h documents them.
#pragma once

#include "kernel/cuda/warp.cuh"

namespace cudafilters::CF_TARGET {

CF_DEVICE uint32_t float_as_uint(float value) { return __float_as_uint(value); }
CF_DEVICE float uint_as_float(uint32_t bits) { return __uint_as_float(bits); }
CF_DEVICE float saturate(float value) { return __saturatef(value); }
CF_DEVICE float fast_log2(float value) { return __log2f(value); }
CF_DEVICE float fast_exp2(float exponent) { return exp2f(exponent); }
CF_DEVICE float reciprocal(float value) { return __fdividef(1, value); }

// Adding 2^23 leaves the integer in the mantissa, at eight times the rate of a conversion.
CF_DEVICE uint32_t round_to_uint(float value) {
  return float_as_uint(value + 0x1p23F) - float_as_uint(0x1p23F);
}
CF_DEVICE int split_integer_fraction(float value, float& fraction) {
  const float shifted = __fadd_rd(value, 0x1p23F);
  fraction = value - (shifted - 0x1p23F);
  return float_as_uint(shifted) - float_as_uint(0x1p23F);
}

CF_DEVICE float saturated_fma(float a, float b, float c) {
  float sum;
  asm("fma.rn.ftz.sat.f32 %0, %1, %2, %3;" : "=f"(sum) : "f"(a), "f"(b), "f"(c));
  return sum;
}

CF_DEVICE uint32_t atomic_add(uint32_t& total, uint32_t value) { return atomicAdd(&total, value); }
CF_DEVICE uint32_t shared_atomic_increment(uint32_t& count) { return atomicAdd(&count, 1); }

CF_DEVICE uint32_t shared_atomic_set_if_zero(uint32_t& slot, uint32_t value) {
  const uint32_t previous = atomicCAS(&slot, 0, value);
  return previous != 0 ? previous : value;
}
CF_DEVICE void shared_atomic_min(uint32_t& minimum, uint32_t value) { atomicMin(&minimum, value); }
CF_DEVICE void shared_atomic_max(uint32_t& maximum, uint32_t value) { atomicMax(&maximum, value); }

// Neighbouring threads use different replicas, which lie in different banks.
constexpr int get_lut_replica_count(int gpu_replica_count) { return gpu_replica_count; }
constexpr int get_histogram_replica_count(int gpu_replica_count) { return gpu_replica_count; }
template <int kReplicaCount>
CF_DEVICE int get_replica_index(int /*position_in_item*/) {
  return threadIdx.x % kReplicaCount;
}

template <int kCount, class F>
CF_DEVICE void for_each_scalar(F body) {
  CF_UNROLL
  for (int i = 0; i < kCount; ++i) body(i);
}

// Stored as 32-bit words, so that four bytes take one register.
template <class T, int kCount>
struct PackedVector {
  static constexpr int kBytes = sizeof(T) * kCount;
  static constexpr int kPerWord = 4 / sizeof(T);
  static constexpr int kAccess = min(kBytes & -kBytes, 16);

  uint32_t word[ceil_div(kBytes, 4)];

  CF_DEVICE uint32_t operator[](int i) const {
    if constexpr (sizeof(T) == 1) return __byte_perm(word[i / 4], 0, 0x4440 + i % 4);
    if constexpr (sizeof(T) == 2) return __byte_perm(word[i / 2], 0, i % 2 == 0 ? 0x4410 : 0x4432);
    return word[i / kPerWord];
  }

  // Items must be set in ascending order.
  CF_DEVICE void set(int i, uint32_t value) {
    uint32_t& target = word[i / kPerWord];
    const int lane_index = i % kPerWord;
    if (lane_index == 0) {
      target = value;
    } else {
      target = __byte_perm(target, value,
                           sizeof(T) == 2 ? 0x5410 : 0x3210 + ((4 - lane_index) << (4 * lane_index)));
    }
  }

  CF_DEVICE PackedVector masked(uint32_t mask) const {
    PackedVector pack;
    CF_UNROLL
    for (int k = 0; k < ceil_div(kBytes, 4); ++k)
      pack.word[k] = word[k] & mask * (sizeof(T) == 2 ? 0x10001 : 1);
    return pack;
  }

  CF_DEVICE float biased(int i) const {
    if constexpr (sizeof(T) == 1) return uint_as_float(__byte_perm(word[i / 4], 0x4b000000, 0x7440 + i % 4));
    return uint_as_float(__byte_perm(word[i / 2], 0x4b000000, i % 2 == 0 ? 0x7410 : 0x7432));
  }

  CF_DEVICE float biased(int i, uint32_t mask) const { return masked(mask).biased(i); }

  // From Ampere on, rounding, clamping and packing two floats is one instruction.
  template <class F>
  CF_DEVICE static PackedVector pack_saturated_u8(F value_at) {
    static_assert(sizeof(T) == 1);
    const auto pair = [&](int i, uint32_t upper_bytes) {
      uint32_t packed;
      asm("{ .reg .s32 low, high; cvt.rni.s32.f32 low, %1; cvt.rni.s32.f32 high, %2; cvt.pack.sat.u8.s32.b32 "
          "%0, high, low, %3; }"
          : "=r"(packed)
          : "f"(value_at(i)), "f"(value_at(i + 1)), "r"(upper_bytes));
      return packed;
    };
    PackedVector pack;
    CF_UNROLL
    for (int i = 0; i < kCount; i += 4) pack.word[i / 4] = pair(i, kCount == 2 ? 0 : pair(i + 2, 0));
    return pack;
  }

  template <class F>
  CF_DEVICE static PackedVector pack_saturated_u8_pairs(F value_at) {
    return pack_saturated_u8([&](int i) { return value_at(i / 2, i % 2 == 1); });
  }

  CF_DEVICE static PackedVector load(const uint8_t* address, int count = kCount) {
    PackedVector pack{};
    CF_UNROLL
    for (int i = 0; i < kBytes / kAccess; ++i) {
      if (i > 0 && i * kAccess >= count * static_cast<int>(sizeof(T))) continue;
      const Access value = reinterpret_cast<const Access*>(address)[i];
      if constexpr (kAccess < 4) {
        pack.word[0] = value;
      } else {
        memcpy(pack.word + i * kAccess / 4, &value, kAccess);
      }
    }
    return pack;
  }

  CF_DEVICE void store(uint8_t* address, int count = kCount) const {
    if (count >= kCount) {
      CF_UNROLL
      for (int i = 0; i < kBytes / kAccess; ++i) {
        Access value;
        memcpy(&value, word + i * kAccess / 4, kAccess);
        reinterpret_cast<Access*>(address)[i] = value;
      }
      return;
    }
    // A rolled loop keeps this rare path small. It shifts, since a run-time index would move the vector to
    // local memory.
    PackedVector remaining = *this;
    CF_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      reinterpret_cast<T*>(address)[i] = static_cast<T>(remaining.word[0]);
      constexpr int kLast = (kBytes - 1) / 4;
      CF_UNROLL
      for (int k = 0; k <= kLast; ++k)
        remaining.word[k] =
            __funnelshift_rc(remaining.word[k], remaining.word[min(k + 1, kLast)], 8 * sizeof(T));
    }
  }

 private:
  static_assert(kBytes == 2 || kBytes % 4 == 0);
  using Access = std::conditional_t<
      kAccess == 16, uint4,
      std::conditional_t<kAccess == 8, uint2, std::conditional_t<kAccess == 4, uint32_t, uint16_t>>>;
};

template <class T>
CF_DEVICE T load_value(const uint8_t* address) {
  return *reinterpret_cast<const T*>(address);
}

template <class T>
CF_DEVICE void store_value(uint8_t* address, T value) {
  *reinterpret_cast<T*>(address) = value;
}

}  // namespace cudafilters::CF_TARGET
