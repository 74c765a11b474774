// Half precision and the warp-level matrix multiply-add on the GPU. kernel/checked/mma.h emulates both.
#pragma once

#include <cuda_fp16.h>

#include "kernel/cuda/primitives.cuh"

namespace cudafilters::CF_TARGET {

using Half = __half;
using Half2 = __half2;

CF_HOST_DEVICE Half float_to_half(float value) { return __float2half(value); }
CF_HOST_DEVICE float half_to_float(Half value) { return __half2float(value); }
CF_DEVICE Half2 pack_half2(Half low, Half high) { return __halves2half2(low, high); }
CF_DEVICE Half2 floats_to_half2(float low, float high) { return __floats2half2_rn(low, high); }
CF_DEVICE Half2 broadcast_half2(float value) { return __float2half2_rn(value); }
CF_DEVICE uint32_t half2_as_uint(Half2 pair) { return reinterpret_cast<const uint32_t&>(pair); }
CF_DEVICE Half2 uint_as_half2(uint32_t word) { return reinterpret_cast<const Half2&>(word); }

// Byte i of the result is byte n of high:low, where n, from 0 to 7, is nibble i of `selector`.
CF_DEVICE uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  return __byte_perm(low, high, selector);
}

// Returns the 32-bit word at `index` of `vector`.
template <class T, int kCount>
CF_DEVICE uint32_t get_word(const PackedVector<T, kCount>& vector, int index) {
  return vector.word[index];
}

// One lane's view of PTX's mma.m16n8k16. With g = get_group() and t = get_index_in_group(), it holds:
//   a[i]     row g + 8 (i % 2), columns 2t + 8 (i / 2) and the next, of the 16×16 matrix A
//   b0, b1   column g, rows 2t and the next (b0) or 2t + 8 and the next (b1), of the 16×8 matrix B
//   sums[i]  row g + 8 (i / 2), column 2t + i % 2, of the 16×8 accumulator
struct MmaLane {
  CF_DEVICE int get_group() const { return threadIdx.x % kWarpSize / 4; }
  CF_DEVICE int get_index_in_group() const { return threadIdx.x % 4; }

  // Adds A × B to the accumulator. All 32 lanes must make each call together.
  CF_DEVICE void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) const {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    CF_UNROLL
    for (int half = 0; half < 2; ++half) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
    }
#endif
  }
};

// Calls body(MmaLane&) in each lane. The checked executor replays `body`, so it must not read memory that it
// writes, and its branches and addresses must not depend on a result of multiply_add().
template <class F>
CF_DEVICE void for_each_mma_lane(const Warp& /*warp*/, F body) {
  MmaLane lane;
  body(lane);
}

}  // namespace cudafilters::CF_TARGET
