// A convolution of 8-bit samples in 16-bit fixed point, for the CPU.
#pragma once

#include <array>

#include "ops/blur/fir/taps.h"

#ifdef CF_AVX2_TILES
#include <immintrin.h>
#endif

namespace cudafilters::CF_TARGET::blur {

class FixedPointTaps {
 public:
  static constexpr int kFractionBits = 7;  // The sum of two samples must fit 16 bits

  int radius;

  explicit FixedPointTaps(const Taps& taps) : radius(taps.radius) {
    int remainder = 1 << 16;
    for (int tap = 1; tap <= radius; ++tap) {
      weights_[tap] = round_to_uint(taps.weights[tap] * 0x1p16F);
      remainder -= 2 * weights_[tap];
    }
    weights_[0] = min(remainder, 0xffff);
  }

  // Sets output[i] to the convolution at input[i], over samples kStep apart. An Output of uint16_t stays in
  // fixed point, and one of uint8_t is rounded. The arrays must not overlap.
  template <int kStep, class Output>
  void convolve(const uint16_t* input, int count, Output* output) const {
#ifdef CF_AVX2_TILES
    if (count >= kAvx2Count && __builtin_cpu_supports("avx2"))
      return convolve_with_avx2(input, kStep, count, output);
#endif
    Taps{radius, {}}.dispatch_radius([&]<int kRadius>() {
      Block().for_each_independent(count, [=, weights = weights_](int i) {
        uint16_t sum = get_initial_sum<Output>(kRadius);
        CF_UNROLL_EVERYWHERE
        for (ptrdiff_t tap = 0; tap <= kRadius; ++tap) {
          const uint16_t pair = input[i - tap * kStep] + (tap == 0 ? 0 : input[i + tap * kStep]);
          sum += static_cast<uint16_t>(uint32_t{pair} * weights[tap] >> 16);
        }
        output[i] = sizeof(Output) == 1 ? sum >> kFractionBits : sum;
      });
    });
  }

 private:
  // Offsets the truncation of the products, half a unit each on average, and of a byte.
  template <class Output>
  static constexpr uint16_t get_initial_sum(int radius) {
    return (radius + 1) / 2 + (sizeof(Output) == 1 ? 1 << (kFractionBits - 1) : 0);
  }

#ifdef CF_AVX2_TILES
  static constexpr int kAvx2Count = 64;

  // GCC's vectoriser multiplies the centre sample in 32 bits, and spills the addresses and the weights.
  template <class Output>
  [[gnu::target("avx2"), gnu::noinline]] void convolve_with_avx2(const uint16_t* input, ptrdiff_t step,
                                                                 int count, Output* output) const {
    // NOLINTBEGIN(portability-simd-intrinsics,modernize-use-auto): GCC's vector extensions have no high
    // multiplication, and `auto` would drop the attribute that makes __m256i_u unaligned
    constexpr int kVectorCount = kAvx2Count / 16;
    for (int next = 0; next < count; next += kAvx2Count) {
      const int first = min(next, count - kAvx2Count);
      __m256i sums[kVectorCount];
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kVectorCount; ++i)
        sums[i] = _mm256_add_epi16(_mm256_set1_epi16(get_initial_sum<Output>(radius)),
                                   _mm256_mulhi_epu16(reinterpret_cast<const __m256i_u*>(input + first)[i],
                                                      _mm256_set1_epi16(static_cast<int16_t>(weights_[0]))));
#pragma GCC unroll 1
      for (ptrdiff_t tap = 1; tap <= radius; ++tap) {
        const __m256i weight = _mm256_set1_epi16(static_cast<int16_t>(weights_[tap]));
        const __m256i_u* before = reinterpret_cast<const __m256i_u*>(input + first - tap * step);
        const __m256i_u* after = reinterpret_cast<const __m256i_u*>(input + first + tap * step);
        CF_UNROLL_EVERYWHERE
        for (int i = 0; i < kVectorCount; ++i)
          sums[i] =
              _mm256_add_epi16(sums[i], _mm256_mulhi_epu16(_mm256_add_epi16(before[i], after[i]), weight));
      }
      __m256i_u* results = reinterpret_cast<__m256i_u*>(output + first);
      CF_UNROLL_EVERYWHERE
      for (ptrdiff_t i = 0; i < kVectorCount * ptrdiff_t{sizeof(Output)} / 2; ++i) {
        if constexpr (sizeof(Output) == 2) {
          results[i] = sums[i];
        } else {
          results[i] =
              _mm256_permute4x64_epi64(_mm256_packus_epi16(_mm256_srli_epi16(sums[2 * i], kFractionBits),
                                                           _mm256_srli_epi16(sums[2 * i + 1], kFractionBits)),
                                       0xd8);
        }
      }
    }
    // NOLINTEND(portability-simd-intrinsics,modernize-use-auto)
  }
#endif

  // In units of 2^-16. Each multiplies the centre sample, or the sum of the two samples at its distance.
  std::array<uint16_t, static_cast<int>(Taps::kMaxSupport) + 1> weights_{};
};

}  // namespace cudafilters::CF_TARGET::blur
