// A piecewise linear approximation of a tone curve in shared memory, rebuilt for each frame.
#pragma once

#include "kernel/gather.h"
#include "ops/tonemap/octave_scale.h"

namespace cudafilters::CF_TARGET::tonemap {

struct alignas(8) LinearSegment {
  float offset, slope;

  CF_DEVICE float operator()(float input) const { return offset + slope * input; }
};

// Outputs are clamped to [0, 1].
class ToneCurveLut {
 public:
  // Inputs must be at least this.
  static constexpr float kMinInput = 0x1p-19F;

  // The first segment has the output 0 at `black_input`, which is 0 or kMinInput. With 0, clamping a smaller
  // input to kMinInput does not change its gain.
  template <class Curve>
  CF_DEVICE void build(Block& block, Curve curve, float black_input) {
    block.for_each(Scale::kIntervalCount + 1,
                   [&](int i) { knots_[i] = i == 0 ? 0 : curve(Scale::get_lower_edge(i) - black_input); });
    block.for_each(Scale::kIntervalCount, [&](int i) {
      const float start = i == 0 ? black_input : Scale::get_lower_edge(i);
      const float slope = (knots_[i + 1] - knots_[i]) / (Scale::get_lower_edge(i + 1) - start);
      segments_[i] = {knots_[i] - slope * start, slope};
    });
  }

  CF_DEVICE float operator()(float input) const {
    return saturate(segments_[Scale::get_unclamped_index(input)](input));
  }

  // Sets outputs[x] to the curve's value at get_input(x).
  template <int kCount, class F>
  CF_DEVICE void evaluate_row(F get_input, float (&outputs)[kCount]) const {
    Gather<LinearSegment, float, kCount> segments;
    segments.gather(segments_, 0, kCount, [&](int x) { return Scale::get_unclamped_index(get_input(x)); });
    CF_UNROLL
    for (int x = 0; x < kCount; ++x) {
      const float input = get_input(x);
      outputs[x] = saturate(segments.get(x, &segments_[Scale::get_unclamped_index(input)])(input));
    }
  }

 private:
  using Scale = OctaveScale<-19, 44, 4>;  // Covers kPqPeak at the maximum exposure

  LinearSegment segments_[Scale::kIntervalCount];
  float knots_[Scale::kIntervalCount + 1];
};

}  // namespace cudafilters::CF_TARGET::tonemap
