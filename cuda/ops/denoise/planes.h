// The denoiser's working image. Every format becomes planes of luma and chroma, scaled to 16 bits.
#pragma once

#include "image/samples.h"

// GCC would otherwise unroll a short loop fully, and then often leave it scalar.
#ifdef __CUDACC__
#define CF_VECTOR_LOOP CF_UNROLL
#else
#define CF_VECTOR_LOOP _Pragma("GCC unroll 1")
#endif

namespace cudafilters::CF_TARGET::denoise {

// A sample of the recursive average in 16.7 fixed point, above 8 bits for its variance as a fraction of the
// noise's.
struct HistoryWord {
  static constexpr int kValueScale = 128, kVarianceScale = 255;

  uint32_t bits;

  CF_DEVICE static HistoryWord create(float value, float variance) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): `value` is not negative
    return {static_cast<uint32_t>(static_cast<int>(value * kValueScale + 0.5F)) << 8 |
            round_to_uint(variance * kVarianceScale)};
  }
  CF_DEVICE int get_fixed_point_value() const { return static_cast<int>(bits >> 8); }
  CF_DEVICE uint32_t get_fixed_point_variance() const { return bits & 0xff; }
  CF_DEVICE float get_value() const { return to_float(bits >> 8) * (1.0F / kValueScale); }
  CF_DEVICE float get_variance() const {
    return to_float(get_fixed_point_variance()) * (1.0F / kVarianceScale);
  }
};

struct WorkingPlane {
  int width, height;
  int stride;            // In samples, for all three arrays
  int shift_x, shift_y;  // Of the subsampling
  uint16_t* samples;     // The input, until SpatialKernel replaces it by the result
  uint32_t* history;     // The bits of HistoryWord
  const uint32_t* previous_history;

  CF_DEVICE int get_clamped_index(int x, int y) const {
    return clamp(y, 0, height - 1) * stride + clamp(x, 0, width - 1);
  }

  // Calls use(x, y, sample, history word) for kWidth × kHeight samples from `origin`, each with the previous
  // history at `displacement` from it. Edges are replicated.
  template <int kWidth, int kHeight, class F>
  CF_DEVICE void for_each_displaced_pair(Point origin, Point displacement, F use) const {
    const Point source{origin.x + displacement.x, origin.y + displacement.y};
    // On the GPU, clamping costs less than a branch.
    if (kBackend == Backend::kCpu && min(origin.x, source.x) >= 0 &&
        max(origin.x, source.x) + kWidth <= width && min(origin.y, source.y) >= 0 &&
        max(origin.y, source.y) + kHeight <= height) {
      const uint16_t* first_sample = samples + origin.y * stride + origin.x;
      const uint32_t* first_word = previous_history + source.y * stride + source.x;
      const ptrdiff_t row_step = stride;
      CF_UNROLL_EVERYWHERE
      for (int y = 0; y < kHeight; ++y) {
        CF_VECTOR_LOOP
        for (int x = 0; x < kWidth; ++x)
          use(x, y, uint32_t{first_sample[y * row_step + x]}, HistoryWord{first_word[y * row_step + x]});
      }
      return;
    }
    CF_UNROLL
    for (int y = 0; y < kHeight; ++y) {
      CF_VECTOR_LOOP
      for (int x = 0; x < kWidth; ++x) {
        use(x, y, uint32_t{samples[get_clamped_index(origin.x + x, origin.y + y)]},
            HistoryWord{previous_history[get_clamped_index(source.x + x, source.y + y)]});
      }
    }
  }
};

struct WorkingImage {
  int color_plane_count;   // 1 or 3
  WorkingPlane planes[4];  // The fourth holds alpha or padding, and has no history
};

// The displacement, in luma pixels, from a block to its match in the previous frame.
struct alignas(4) MotionVector {
  int16_t x, y;

  bool operator==(const MotionVector&) const = default;
};

struct MotionField {
  static constexpr int kBlockSide = 16;

  int column_count, row_count;
  MotionVector* vectors;

  CF_DEVICE MotionVector get_block_vector(int column, int row) const {
    return vectors[clamp(row, 0, row_count - 1) * column_count + clamp(column, 0, column_count - 1)];
  }

  // Returns the displacement of sample (x, y) of `plane`, in that plane's samples.
  CF_DEVICE Point get_displacement(const WorkingPlane& plane, int x, int y) const {
    const MotionVector vector =
        get_block_vector((x << plane.shift_x) / kBlockSide, (y << plane.shift_y) / kBlockSide);
    return {vector.x >> plane.shift_x, vector.y >> plane.shift_y};
  }
};

// The noise of one plane.
struct NoiseLevel {
  float deviation;  // In working samples
  // The noise's variance at low frequencies, as a multiple of that of white noise with this deviation.
  float low_frequency_gain;
  float temporal_ratio;  // `deviation` over the estimate from one frame alone
};

// Numbers the tiles of the colour planes consecutively.
class PlaneTiling {
 public:
  struct Tile {
    int plane_index;
    Point origin;
  };

  PlaneTiling(const WorkingImage& image, Size tile_size) : tile_size_(tile_size) {
    for (int i = 0; i < image.color_plane_count; ++i) {
      column_counts_[i] = ceil_div(image.planes[i].width, tile_size.width);
      tile_counts_[i] = column_counts_[i] * ceil_div(image.planes[i].height, tile_size.height);
    }
  }

  CF_HOST_DEVICE int get_tile_count() const { return tile_counts_[0] + tile_counts_[1] + tile_counts_[2]; }

  CF_DEVICE Tile get_tile(int index) const {
    int plane_index = 0;
    while (index >= tile_counts_[plane_index]) index -= tile_counts_[plane_index++];
    const int column_count = column_counts_[plane_index];
    return {plane_index, {index % column_count * tile_size_.width, index / column_count * tile_size_.height}};
  }

 private:
  Size tile_size_;
  int column_counts_[3] = {}, tile_counts_[3] = {};
};

}  // namespace cudafilters::CF_TARGET::denoise
