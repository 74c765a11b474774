// The image pyramid. Level 0 has about the same number of samples for any frame, so a scene gives the same
// map at any resolution. Level 0 corresponds to scale 2 of the paper, the finest that it uses.
#pragma once

#include "image/sampling.h"

namespace cudafilters::CF_TARGET::saliency {

constexpr int kLevelCount = 7;
// Feature maps, conspicuity maps and the saliency map have the size of this level. Its samples are called
// cells.
constexpr int kMapLevel = 2;
constexpr int kMaxMapCellCount = 1440;
constexpr int kMaxMapSide = 72;

// A view of one channel in row-major order, without padding.
struct FloatImage {
  float* data;
  int width, height;

  CF_HOST_DEVICE int size() const { return width * height; }
  CF_HOST_DEVICE Rect get_bounds() const { return {0, 0, width, height}; }
  CF_DEVICE float& at(int x, int y) const { return data[y * width + x]; }
  CF_DEVICE float load_clamped(int x, int y) const {
    return at(clamp(x, 0, width - 1), clamp(y, 0, height - 1));
  }

  // Interpolates at the centre of pixel (x, y) of an image that is 1 / scale_x times as wide and 1 / scale_y
  // times as high.
  CF_DEVICE float sample_upscaled(int x, int y, float scale_x, float scale_y) const {
    return sample_bilinear([&](int column, int row) { return at(column, row); }, {width, height}, {x, y},
                           scale_x, scale_y);
  }
};

struct PyramidLayout {
  int width[kLevelCount], height[kLevelCount];
  int offset[kLevelCount + 1];  // Index of each level's first sample

  static PyramidLayout make_for_area(const Rect& area) {
    const double sqrt_aspect_ratio =
        std::sqrt(clamp(static_cast<double>(area.width) / area.height, 0.25, 4.0));
    constexpr double kSquareMapSide = 36;
    PyramidLayout layout{};
    layout.width[0] = static_cast<int>(std::lround(kSquareMapSide * sqrt_aspect_ratio)) << kMapLevel;
    layout.height[0] = static_cast<int>(std::lround(kSquareMapSide / sqrt_aspect_ratio)) << kMapLevel;
    for (int level = 0; level < kLevelCount; ++level) {
      layout.width[level] = ceil_shift_right(layout.width[0], level);
      layout.height[level] = ceil_shift_right(layout.height[0], level);
      layout.offset[level + 1] = layout.offset[level] + layout.width[level] * layout.height[level];
    }
    return layout;
  }

  CF_HOST_DEVICE int get_sample_count() const { return offset[kLevelCount]; }
  CF_HOST_DEVICE FloatImage get_level(float* pyramid, int level) const {
    return {pyramid + offset[level], width[level], height[level]};
  }
  CF_HOST_DEVICE FloatImage make_map_view(float* cells) const {
    return {cells, width[kMapLevel], height[kMapLevel]};
  }

  // Calls visit(level, x, y) for the sample at `index`, which is less than get_sample_count().
  template <class F>
  CF_DEVICE void visit_sample(int index, F visit) const {
    int level = 0;
    while (index >= offset[level + 1]) ++level;
    visit(level, (index - offset[level]) % width[level], (index - offset[level]) / width[level]);
  }
};

// The low-pass filter for one output sample of a line that is decimated from `input_size` to `output_size`
// samples. It is centred for any ratio, so a mirrored image gives a mirrored pyramid.
struct DecimationFilter {
  static constexpr int kTapCount = 6;

  int indices[kTapCount];
  float weights[kTapCount];

  CF_DEVICE DecimationFilter(int output_index, int input_size, int output_size) {
    const float center =
        (to_float(output_index) + 0.5F) * to_float(input_size) * reciprocal(to_float(output_size)) - 0.5F;
    const int first = static_cast<int>(center + 1) - 3;
    float weight_sum = 0;
    CF_UNROLL
    for (int k = 0; k < kTapCount; ++k) {
      // The triweight kernel, with a radius of 3 samples.
      const float distance = (to_float(first + k) - center) * (1.0F / 3);
      const float parabola = 1 - distance * distance;
      indices[k] = clamp(first + k, 0, input_size - 1);
      weights[k] = parabola * parabola * parabola;
      weight_sum += weights[k];
    }
    CF_UNROLL
    for (float& weight : weights) weight *= reciprocal(weight_sum);
  }

  template <class F>
  CF_DEVICE float apply(F get_value) const {
    float sum = 0;
    CF_UNROLL
    for (int k = 0; k < kTapCount; ++k) sum += weights[k] * get_value(indices[k]);
    return sum;
  }
};

// Returns sample (x, y) of `input` decimated to the size of `output`.
CF_DEVICE float decimate_sample(const FloatImage& input, const FloatImage& output, int x, int y) {
  const DecimationFilter horizontal(x, input.width, output.width);
  return DecimationFilter(y, input.height, output.height).apply([&](int row) {
    return horizontal.apply([&](int column) { return input.at(column, row); });
  });
}

}  // namespace cudafilters::CF_TARGET::saliency
