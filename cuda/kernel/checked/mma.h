// Emulates kernel/cuda/mma.cuh, which states the contracts and register layouts.
//
// A lane cannot be suspended at an mma, so the warp is replayed instead. Each pass runs the 32 lanes one
// after another, records their operands, and gives them the products of the previous pass's operands. A pass
// that changes no operand has therefore used the correct products, and its stores are the final ones. This
// needs no context switch, so sanitizers need no annotations.
#pragma once

#include <vector>

#include "kernel/cpu/primitives.h"

namespace cudafilters::CF_TARGET {

// IEEE 754 binary16. These conversions are inline, unlike those of _Float16 on baseline x86-64.
struct Half {
  uint16_t bits;
};

constexpr uint32_t kHalfExponentBiasDifference = (127 - 15) << 23;

// Rounds to nearest, ties to even. Overflow and NaN give infinity.
inline Half float_to_half(float value) {
  const uint32_t sign = float_as_uint(value) >> 16 & 0x8000;
  const uint32_t magnitude = float_as_uint(value) & 0x7fffffff;
  const uint32_t rounded =
      std::abs(value) < 0x1p-14F
          ? round_to_uint(std::abs(value) * 0x1p24F)
          : (magnitude - kHalfExponentBiasDifference + 0xfff + (magnitude >> 13 & 1)) >> 13;
  return {static_cast<uint16_t>(sign | min(rounded, 0x7c00U))};
}

// Infinity and NaN give a magnitude of at least 65536.
inline float half_to_float(Half value) {
  const uint32_t magnitude = value.bits & 0x7fffU;
  const uint32_t bits = magnitude < 0x400 ? float_as_uint(static_cast<float>(magnitude) * 0x1p-24F)
                                          : (magnitude << 13) + kHalfExponentBiasDifference;
  return uint_as_float((value.bits & 0x8000U) << 16 | bits);
}

// Arithmetic in float followed by rounding to half is correctly rounded for +, - and ×.
struct Half2 {
  uint32_t bits;

  float get_element(int index) const { return half_to_float({static_cast<uint16_t>(bits >> (16 * index))}); }
};

inline Half2 pack_half2(Half low, Half high) { return {low.bits | uint32_t{high.bits} << 16}; }
inline Half2 floats_to_half2(float low, float high) {
  return pack_half2(float_to_half(low), float_to_half(high));
}
inline Half2 broadcast_half2(float value) { return floats_to_half2(value, value); }
inline uint32_t half2_as_uint(Half2 pair) { return pair.bits; }
inline Half2 uint_as_half2(uint32_t word) { return {word}; }

inline Half2 operator+(Half2 a, Half2 b) {
  return floats_to_half2(a.get_element(0) + b.get_element(0), a.get_element(1) + b.get_element(1));
}
inline Half2 operator-(Half2 a, Half2 b) {
  return floats_to_half2(a.get_element(0) - b.get_element(0), a.get_element(1) - b.get_element(1));
}
inline Half2 operator*(Half2 a, Half2 b) {
  return floats_to_half2(a.get_element(0) * b.get_element(0), a.get_element(1) * b.get_element(1));
}

inline uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  const auto select_byte = [&](int i) {
    return static_cast<uint32_t>(bytes >> (8 * (selector >> (4 * i) & 7)) & 0xff) << (8 * i);
  };
  return select_byte(0) | select_byte(1) | select_byte(2) | select_byte(3);
}

template <class T, int kCount>
uint32_t get_word(const PackedVector<T, kCount>& vector, int index) {
  return load_value<uint32_t>(reinterpret_cast<const uint8_t*>(vector.item) + ptrdiff_t{4} * index);
}

// One dynamic mma instruction of a warp.
struct MmaInstruction {
  struct Operands {
    uint32_t a[4], b[2];

    bool operator==(const Operands&) const = default;
  };
  using Row = float __attribute__((vector_size(8 * sizeof(float))));

  Operands operands[kWarpSize] = {};
  float product[16][8] = {};
  bool is_product_stale = false;

  void compute_product() {
    float a[16][16];
    Row b[16];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const int group = lane / 4;
      for (int element = 0; element < 2; ++element) {
        const int k = 2 * (lane % 4) + element;
        for (int i = 0; i < 4; ++i)
          a[group + 8 * (i % 2)][k + 8 * (i / 2)] = Half2{operands[lane].a[i]}.get_element(element);
        for (int i = 0; i < 2; ++i) b[k + 8 * i][group] = Half2{operands[lane].b[i]}.get_element(element);
      }
    }
    for (int row = 0; row < 16; ++row) {
      Row sum{};
      for (int k = 0; k < 16; ++k) sum += a[row][k] * b[k];
      std::memcpy(product[row], &sum, sizeof sum);
    }
    is_product_stale = false;
  }
};

class MmaLane {
 public:
  MmaLane(int lane_index, std::vector<MmaInstruction>& instructions)
      : lane_index_(lane_index), instructions_(instructions) {}

  int get_group() const { return lane_index_ / 4; }
  int get_index_in_group() const { return lane_index_ % 4; }
  size_t get_instruction_count() const { return instruction_count_; }

  void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    if (instruction_count_ == instructions_.size()) instructions_.emplace_back();
    MmaInstruction& instruction = instructions_[instruction_count_++];
    const MmaInstruction::Operands operands{{a[0], a[1], a[2], a[3]}, {b0, b1}};
    if (operands != instruction.operands[lane_index_]) {
      instruction.operands[lane_index_] = operands;
      instruction.is_product_stale = true;
    }
    for (int i = 0; i < 4; ++i)
      sums[i] += instruction.product[get_group() + 8 * (i / 2)][2 * get_index_in_group() + i % 2];
  }

 private:
  int lane_index_;
  std::vector<MmaInstruction>& instructions_;
  size_t instruction_count_ = 0;
};

template <class F>
void for_each_mma_lane(const Warp& /*warp*/, F body) {
  // A chain of n products, each an operand of the next, takes n + 1 passes.
  constexpr int kMaxPassCount = 8;
  std::vector<MmaInstruction> instructions;
  for (int pass = 0; pass < kMaxPassCount; ++pass) {
    size_t expected_count = 0;
    for (int lane_index = 0; lane_index < kWarpSize; ++lane_index) {
      MmaLane lane(lane_index, instructions);
      body(lane);
      if (lane_index == 0) expected_count = instructions.size();
      check_contract(lane.get_instruction_count() == expected_count,
                     "for_each_mma_lane: the lanes differ in their number of multiply_add() calls");
    }
    bool has_converged = true;
    for (MmaInstruction& instruction : instructions) {
      if (!instruction.is_product_stale) continue;
      instruction.compute_product();
      has_converged = false;
    }
    if (has_converged) return;
  }
  throw Error("for_each_mma_lane: the operands still change after kMaxPassCount passes");
}

}  // namespace cudafilters::CF_TARGET
