// Maps a vector of bytes through a table of 256 bytes.
#pragma once

#include "kernel/kernel.h"

#ifdef CF_AVX2_TILES
#include <immintrin.h>
#endif

namespace cudafilters::CF_TARGET {

#ifdef CF_AVX2_TILES
constexpr int kAvx2LookupCount = 128;

// A shuffle looks up 16 entries, and gives 0 for a negative index. Each group of entries is XORed with the
// one before it, so the XOR of the shuffles up to an index's group is its entry. The table's halves are done
// separately.
[[gnu::target("avx2")]] inline void look_up_with_avx2(const uint8_t* table, const uint8_t* indices,
                                                      uint8_t* results) {
  // NOLINTBEGIN(portability-simd-intrinsics,modernize-use-auto): GCC's vector extensions have no such shuffle
  constexpr int kVectorCount = kAvx2LookupCount / 32;
  // `auto` would drop the attribute that makes these types unaligned.
  const __m128i_u* groups = reinterpret_cast<const __m128i_u*>(table);
  const __m256i_u* index_vectors = reinterpret_cast<const __m256i_u*>(indices);
  __m256i offsets[kVectorCount];
  __m256i halves[2][kVectorCount] = {};
  for (int i = 0; i < kVectorCount; ++i) offsets[i] = index_vectors[i] & _mm256_set1_epi8(0x7f);
#pragma GCC unroll 1
  for (int group = 0; group < 8; ++group) {
    for (int half = 0; half < 2; ++half) {
      const __m128i_u* entries = groups + (8 * half + group);
      const __m256i differences =
          _mm256_broadcastsi128_si256(group == 0 ? entries[0] : entries[0] ^ entries[-1]);
      for (int i = 0; i < kVectorCount; ++i) halves[half][i] ^= _mm256_shuffle_epi8(differences, offsets[i]);
    }
    for (__m256i& offset : offsets) offset = _mm256_sub_epi8(offset, _mm256_set1_epi8(16));
  }
  for (int i = 0; i < kVectorCount; ++i)
    reinterpret_cast<__m256i_u*>(results)[i] =
        _mm256_blendv_epi8(halves[0][i], halves[1][i], index_vectors[i]);
  // NOLINTEND(portability-simd-intrinsics,modernize-use-auto)
}
#endif

template <int kCount>
CF_DEVICE PackedVector<uint8_t, kCount> look_up_bytes(const uint8_t* table,
                                                      const PackedVector<uint8_t, kCount>& indices) {
  PackedVector<uint8_t, kCount> results;
#ifdef CF_AVX2_TILES
  if (kCount == kAvx2LookupCount && __builtin_cpu_supports("avx2")) {
    look_up_with_avx2(table, indices.item, results.item);
    return results;
  }
#endif
  for_each_scalar<kCount>([&](int i) { results.set(i, table[indices[i]]); });
  return results;
}

}  // namespace cudafilters::CF_TARGET
