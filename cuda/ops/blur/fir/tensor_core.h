// The FIR filter for 8-bit and 10-bit samples on tensor cores: each pass is a product with a band matrix of
// taps. A warp filters 16 rows, 32 pixels at a time. The vertical pass's accumulators already have the
// register layout of the horizontal pass's A operand, so no pixel goes through shared memory.
#pragma once

#include "ops/blur/sample_accessor.h"

#ifdef __CUDACC__
#include "kernel/cuda/mma.cuh"
#else
#include "kernel/checked/mma.h"
#endif

namespace cudafilters::CF_TARGET::blur {

struct HalfTaps {
  static constexpr int kMaxRadius = 64;

  Half weights[kMaxRadius + 1];  // By distance from the centre
  float sum;

  // The centre weight absorbs the rounding error of the others.
  static HalfTaps round_weights(const float* weights, int radius) {
    HalfTaps rounded{};
    for (int n = radius; n >= 0; --n) {
      rounded.weights[n] = float_to_half(n == 0 ? 1 - rounded.sum : weights[n]);
      rounded.sum += (n == 0 ? 1 : 2) * half_to_float(rounded.weights[n]);
    }
    return rounded;
  }
};

// By PlaneTask::filter_index.
struct HalfFilters {
  HalfTaps horizontal[2], vertical[2];
};

// kPackedChannelCount is 3 or 4, or 0 for tasks of one or two channels. kAlphaChannel is negative without
// alpha. The radii are multiples of 8. T is uint16_t for 10-bit codes, which a half holds exactly.
template <class T, int kPackedChannelCount, int kAlphaChannel, int kRadiusY, int kRadiusX = kRadiusY>
struct TensorCoreFilter {
  static constexpr int kWarpCount = 4, kRowsPerWarp = 16, kChunkWidth = 32;
  static constexpr int kThreads = kWarpCount * kWarpSize;
  static constexpr int kBlocksPerSm = kPackedChannelCount > 0           ? (kRadiusY > 16 ? 2 : 3)
                                      : kRadiusX > 32                   ? 2
                                      : sizeof(T) == 2 || kRadiusY > 16 ? 3
                                                                        : 4;
  static constexpr int kVertical = 0, kHorizontal = 1;
  static constexpr int kTableRadius = max(kRadiusX, kChunkWidth) + kChunkWidth;

  struct SharedStorage {
    Half weights[2][2 * kTableRadius];  // By axis, then kTableRadius + signed offset
  };

  HalfFilters filters;
  int shift;  // The unused bits below a code
  int chunks_per_tile;

  CF_HOST_DEVICE int get_tiles_per_row(const PlaneTask& task) const {
    return ceil_div(task.width, chunks_per_tile * kChunkWidth);
  }
  int get_tile_count(const PlaneTask& task) const {
    return get_tiles_per_row(task) * ceil_div(task.height, kWarpCount * kRowsPerWarp);
  }

  CF_DEVICE void run(Block& block, SharedStorage& storage, const PlaneTask& task, int tile_index) const {
    block.for_each(4 * kTableRadius, [&](int i) {
      const int tap_index = i % (2 * kTableRadius);
      const int axis = i / (2 * kTableRadius);
      const int distance = std::abs(tap_index - kTableRadius);
      const HalfTaps& taps = (axis == kVertical ? filters.vertical : filters.horizontal)[task.filter_index];
      storage.weights[axis][tap_index] =
          distance <= max(kRadiusX, kRadiusY) ? taps.weights[distance] : Half();
    });
    const int tiles_per_row = get_tiles_per_row(task);
    block.for_each_warp(kWarpCount, [&](const Warp& warp, int warp_index) {
      const Point origin{tile_index % tiles_per_row * chunks_per_tile * kChunkWidth,
                         (tile_index / tiles_per_row * kWarpCount + warp_index) * kRowsPerWarp};
      if (origin.y >= task.height) return;
      if constexpr (kPackedChannelCount > 0) {
        filter_rows<kPackedChannelCount>(warp, storage, task, origin);
      } else {
        task.channel_count == 1 ? filter_rows<1>(warp, storage, task, origin)
                                : filter_rows<2>(warp, storage, task, origin);
      }
    });
  }

 private:
  static constexpr int kBandCount = kRadiusY / 8 + 1;  // A band is 16 input rows
  static constexpr int kWindowChunks =
      ceil_div(2 * kRadiusX, kChunkWidth) + 1;  // Input chunks per output chunk
  static constexpr int kHalo = (kWindowChunks - 1) * kChunkWidth / 2;
  static constexpr float kBias = 1024;  // The half with bits 0x6400 | code equals kBias + code
  // Subtracted between the passes, which halves the rounding error of 10-bit codes.
  static constexpr float kMidpoint = sizeof(T) == 2 ? 512 : 0;

  template <int kChannelCount>
  CF_DEVICE void filter_rows(const Warp& warp, const SharedStorage& storage, const PlaneTask& task,
                             Point origin) const {
    for_each_mma_lane(warp, [&](MmaLane& lane) { filter_lane<kChannelCount>(lane, storage, task, origin); });
  }

  // In each chunk, a lane loads 4 pixels from x = 4 × group in 4 rows of each band, and stores 8 pixels from
  // x = 8 × index_in_group in rows group and group + 8.
  template <int kChannelCount>
  CF_DEVICE void filter_lane(MmaLane& lane, const SharedStorage& storage, const PlaneTask& task,
                             Point origin) const {
    constexpr int kPixelBytes = kChannelCount * sizeof(T);
    using Unit = std::conditional_t<kPixelBytes == 4, uint32_t,
                                    std::conditional_t<kPixelBytes == 2, uint16_t, uint8_t>>;
    constexpr int kUnitsPerPixel = kPixelBytes / sizeof(Unit);
    using PixelQuad = PackedVector<Unit, 4 * kUnitsPerPixel>;
    const int group = lane.get_group();
    const int index_in_group = lane.get_index_in_group();
    const auto load_tap_pair = [&](int axis, int offset, int step) {
      const Half* weights = storage.weights[axis] + kTableRadius + offset;
      return half2_as_uint(pack_half2(weights[0], weights[step]));
    };
    // The band matrices are Toeplitz, so their fragments share these registers.
    uint32_t vertical_taps[2 * kBandCount + 1];
    CF_UNROLL
    for (int i = 0; i <= 2 * kBandCount; ++i)
      vertical_taps[i] = load_tap_pair(kVertical, 2 * index_in_group - group + 8 * (i - 1) - kRadiusY, 1);
    uint32_t horizontal_taps[kWindowChunks][10];
    CF_UNROLL
    for (int i = 0; i < kWindowChunks * 10; ++i) {
      horizontal_taps[i / 10][i % 10] = load_tap_pair(
          kHorizontal,
          8 * (index_in_group - group / 2) - group % 2 + i / 10 * kChunkWidth - kHalo + i % 10 - 6, 4);
    }

    PixelQuad quads[4 * kBandCount];
    const auto load_chunk = [&](int chunk_x) {
      const int x = chunk_x + 4 * group;
      const auto get_row = [&](int i) {
        return task.source.at(
            0, clamp(origin.y - kRadiusY + i / 2 * 8 + 2 * index_in_group + i % 2, 0, task.height - 1));
      };
      if (x >= 0 && x + 4 <= task.width) {
        CF_UNROLL
        for (int i = 0; i < 4 * kBandCount; ++i) quads[i] = PixelQuad::load(get_row(i) + x * kPixelBytes);
        return;
      }
      CF_UNROLL
      for (int i = 0; i < 16 * kBandCount; ++i) {
        const uint8_t* pixel = get_row(i / 4) + clamp(x + i % 4, 0, task.width - 1) * kPixelBytes;
        CF_UNROLL
        for (int unit = 0; unit < kUnitsPerPixel; ++unit)
          quads[i / 4].set(i % 4 * kUnitsPerPixel + unit, load_value<Unit>(pixel + unit));
      }
    };
    // Returns kBias + code `sample` of each of two adjacent rows.
    const auto get_biased_pair = [&](int row_pair, int sample) {
      const int word_index = sample * static_cast<int>(sizeof(T)) / 4;
      const uint32_t upper = get_word(quads[2 * row_pair], word_index),
                     lower = get_word(quads[2 * row_pair + 1], word_index);
      if constexpr (sizeof(T) == 2) {
        return uint_as_half2(
            (permute_bytes(upper, lower, sample % 2 == 0 ? 0x5410 : 0x7632) >> shift & 0x03ff03ff) |
            0x64006400);
      } else {
        const uint32_t bytes = permute_bytes(upper, lower, sample % 4 < 2 ? 0x5140 : 0x7362);
        return uint_as_half2(permute_bytes(bytes, 0x64646464, sample % 2 == 0 ? 0x4140 : 0x4342));
      }
    };
    // Returns one register of the B operand: biased without alpha, and premultiplied with it.
    const auto get_operand = [&](int row_pair, int pixel, int channel) {
      const Half2 value = get_biased_pair(row_pair, pixel * kChannelCount + channel);
      if constexpr (kAlphaChannel < 0) return half2_as_uint(value);
      const Half2 bias = broadcast_half2(kBias);
      const Half2 weight = get_biased_pair(row_pair, pixel * kChannelCount + max(kAlphaChannel, 0)) - bias +
                           broadcast_half2(kAlphaEpsilon);
      return half2_as_uint(channel == kAlphaChannel ? weight : (value - bias) * weight);
    };
    const float initial_sum =
        kAlphaChannel < 0 ? -(kBias + kMidpoint) * filters.vertical[task.filter_index].sum : 0;

    // A sliding window of vertically filtered chunks, each two A operands per channel.
    uint32_t window[kWindowChunks][kChannelCount][2][4] = {};
    const int end_x = min(origin.x + chunks_per_tile * kChunkWidth, task.width);
    load_chunk(origin.x - kHalo);
    CF_NO_UNROLL
    for (int x = origin.x - 2 * kHalo; x < end_x; x += kChunkWidth) {
      CF_UNROLL
      for (int i = 0; i < 4 * kChannelCount; ++i) {
        const int pixel = i / kChannelCount;
        const int channel = i % kChannelCount;
        float sums[4] = {initial_sum, initial_sum, initial_sum, initial_sum};
        CF_UNROLL
        for (int band = 0; band < kBandCount; ++band) {
          lane.multiply_add(sums,
                            {vertical_taps[2 * band + 1], vertical_taps[2 * band],
                             vertical_taps[2 * band + 2], vertical_taps[2 * band + 1]},
                            get_operand(2 * band, pixel, channel), get_operand(2 * band + 1, pixel, channel));
        }
        CF_UNROLL
        for (int half = 0; half < 2; ++half) {
          const auto get_register = [&](int chunk) -> uint32_t& {
            return window[chunk][channel][pixel / 2][pixel % 2 * 2 + half];
          };
          CF_UNROLL
          for (int chunk = 0; chunk + 1 < kWindowChunks; ++chunk)
            get_register(chunk) = get_register(chunk + 1);
          get_register(kWindowChunks - 1) =
              half2_as_uint(floats_to_half2(sums[2 * half], sums[2 * half + 1]));
        }
      }
      if (x + kChunkWidth < end_x) load_chunk(x + kHalo + kChunkWidth);
      if (x >= origin.x)
        filter_and_store_chunk(lane, task, {x + 8 * index_in_group, origin.y + group}, window,
                               horizontal_taps);
    }
  }

  // The horizontal pass. `position` is the lane's first output pixel.
  template <int kChannelCount>
  CF_DEVICE void filter_and_store_chunk(MmaLane& lane, const PlaneTask& task, Point position,
                                        const uint32_t (&window)[kWindowChunks][kChannelCount][2][4],
                                        const uint32_t (&horizontal_taps)[kWindowChunks][10]) const {
    float sums[4][kChannelCount][4] = {};  // By pixel pair, then channel, then 2 × row + pixel
    CF_UNROLL
    for (int i = 0; i < 4 * kChannelCount; ++i) {
      const int pixel_pair = i / kChannelCount;
      CF_UNROLL
      for (int k = 0; k < 2 * kWindowChunks; ++k) {
        const uint32_t* weights = horizontal_taps[k / 2] + 6 + 2 * (k % 2 - pixel_pair);
        lane.multiply_add(sums[pixel_pair][i % kChannelCount], window[k / 2][i % kChannelCount][k % 2],
                          weights[0], weights[1]);
      }
    }
    CF_UNROLL
    for (int half = 0; half < 2; ++half) {
      const auto get_code = [&](int sample) {
        const int pixel = sample / kChannelCount;
        const auto get_sum = [&](int channel) { return sums[pixel / 2][channel][2 * half + pixel % 2]; };
        const int channel = sample % kChannelCount;
        return kAlphaChannel < 0 || channel == kAlphaChannel
                   ? get_sum(channel)
                   : get_sum(channel) * reciprocal(max(get_sum(max(kAlphaChannel, 0)), kAlphaEpsilon / 2));
      };
      PackedVector<T, 8 * kChannelCount> output;
      if constexpr (sizeof(T) == 1) {
        output = output.pack_saturated_u8(get_code);
      } else {
        CF_UNROLL
        for (int i = 0; i < 8 * kChannelCount; ++i)
          output.set(i, quantize(get_code(i) + kMidpoint, 1023) << shift);
      }
      const int y = position.y + 8 * half;
      if (y < task.height && position.x < task.width)
        output.store(task.destination.at(position.x * kChannelCount * static_cast<int>(sizeof(T)), y),
                     (task.width - position.x) * kChannelCount);
    }
  }
};

}  // namespace cudafilters::CF_TARGET::blur
