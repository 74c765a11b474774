// One-dimensional box filter with exact integer weights.
#pragma once

#include "image/samples.h"

namespace cudafilters::CF_TARGET {

// The input samples that contribute to one output sample, from get_first() to get_end() - 1, and their
// weights. Positions are integers, in units that divide both an input and an output sample.
class BoxFilter {
 public:
  // The box of sample `index` of a line that is resized from `input_size` pixels to `output_size`. Each input
  // sample spans 2^input_shift pixels.
  CF_DEVICE static BoxFilter make_for_sample(int index, int output_size, int input_size, int input_shift) {
    BoxFilter box(index * input_size, input_size, output_size << input_shift);
    box.first_ = box.left_ / box.sample_width_;
    box.end_ = ceil_div(box.right_, box.sample_width_);
    return box;
  }

  CF_DEVICE int get_first() const { return first_; }
  CF_DEVICE int get_end() const { return end_; }

  // Returns the part of the box that `sample` overlaps. These weights sum to 1.
  CF_DEVICE float get_normalized_weight(int sample) const {
    return to_float(min((sample + 1) * sample_width_, right_) - max(sample * sample_width_, left_)) *
           reciprocal_width_;
  }

 private:
  CF_DEVICE BoxFilter(int left, int width, int sample_width)
      : left_(left),
        right_(left + width),
        sample_width_(sample_width),
        reciprocal_width_(reciprocal(to_float(width))) {}

  int left_, right_, sample_width_;
  float reciprocal_width_;
  int first_ = 0, end_ = 0;
};

}  // namespace cudafilters::CF_TARGET
