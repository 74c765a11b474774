// Converts input codes to linear RGB in the output's primaries, in units of SDR white.
#pragma once

#include "image/hlg_ootf.h"
#include "ops/tonemap/transfer_lut.h"

namespace cudafilters::CF_TARGET::tonemap {

struct Decoder {
  Affine codes_to_signal;                     // Divides by get_max_signal()
  const QuadraticSegment* transfer_segments;  // The argument of TransferLut::load()
  int ootf_count;                             // 1 for HLG, otherwise 0
  Color luminance_weights;                    // Of the three linearised signals
  Matrix primaries_matrix;                    // Includes the gain to units of SDR white

  template <class Group>
  CF_DEVICE ColorRow<Group::kWidth> decode_row(const TransferLut& transfer_lut, const Group& group,
                                               int row_index) const {
    const auto get_codes = group.row(row_index);
    return decode_signals<Group::kWidth>(transfer_lut, [&](int c, int x) {
      const Color codes = get_codes(x);
      return saturated_fma(codes_to_signal.row[c][0], codes[0], codes_to_signal.get_chroma_term(c, codes));
    });
  }

  // get_signal(channel, x) must be in [0, 1].
  template <int kWidth, class F>
  CF_DEVICE ColorRow<kWidth> decode_signals(const TransferLut& transfer_lut, F get_signal) const {
    ColorRow<kWidth> linear;
    transfer_lut.linearize_row(linear, get_signal);
    // nvcc would turn an `if` into predicated instructions, which PQ input would issue too.
    CF_NO_UNROLL
    for (int i = 0; i < ootf_count; ++i) {
      linear.fill([&](int x) { return linear[x] * get_hlg_ootf_gain(linear[x], luminance_weights); });
    }
    linear.fill([&](int x) { return primaries_matrix(linear[x]); });
    return linear;
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
