// The network's arithmetic on the CPU: single precision in SIMD registers. arithmetic_mma.h has the same
// interface.
#pragma once

#include "kernel/float_vector.h"
#include "ops/facedetect/prefetcher.h"
#include "ops/facedetect/tensor_view.h"

namespace cudafilters::CF_TARGET::facedetect {

// The type of weights and activations.
using Scalar = float;

inline Scalar to_scalar(float value) { return value; }
inline float from_scalar(Scalar value) { return value; }

// Consecutive channels of one pixel. With two registers per pixel, a run hides the latency of its additions.
struct Channels {
  Lanes low, high;

  static Channels load(const Scalar* values) { return {Lanes::load(values), Lanes::load(values + kLanes)}; }
  void store(Scalar* values) const {
    low.store(values);
    high.store(values + kLanes);
  }
  Channels operator+(const Channels& other) const { return {low + other.low, high + other.high}; }
  Channels operator*(const Channels& other) const { return {low * other.low, high * other.high}; }
  Channels operator*(float gain) const { return {low * gain, high * gain}; }
};
constexpr int kChannelsPerVector = 2 * kLanes;

// Returns max(floor, value). No channel of `floor` may be negative.
inline Channels get_maximum(const Channels& floor, const Channels& value) {
  const auto select = [](const Lanes& a, const Lanes& b) { return Lanes{b.lane > a.lane ? b.lane : a.lane}; };
  return {select(floor.low, value.low), select(floor.high, value.high)};
}

constexpr int kTileWidth = 48;
constexpr int get_tile_height_shift(const Layer& layer) { return layer.shift <= 2 ? 5 : 3; }
// A tile is processed in bands of this many rows.
constexpr int get_band_height(const Layer& /*layer*/) { return 1; }

// An odd number of cache lines, so that the pixels use every cache set.
constexpr int get_band_pixel_stride(const Layer& /*layer*/) { return kMaxChannelCount + 16; }
constexpr int kBandValueCount = kTileWidth * get_band_pixel_stride({});

// Returns the position of a coefficient in the matrix that convolve_pointwise() reads.
constexpr int get_matrix_index(const Layer& layer, int output, int input) {
  return (output / kChannelsPerVector * layer.input_channel_count + input) * kChannelsPerVector +
         output % kChannelsPerVector;
}

// Applies the 1×1 convolution of `layer` to `values`, which are the pixels of `band`, and stores the result
// in `out`. `weights` points to the layer's biases.
inline void convolve_pointwise(Block& block, const Layer& layer, const Scalar* weights, const Scalar* values,
                               const Rect& band, const TensorView<Scalar>& out, Prefetcher& prefetcher) {
  constexpr int kStride = get_band_pixel_stride({});
  const int run_count = ceil_div(band.width, kRunLength);
  const int channel_count = layer.output_channel_count;
  const ptrdiff_t input_count = layer.input_channel_count;
  const int lines_per_step =
      ceil_div(prefetcher.get_line_count(), run_count * channel_count / kChannelsPerVector);
  block.for_each(run_count, [&](int run) {
    const Scalar* inputs = values + run * kRunLength * kStride;
    Scalar* results = out.get_pixel(band.x + run * kRunLength, band.y);
    for (int output = 0; output < channel_count; output += kChannelsPerVector) {
      prefetcher.prefetch_lines(lines_per_step);
      const Scalar* matrix = weights + channel_count + output * input_count;
      Channels sums[kRunLength];
      CF_UNROLL_EVERYWHERE
      for (Channels& sum : sums) sum = Channels::load(weights + output);
      for (ptrdiff_t first = 0; first < input_count; first += 4) {
        CF_UNROLL_EVERYWHERE
        for (ptrdiff_t step = 0; step < 4; ++step) {
          const Channels coefficients = Channels::load(matrix + (first + step) * kChannelsPerVector);
          CF_UNROLL_EVERYWHERE
          for (int i = 0; i < kRunLength; ++i)
            sums[i] = sums[i] + coefficients * inputs[i * kStride + first + step];
        }
      }
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kRunLength; ++i) {
        if (run * kRunLength + i < band.width) sums[i].store(results + i * channel_count + output);
      }
    }
  });
}

}  // namespace cudafilters::CF_TARGET::facedetect
