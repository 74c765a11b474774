// The network's arithmetic on the GPU: half precision, with the 1×1 convolutions on tensor cores.
// arithmetic_simd.h documents the interface.
#pragma once

#include "ops/facedetect/prefetcher.h"
#include "ops/facedetect/tensor_view.h"

#ifdef __CUDACC__
#include "kernel/cuda/mma.cuh"
#else
#include "kernel/checked/mma.h"
#endif

namespace cudafilters::CF_TARGET::facedetect {

using Scalar = Half;

inline Scalar to_scalar(float value) { return float_to_half(value); }
CF_DEVICE float from_scalar(Scalar value) { return half_to_float(value); }

// kCount pairs of halves, which are loaded and stored in one access.
template <int kCount>
struct alignas(4 * kCount) HalfPairs {
  uint32_t words[kCount];

  template <class F>
  CF_DEVICE static HalfPairs generate(F get_pair) {
    HalfPairs result;
    CF_UNROLL
    for (int i = 0; i < kCount; ++i) result.words[i] = half2_as_uint(get_pair(i));
    return result;
  }
  CF_DEVICE static HalfPairs load(const Half* values) {
    return load_value<HalfPairs>(reinterpret_cast<const uint8_t*>(values));
  }
  CF_DEVICE void store(Half* values) const { store_value(reinterpret_cast<uint8_t*>(values), *this); }

  CF_DEVICE Half2 operator[](int i) const { return uint_as_half2(words[i]); }
  CF_DEVICE HalfPairs operator+(const HalfPairs& other) const {
    return generate([&](int i) { return (*this)[i] + other[i]; });
  }
  CF_DEVICE HalfPairs operator*(const HalfPairs& other) const {
    return generate([&](int i) { return (*this)[i] * other[i]; });
  }
  CF_DEVICE HalfPairs operator*(float gain) const {
    return generate([&, pair = broadcast_half2(gain)](int i) { return (*this)[i] * pair; });
  }
};

constexpr int kChannelsPerVector = 8;
using Channels = HalfPairs<kChannelsPerVector / 2>;

// As signed integers, non-negative halves keep their order and exceed all negative ones. Turing has no
// maximum of halves.
CF_DEVICE Channels get_maximum(const Channels& floor, const Channels& value) {
  return Channels::generate([&](int i) {
#ifdef __CUDACC__
    return uint_as_half2(__vmaxs2(floor.words[i], value.words[i]));
#else
    const auto get_half = [&](int shift) {
      return Half{static_cast<uint16_t>(
          max(static_cast<int16_t>(floor.words[i] >> shift), static_cast<int16_t>(value.words[i] >> shift)))};
    };
    return pack_half2(get_half(0), get_half(16));
#endif
  });
}

constexpr int kMmaSize = 16;
constexpr int kTileWidth = kMmaSize;

// A tile has 8192 values of the wider of its input and output.
CF_HOST_DEVICE constexpr int get_tile_height_shift(const Layer& layer) {
  return 5 - max(layer.input_channel_count, layer.output_channel_count) / 32;
}

CF_DEVICE constexpr int get_band_height(const Layer& layer) { return 1 << get_tile_height_shift(layer); }

// The 32 bytes that a group of lanes reads from each of four consecutive pixels lie in different banks.
CF_HOST_DEVICE constexpr int get_band_pixel_stride(const Layer& layer) {
  return layer.input_channel_count | kMmaSize;
}
constexpr int kBandValueCount = 8192 / 32 * 48;  // The maximum, for 32 channels

constexpr int get_matrix_index(const Layer& layer, int output, int input) {
  return output * layer.input_channel_count + input;
}

// A warp multiplies rows of 16 pixels (A) by 16 output channels (B). Both kinds of channel are permuted
// within each 16, so that a lane loads four consecutive inputs and stores four consecutive outputs.
CF_DEVICE void convolve_pointwise(Block& block, const Layer& layer, const Scalar* weights,
                                  const Scalar* values, const Rect& band, const TensorView<Scalar>& out,
                                  const Prefetcher& /*prefetcher*/) {
  using Quad = HalfPairs<2>;
  constexpr int kRowsPerWarp = 4, kMaxStepCount = kMaxChannelCount / kMmaSize;
  const int step_count = layer.input_channel_count / kMmaSize;
  const int stride = get_band_pixel_stride(layer);
  const int panel_shift = layer.output_channel_count / 32;
  block.for_each_warp(ceil_div(band.height, kRowsPerWarp) << panel_shift, [&](const Warp& warp, int item) {
    for_each_mma_lane(warp, [&](MmaLane& lane) {
      const int group = lane.get_group();
      const int quad_offset = 4 * lane.get_index_in_group();
      const int first_output = (item & ((1 << panel_shift) - 1)) * kMmaSize;
      const int first_row = (item >> panel_shift) * kRowsPerWarp;
      const Scalar* matrix = weights + layer.output_channel_count + quad_offset +
                             (first_output + group / 2 * 4 + group % 2) * layer.input_channel_count;
      const Scalar* inputs = values + (first_row * kTileWidth + group) * stride + quad_offset;
      Quad columns[kMaxStepCount][2] = {};
      CF_UNROLL
      for (int step = 0; step < kMaxStepCount; ++step) {
        if (step >= step_count) continue;
        columns[step][0] = Quad::load(matrix + step * kMmaSize);
        columns[step][1] = Quad::load(matrix + step * kMmaSize + 2 * layer.input_channel_count);
      }

      float sums[kRowsPerWarp][2][4];
      CF_UNROLL
      for (int i = 0; i < 8; ++i) {
        const float bias = from_scalar(weights[first_output + quad_offset + i / 4 * 2 + i % 2]);
        CF_UNROLL
        for (auto& row_sums : sums) row_sums[i / 4][i % 4] = bias;
      }
      CF_UNROLL
      for (int step = 0; step < kMaxStepCount; ++step) {
        if (step >= step_count) continue;
        CF_UNROLL
        for (int row = 0; row < kRowsPerWarp; ++row) {
          const Quad left = Quad::load(inputs + row * kTileWidth * stride + step * kMmaSize);
          const Quad right = Quad::load(inputs + (row * kTileWidth + 8) * stride + step * kMmaSize);
          const uint32_t a[4] = {left.words[0], right.words[0], left.words[1], right.words[1]};
          CF_UNROLL
          for (int i = 0; i < 2; ++i)
            lane.multiply_add(sums[row][i], a, columns[step][i].words[0], columns[step][i].words[1]);
        }
      }

      CF_UNROLL
      for (int row = 0; row < kRowsPerWarp; ++row) {
        CF_UNROLL
        for (int half = 0; half < 2; ++half) {
          const int x = group + 8 * half;
          if (x >= band.width || first_row + row >= band.height) continue;
          const Quad products = Quad::generate(
              [&](int i) { return floats_to_half2(sums[row][i][2 * half], sums[row][i][2 * half + 1]); });
          products.store(out.get_pixel(band.x + x, band.y + first_row + row) + first_output + quad_offset);
        }
      }
    });
  });
}

}  // namespace cudafilters::CF_TARGET::facedetect
