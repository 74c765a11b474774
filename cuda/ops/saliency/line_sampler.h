// Samples the brightness of every row and column, from which the host finds bars.
#pragma once

#include "image/samples.h"
#include "ops/saliency/saliency.h"

namespace cudafilters::CF_TARGET::saliency {

struct LineSampler {
  static constexpr int kSampleCount = 15;
  static constexpr int kLinesPerTile = 256;

  ImageView in;
  float gain, offset;  // From a luma or R'G'B' code to a level
  LineLevel* levels;

  CF_HOST_DEVICE int get_tile_count() const { return ceil_div(in.height + in.width, kLinesPerTile); }

  CF_DEVICE void process_tile(Block& block, int tile) const {
    const int first_line = tile * kLinesPerTile;
    block.for_each(min(kLinesPerTile, in.height + in.width - first_line),
                   [&](int i) { levels[first_line + i] = sample_line(first_line + i); });
  }

 private:
  CF_DEVICE LineLevel sample_line(int line) const {
    const bool is_row = line < in.height;
    uint32_t codes[kSampleCount] = {};
    CF_NO_UNROLL
    for (int component = 0; component < (in.format.model == ColorModel::kRgb ? 3 : 1); ++component) {
      CF_UNROLL
      for (int i = 0; i < kSampleCount; ++i) {
        const int position = (2 * i + 1) * (is_row ? in.width : in.height) / (2 * kSampleCount);
        codes[i] = max(codes[i], load_code(in, component, is_row ? position : line - in.height,
                                           is_row ? line : position));
      }
    }
    // Each pass of a bubble sort moves one more of the largest codes to the end.
    CF_UNROLL_EVERYWHERE
    for (int end = kSampleCount - 1; end >= kSampleCount / 2; --end) {
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < end; ++i) {
        const uint32_t lower = min(codes[i], codes[i + 1]);
        codes[i + 1] = max(codes[i], codes[i + 1]);
        codes[i] = lower;
      }
    }
    const auto to_level = [&](uint32_t code) {
      return static_cast<uint8_t>(quantize(gain * to_float(code) + offset, 255));
    };
    return {to_level(codes[kSampleCount / 2]), to_level(codes[kSampleCount - 1])};
  }
};

}  // namespace cudafilters::CF_TARGET::saliency
