// A piecewise quadratic approximation of a transfer function, from signal to linear RGB. It needs full float
// precision: near the gamut boundary the primaries matrix cancels most of a channel, and the output's 1/2.4
// power amplifies the remaining error.
#pragma once

#include <vector>

#include "kernel/gather.h"
#include "ops/tonemap/color_row.h"

namespace cudafilters::CF_TARGET::tonemap {

constexpr int kSegmentBits = 8;
constexpr int kSegmentCount = 1 << kSegmentBits;

// c0 + c1 t + c2 t², where t = signal - start.
struct alignas(16) QuadraticSegment {
  float start, c0, c1, c2;

  CF_DEVICE float operator()(float signal) const {
    return c0 + (signal - start) * (c1 + (signal - start) * c2);
  }
};

// Returns the largest signal that is not clipped. HLG cameras use the super-whites up to 109%. This value
// keeps HLG's knee at the end of a segment.
inline float get_max_signal(TransferFunction transfer) {
  return transfer == TransferFunction::kHlg ? 128.0F / 116 : 1;
}

// Returns kSegmentCount + 1 segments, each exact at its ends and midpoint. Their input is the signal divided
// by get_max_signal(), and the last one is for the input 1.
inline std::vector<QuadraticSegment> fit_transfer_function(TransferFunction transfer) {
  std::vector<QuadraticSegment> segments;
  for (int index = 0; index <= kSegmentCount; ++index) {
    double f[3];
    for (int i = 0; i < 3; ++i)
      f[i] = to_linear(transfer, get_max_signal(transfer) * (index + i / 2.0) / kSegmentCount);
    segments.push_back(
        {.start = static_cast<float>(index) / kSegmentCount,
         .c0 = static_cast<float>(f[0]),
         .c1 = static_cast<float>((4 * f[1] - 3 * f[0] - f[2]) * kSegmentCount),
         .c2 = static_cast<float>((2 * f[0] - 4 * f[1] + 2 * f[2]) * kSegmentCount * kSegmentCount)});
  }
  return segments;
}

// The segments in shared memory, replicated to reduce bank conflicts.
class TransferLut {
 public:
  CF_DEVICE void load(Block& block, const QuadraticSegment* segments) {
    block.for_each_prefetched((kSegmentCount + 1) * kReplicaCount,
                              [&](int i) { return segments[i / kReplicaCount]; },
                              [&](int i, const QuadraticSegment& segment) { segments_[i] = segment; });
  }

  // `signal` must be in [0, 1].
  CF_DEVICE float operator()(float signal) const {
    return segments_[static_cast<ptrdiff_t>(signal * kSegmentCount) * kReplicaCount](signal);
  }

  // Fills `linear` with the linear value of each get_signal(channel, x), which must be in [0, 1].
  template <int kWidth, class F>
  CF_DEVICE void linearize_row(ColorRow<kWidth>& linear, F get_signal) const {
    Gather<QuadraticSegment, float, 3 * kWidth> segments;
    for (int c = 0; c < 3; ++c)
      segments.gather(segments_, c * kWidth, kWidth,
                      [&](int x) { return static_cast<int>(get_signal(c, x) * kSegmentCount); });
    linear.fill([&](int x) {
      const auto linearize_channel = [&](int c) {
        const float signal = get_signal(c, x);
        const QuadraticSegment segment = segments.template get_by_fraction<kSegmentBits, kReplicaCount>(
            c * kWidth + x, segments_ + get_replica_index<kReplicaCount>(0), signal);
        return segment(signal);
      };
      return Color{linearize_channel(0), linearize_channel(1), linearize_channel(2)};
    });
  }

 private:
  static constexpr int kReplicaCount = get_lut_replica_count(8);
  QuadraticSegment segments_[(kSegmentCount + 1) * kReplicaCount];
};

}  // namespace cudafilters::CF_TARGET::tonemap
