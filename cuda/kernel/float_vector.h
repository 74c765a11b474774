// A short vector of floats: a SIMD register on the CPU, and a vectorised memory access on the GPU.
#pragma once

#include <utility>

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

#ifndef __CUDACC__
template <class T, int kCount>
struct Register {
  using Type [[gnu::vector_size(sizeof(T) * kCount), gnu::aligned(4)]] = T;

  template <class F>
  static Type generate(F value_at) {
    return [&]<int... kLane>(std::integer_sequence<int, kLane...> /*lanes*/) {
      return Type{value_at(kLane)...};
    }(std::make_integer_sequence<int, kCount>());
  }
};
#endif

template <int kCount>
struct FloatVector {
  using Bytes = PackedVector<uint8_t, kCount>;
  using Shorts = PackedVector<uint16_t, kCount>;

#ifdef __CUDACC__
  alignas(min(4 * kCount, 16)) float lane[kCount];

  template <class F>
  CF_DEVICE static FloatVector generate(F value_at) {
    FloatVector result;
    CF_UNROLL
    for (int i = 0; i < kCount; ++i) result.lane[i] = value_at(i);
    return result;
  }

  CF_DEVICE FloatVector operator+(const FloatVector& other) const {
    return generate([&](int i) { return lane[i] + other[i]; });
  }
  CF_DEVICE FloatVector operator-(const FloatVector& other) const {
    return generate([&](int i) { return lane[i] - other[i]; });
  }
  CF_DEVICE FloatVector operator*(const FloatVector& other) const {
    return generate([&](int i) { return lane[i] * other[i]; });
  }
  CF_DEVICE FloatVector operator*(float gain) const {
    return generate([&](int i) { return lane[i] * gain; });
  }
  CF_DEVICE FloatVector divide_clamped(const FloatVector& divisor, float min_divisor) const {
    return generate([&](int i) { return lane[i] * reciprocal(max(divisor[i], min_divisor)); });
  }

  CF_DEVICE FloatVector broadcast_alpha(bool is_alpha_first) const {
    return generate([&](int i) { return is_alpha_first ? lane[i / 4 * 4] : lane[i / 4 * 4 + 3]; });
  }
  CF_DEVICE FloatVector replace_alpha(bool is_alpha_first, const FloatVector& other) const {
    return generate([&](int i) { return (is_alpha_first ? i % 4 == 0 : i % 4 == 3) ? other[i] : lane[i]; });
  }

  CF_DEVICE static FloatVector from(const Bytes& bytes) {
    return generate([&](int i) { return bytes.biased(i) - 0x1p23F; });
  }
  template <class F>
  CF_DEVICE static FloatVector from(const Shorts& shorts, F value_of) {
    return generate([&](int i) { return value_of(shorts[i]); });
  }
  CF_DEVICE Bytes rounded() const {
    return Bytes::pack_saturated_u8([&](int i) { return lane[i]; });
  }

  CF_DEVICE static FloatVector load(const float* values) {
    return *reinterpret_cast<const FloatVector*>(values);
  }
  CF_DEVICE void store(float* values) const { *reinterpret_cast<FloatVector*>(values) = *this; }
#else
  using Words = Register<int32_t, kCount>;
  using Vector = Register<float, kCount>::Type;
  Vector lane;

  template <class F>
  static FloatVector generate(F value_at) {
    return {Register<float, kCount>::generate([&](int i) -> float { return value_at(i); })};
  }

  FloatVector operator+(const FloatVector& other) const { return {lane + other.lane}; }
  FloatVector operator-(const FloatVector& other) const { return {lane - other.lane}; }
  FloatVector operator*(const FloatVector& other) const { return {lane * other.lane}; }
  FloatVector operator*(float gain) const { return {lane * gain}; }
  FloatVector divide_clamped(const FloatVector& divisor, float min_divisor) const {
    return {lane / (divisor.lane > min_divisor ? divisor.lane : min_divisor)};
  }

  static FloatVector load(const float* values) { return {*reinterpret_cast<const Vector*>(values)}; }
  void store(float* values) const { *reinterpret_cast<Vector*>(values) = lane; }

  // For pixels of four lanes, with alpha in the first or the last: copy alpha to all four, or take it from
  // `other`.
  FloatVector broadcast_alpha(bool is_alpha_first) const {
    return {is_alpha_first ? shuffle<kCount>(lane, [](int i) { return i / 4 * 4; })
                           : shuffle<kCount>(lane, [](int i) { return i / 4 * 4 + 3; })};
  }
  FloatVector replace_alpha(bool is_alpha_first, const FloatVector& other) const {
    return {Words::generate([](int i) { return i % 4; }) == (is_alpha_first ? 0 : 3) ? other.lane : lane};
  }

  // GCC does not derive these shuffles from scalar loops.
  static FloatVector from(const Bytes& bytes) {
    using Pair = Register<int64_t, kCount / 2>::Type;
    int64_t broadcast = 0;
    std::memcpy(&broadcast, &bytes, sizeof bytes);
    const auto words =
        shuffle<kCount>(reinterpret_cast<Words::Type>(Pair{} + broadcast), [](int i) { return i / 4 * 5; });
    return {
        __builtin_convertvector(words >> Words::generate([](int i) { return i % 4 * 8; }) & 0xff, Vector)};
  }

  template <class F>
  static FloatVector from(const Shorts& shorts, F value_of) {
    const auto words = __builtin_convertvector(
        std::bit_cast<typename Register<uint16_t, kCount>::Type>(shorts), typename Words::Type);
    return generate([&](int i) { return value_of(words[i]); });
  }

  Bytes rounded() const {
    const Vector positive = lane > 0 ? lane : 0;
    const Vector biased = (positive < 255 ? positive : 255) + 0x1p23F;
    const auto low_bytes = shuffle<4 * kCount>(reinterpret_cast<Register<uint8_t, 4 * kCount>::Type>(biased),
                                               [](int i) { return i / 16 * 16 + i % 4 * 4; });
    const auto words =
        shuffle<kCount>(reinterpret_cast<Words::Type>(low_bytes), [](int i) { return i * 4 % kCount; });
    return load_value<Bytes>(reinterpret_cast<const uint8_t*>(&words));
  }

  template <int kSize, class V, class Source>
  static V shuffle(V vector, Source /*source_of*/) {
    return [&]<int... kLane>(std::integer_sequence<int, kLane...> /*lanes*/) {
      return __builtin_shufflevector(vector, vector, Source()(kLane)...);
    }(std::make_integer_sequence<int, kSize>());
  }
#endif

  CF_DEVICE float operator[](int i) const { return lane[i]; }
  CF_DEVICE static FloatVector broadcast(float value) {
    return generate([=](int /*i*/) { return value; });
  }
};

using Lanes = FloatVector<kLanes>;

}  // namespace cudafilters::CF_TARGET
