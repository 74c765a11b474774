// Maps high-bit-depth video to the codes of its 8-bit version, which are the histogram's bins.
#pragma once

#include "image/samples.h"

namespace cudafilters::CF_TARGET::histeq {

struct BinScale {
  CodeRange input_range;  // Levels are clamped to this range
  float gain, offset;
  float output_gain;  // Output codes per bin

  // The result may exceed the last bin by less than 1.
  CF_DEVICE float get_position(int level) const {
    return to_float(clamp(level, input_range.black, input_range.white)) * gain + offset;
  }
  CF_DEVICE int get_nearest_bin(int level) const {
    return min(static_cast<int>(round_to_uint(get_position(level))), 255);
  }
  // Returns the bin at or below the level, and sets `fraction` to the distance from it.
  CF_DEVICE int get_lower_bin(int level, float& fraction) const {
    return split_integer_fraction(std::abs(get_position(level)), fraction);
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
