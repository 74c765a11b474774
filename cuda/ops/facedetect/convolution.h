// The network's 3×3 convolutions, each for one run of pixels and one vector of channels.
#pragma once

#include "kernel/kernel.h"

#if defined(__CUDACC__) || defined(CF_CHECKED)
#include "ops/facedetect/arithmetic_mma.h"
#else
#include "ops/facedetect/arithmetic_simd.h"
#endif

namespace cudafilters::CF_TARGET::facedetect {

struct Run {
  Channels pixels[kRunLength];

  CF_DEVICE static Run broadcast(const Channels& value) {
    Run run;
    CF_UNROLL_EVERYWHERE
    for (Channels& pixel : run.pixels) pixel = value;
    return run;
  }

  // Adds one row of taps, which are `tap_stride` apart. get_input(0) is the left neighbour of the first
  // pixel.
  template <int kStride, class F>
  CF_DEVICE void add_row(const Scalar* taps, int tap_stride, F get_input) {
    const Channels weights[] = {Channels::load(taps), Channels::load(taps + tap_stride),
                                Channels::load(taps + 2 * tap_stride)};
    CF_UNROLL_EVERYWHERE
    for (int column = 0; column < (kRunLength - 1) * kStride + 3; ++column) {
      const auto input = get_input(column);
      CF_UNROLL_EVERYWHERE
      for (int tap = 0; tap < 3; ++tap) {
        const int offset = column - tap;
        if (offset >= 0 && offset % kStride == 0 && offset / kStride < kRunLength)
          pixels[offset / kStride] = pixels[offset / kStride] + weights[tap] * input;
      }
    }
  }
};

// Returns kRunLength pixels from `position`, with zeros outside `in`. in.data and `weights`, which are the
// biases, are offset to the first channel.
CF_DEVICE Run convolve_depthwise(const TensorView<Scalar>& in, const Scalar* weights, Point position) {
  const int stride = in.channel_count;
  Run sums = Run::broadcast(Channels::load(weights));
  const auto add_rows = [&](auto is_inside) {
    CF_UNROLL_EVERYWHERE
    for (int row = 0; row < 3; ++row) {
      const Scalar* inputs = in.get_pixel(position.x - 1, position.y + row - 1);
      sums.add_row<1>(weights + (1 + 3 * row) * stride, stride, [&](int column) {
        return is_inside(position.x + column - 1, position.y + row - 1)
                   ? Channels::load(inputs + column * stride)
                   : Channels{};
      });
    }
  };
  // The GPU predicates its loads at no cost.
  if (kBackend == Backend::kCpu &&
      Rect{1, 1, in.size.width - kRunLength - 1, in.size.height - 2}.contains(position.x, position.y)) {
    add_rows([](int /*x*/, int /*y*/) { return true; });
  } else {
    add_rows([&](int x, int y) { return Rect{0, 0, in.size.width, in.size.height}.contains(x, y); });
  }
  return sums;
}

// The same for the dense convolution, with a stride of 2, of an image of three planes.
CF_DEVICE Run convolve_stem(const float* image, Size size, const Scalar* weights, int channel_count,
                            Point position) {
  Run sums = Run::broadcast(Channels::load(weights));
  CF_UNROLL_EVERYWHERE
  for (int row = 0; row < 3; ++row) {
    const int y = 2 * position.y + row - 1;
    if (y < 0) continue;
    CF_UNROLL_EVERYWHERE
    for (int plane = 0; plane < 3; ++plane) {
      const auto* inputs = static_cast<const float*>(
          __builtin_assume_aligned(image + (plane * size.height + y) * size.width + 2 * position.x, 16));
      sums.add_row<2>(weights + (1 + 9 * plane + 3 * row) * channel_count, channel_count,
                      [&](int column) { return column == 0 && position.x == 0 ? 0 : inputs[column - 1]; });
    }
  }
  return sums;
}

}  // namespace cudafilters::CF_TARGET::facedetect
