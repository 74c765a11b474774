// Converts a mask image to weights at its own resolution, and samples them at the frame's.
#pragma once

#include "image/sampling.h"

namespace cudafilters::CF_TARGET::blur {

// Each pixel has two 8-bit weights, since the choice between them depends on the whole image.
enum MaskChannel : int { kBrightnessChannel, kAlphaChannel, kMaskChannelCount };

struct MaskSummary {
  struct Extent {
    int left = kMaxFrameSide, top = kMaxFrameSide, right = 0, bottom = 0;
  };
  Extent extents[kMaskChannelCount];  // Of the weights above 0
  int has_transparency = 0;

  CF_DEVICE MaskSummary operator+(const MaskSummary& other) const {
    MaskSummary sum;
    CF_UNROLL
    for (int channel = 0; channel < kMaskChannelCount; ++channel) {
      const Extent& a = extents[channel];
      const Extent& b = other.extents[channel];
      sum.extents[channel] = {min(a.left, b.left), min(a.top, b.top), max(a.right, b.right),
                              max(a.bottom, b.bottom)};
    }
    sum.has_transparency = has_transparency | other.has_transparency;
    return sum;
  }
};

struct MaskWeights {
  const uint8_t* data = nullptr;  // Row-major, kMaskChannelCount bytes apart
  Size size{};
  float scale_x = 1, scale_y = 1;  // Mask pixels per frame pixel

  // Returns the weight, from 0 to 1, at pixel (x, y) of the frame.
  CF_DEVICE float sample(int x, int y) const {
    return sample_bilinear(
               [&](int column, int row) {
                 return to_float(uint32_t{data[(row * size.width + column) * kMaskChannelCount]});
               },
               size, {x, y}, scale_x, scale_y) *
           (1.0F / 255);
  }
};

struct ConvertMaskKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kTilePixelCount = 4096;
  using SharedStorage = NoSharedStorage;

  ImageView mask;
  Affine to_rgb;
  uint8_t* weights;
  MaskSummary* summary;

  CF_HOST_DEVICE int get_tile_count() const { return ceil_div(mask.width * mask.height, kTilePixelCount); }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const FastDivmod row_divider(mask.width);
    const auto convert_tile = [&](Block& block, SharedStorage& /*storage*/, int tile) {
      const int first = tile * kTilePixelCount;
      return block.reduce(
          min(kTilePixelCount, mask.width * mask.height - first), MaskSummary{},
          [&](int i) { return convert_pixel(first + i, row_divider.divmod(first + i)); }, Plus());
    };
    const MaskSummary total = grid.reduce_tiles(get_tile_count(), MaskSummary{}, convert_tile, Plus());
    grid.for_each(1, [&](int /*index*/) { *summary = total; });
  }

 private:
  CF_DEVICE MaskSummary convert_pixel(int index, Point pixel) const {
    const auto load_component = [&](int c) {
      return c < mask.format.components ? to_float(load_code(mask, c, pixel.x >> mask.format.get_shift_x(c),
                                                             pixel.y >> mask.format.get_shift_y(c)))
                                        : 0.0F;
    };
    const float values[] = {
        to_rgb({load_component(0), load_component(1), load_component(2)}).get_max(),
        mask.format.has_alpha ? load_component(3) / to_float(mask.format.get_max_code()) : 1};
    MaskSummary result;
    CF_UNROLL
    for (int channel = 0; channel < kMaskChannelCount; ++channel) {
      // Compression noise must neither leave a trace of a covered pixel nor widen the bounding box.
      constexpr uint32_t kNoiseMargin = 8;
      const uint32_t code = quantize(values[channel] * 255, 255);
      const uint32_t weight = code <= kNoiseMargin ? 0 : code >= 255 - kNoiseMargin ? 255 : code;
      weights[index * kMaskChannelCount + channel] = static_cast<uint8_t>(weight);
      if (weight > 0) result.extents[channel] = {pixel.x, pixel.y, pixel.x + 1, pixel.y + 1};
      if (channel == kAlphaChannel && weight < 255) result.has_transparency = 1;
    }
    return result;
  }
};

// Owns the weights of one mask.
class MaskImage {
 public:
  explicit MaskImage(Executor& executor) : executor_(executor) {}

  bool empty() const { return size_ == Size{}; }

  // Synchronizes the executor.
  void convert(const FrameView& mask) {
    size_ = {};
    const ConvertMaskKernel kernel{
        .mask = mask,
        .to_rgb = get_codes_to_rgb(mask.format, as_sensor_counts(mask).color),
        .weights = weights_.reserve(size_t{kMaskChannelCount} * mask.width * mask.height),
        .summary = summary_.reserve(1)};
    launch_cooperative_kernel(executor_, kernel, kernel.get_tile_count());
    executor_.synchronize();
    size_ = {mask.width, mask.height};
  }

  MaskWeights get_weights(const ImageView& frame) const {
    return {weights_.data() + get_channel(), size_,
            static_cast<float>(size_.width) / static_cast<float>(frame.width),
            static_cast<float>(size_.height) / static_cast<float>(frame.height)};
  }

  // Returns the pixels of `frame` that can have a weight above 0.
  Rect get_bounds(const ImageView& frame) const {
    const MaskSummary::Extent& extent = summary_.data()->extents[get_channel()];
    if (extent.right == 0) return {};
    // Interpolation extends a weight to the centres of the adjacent mask pixels.
    const auto get_first = [](int start, double scale) {
      return static_cast<int>(std::floor((start - 0.5) * scale + 0.5));
    };
    const auto get_end = [](int end, double scale) {
      return static_cast<int>(std::ceil((end + 0.5) * scale - 0.5));
    };
    const double scale_x = static_cast<double>(frame.width) / size_.width;
    const double scale_y = static_cast<double>(frame.height) / size_.height;
    const Point first{get_first(extent.left, scale_x), get_first(extent.top, scale_y)};
    return Rect{first.x, first.y, get_end(extent.right, scale_x) - first.x,
                get_end(extent.bottom, scale_y) - first.y}
        .intersect(frame.get_bounds());
  }

 private:
  int get_channel() const {
    return summary_.data()->has_transparency != 0 ? kAlphaChannel : kBrightnessChannel;
  }

  Executor& executor_;
  Buffer<uint8_t> weights_{executor_};
  Buffer<MaskSummary> summary_{executor_, MemorySpace::kPinnedHost};
  Size size_{};
};

}  // namespace cudafilters::CF_TARGET::blur
