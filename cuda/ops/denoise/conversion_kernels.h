// Conversions between a frame of any format and the working image.
#pragma once

#include "image/pixel_group.h"
#include "ops/denoise/planes.h"

namespace cudafilters::CF_TARGET::denoise {

using Group = PixelGroup<false>;

// RGB is filtered as (R + G + B) / 3, (R - B) / 2 and (R - 2G + B) / 4, since most detail is then in one
// plane. These are the planes' noise deviations for unit white noise in R, G and B.
constexpr float kOpponentNoiseGains[] = {0.57735F, 0.70711F, 0.61237F};

// Returns the working samples per code.
CF_HOST_DEVICE float get_sample_scale(const PixelFormat& format) {
  return static_cast<float>(1 << (16 - format.depth));
}

// The part that both directions share: one item per pixel group.
struct ConversionKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kGroupsPerTile = 256;
  static constexpr float kNeutralChroma = 32768;
  using SharedStorage = NoSharedStorage;

  ImageView frame;
  WorkingImage image;
  FastDivmod group_divider{Group::get_column_count(frame)};

  CF_HOST_DEVICE int get_group_count() const {
    return Group::get_column_count(frame) * Group::get_row_count(frame);
  }
  CF_HOST_DEVICE int get_tile_count() const { return ceil_div(get_group_count(), kGroupsPerTile); }

  template <class F>
  CF_DEVICE void for_each_group(Grid<SharedStorage>& grid, F body) const {
    grid.for_each_tile(get_tile_count(), [&](Block& block, SharedStorage& /*storage*/, int tile) {
      const int first = tile * kGroupsPerTile;
      block.for_each(min(kGroupsPerTile, get_group_count() - first),
                     [&](int i) { body(Group::get_origin(group_divider.divmod(first + i))); });
    });
  }

  // Calls body(plane index, the group's row of values, the address of that row in the plane, subsampling
  // shift).
  template <class F>
  CF_DEVICE void for_each_row(Group& group, Point origin, F body) const {
    CF_UNROLL
    for (int c = 0; c < 4; ++c) {
      if (c >= frame.format.components) continue;
      const WorkingPlane& plane = image.planes[c];
      CF_UNROLL
      for (int y = 0; y < Group::kHeight; ++y) {
        float* values = c == 0 ? group.first[y] : c == 3 ? group.fourth[y] : group.chroma[c - 1][y];
        auto* address = reinterpret_cast<uint8_t*>(
            plane.samples + ((origin.y + y) >> plane.shift_y) * plane.stride + (origin.x >> plane.shift_x));
        if (plane.shift_x == 0) {
          body(c, values, address, std::integral_constant<int, 0>());
        } else {
          body(c, values, address, std::integral_constant<int, 1>());
        }
      }
    }
  }
};

struct UnpackKernel : ConversionKernel {
  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    for_each_group(grid, [&](Point origin) {
      const float scale = get_sample_scale(frame.format);
      Group group = Group::load(frame, origin);
      if (frame.format.model == ColorModel::kRgb) {
        const float neutral = kNeutralChroma / scale;
        Group::for_each_pixel([&](int x, int y) {
          const Color rgb = group.at(x, y);
          group.set(x, y,
                    {(rgb[0] + rgb[1] + rgb[2]) * (1.0F / 3), neutral + (rgb[0] - rgb[2]) / 2,
                     neutral + (rgb[0] - 2 * rgb[1] + rgb[2]) / 4});
        });
      }
      for_each_row(group, origin, [&](int c, const float* values, uint8_t* address, auto shift) {
        constexpr int kCount = Group::kWidth >> decltype(shift)::value;
        const float gain = c == 3 ? 0xffff : scale;
        store_elements<uint16_t, kCount>({address, 0}, 0, 0, kCount, [&](int i) {
          return min(round_to_uint(values[i << decltype(shift)::value] * gain), 0xffffU);
        });
      });
    });
  }
};

struct PackKernel : ConversionKernel {
  const NoiseLevel* noise_levels;
  float denoised_weight;

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    for_each_group(grid, [&](Point origin) {
      const float scale = 1 / get_sample_scale(frame.format);
      Group group{};
      for_each_row(group, origin, [&](int c, float* values, const uint8_t* address, auto shift) {
        constexpr int kShift = decltype(shift)::value;
        const auto samples = PackedVector<uint16_t, (Group::kWidth >> kShift)>::load(address);
        const float gain = c == 3 ? 1.0F / 0xffff : scale;
        CF_UNROLL
        for (ptrdiff_t i = 0; i < Group::kWidth >> kShift; ++i) {
          const float value = (samples.biased(static_cast<int>(i)) - 0x1p23F) * gain;
          values[i << kShift] = values[(i << kShift) + kShift] = value;
        }
      });
      const auto get_variance = [&](int c) { return noise_levels[c].deviation * noise_levels[c].deviation; };
      if (frame.format.model == ColorModel::kRgb) {
        const auto restore = make_clipping_inverse(
            scale * std::sqrt(get_variance(0) + get_variance(1) + get_variance(2) * 4 / 9));
        const float neutral = kNeutralChroma * scale;
        Group::for_each_pixel([&](int x, int y) {
          const float mean = group.first[y][x];
          const float orange = group.chroma[0][y][x] - neutral;
          const float magenta = (group.chroma[1][y][x] - neutral) * (2.0F / 3);
          group.set(x, y,
                    {restore(mean + magenta + orange), restore(mean - 2 * magenta),
                     restore(mean + magenta - orange)});
        });
      } else {
        const auto restore = make_clipping_inverse(scale * noise_levels[0].deviation);
        Group::for_each_pixel([&](int x, int y) { group.first[y][x] = restore(group.first[y][x]); });
      }
      group.store(frame, origin);
    });
  }

 private:
  // Noise that is clipped at an end of the code range moves the mean inward by up to 0.4 deviations, which
  // turns black into grey. A quartic approximates the inverse of that to 0.02 deviations.
  struct ClippingInverse {
    float inverse_extent, max_code, max_correction;

    CF_DEVICE float operator()(float code) const {
      const float lower = saturate(1.2F - code * inverse_extent);
      const float upper = saturate(1.2F - (max_code - code) * inverse_extent);
      return code + max_correction * (upper * upper * (upper * upper) - lower * lower * (lower * lower));
    }
  };

  CF_DEVICE ClippingInverse make_clipping_inverse(float deviation) const {
    return {.inverse_extent = 0.5F * reciprocal(deviation),
            .max_code = to_float(frame.format.get_max_code()),
            .max_correction = 0.4F * deviation * denoised_weight};
  }
};

}  // namespace cudafilters::CF_TARGET::denoise
