// The matrices on either side of the input's transfer function, for YCbCr, RGB, ICtCp and Dolby Vision.
#pragma once

#include "core/matrix_product.h"
#include "ops/tonemap/tonemap.h"

namespace cudafilters::tonemap {

struct InputEncoding {
  Affine codes_to_signal;
  Matrix linear_to_rgb;  // To the input's primaries
};

// The inverses of the matrices in BT.2100, table 7.
inline InputEncoding get_ictcp_encoding(const FrameView& frame) {
  constexpr Matrix kPqToLms{
      {{1, 0.008609037F, 0.111029625F}, {1, -0.008609037F, -0.111029625F}, {1, 0.560031336F, -0.320627175F}}};
  constexpr Matrix kHlgToLms{
      {{1, 0.015718580F, 0.209581068F}, {1, -0.015718580F, -0.209581068F}, {1, 1.021271080F, -0.605274491F}}};
  constexpr Matrix kLmsToBt2020{{{3.436606694F, -2.506452119F, 0.069845424F},
                                 {-0.791329556F, 1.983600452F, -0.192270896F},
                                 {-0.025949900F, -0.098913715F, 1.124863614F}}};
  // Ct and Cp are quantised as Cb and Cr are. Blue has Cb = 0.5.
  const Affine to_codes = get_rgb_to_codes(frame.format, frame.color);
  const float luma_scale = 1.0F / static_cast<float>(get_code_range(frame.format, frame.color).get_span());
  const float chroma_scale = 0.5F / to_codes.row[1][2];
  const Matrix matrix = multiply(frame.color.transfer == TransferFunction::kHlg ? kHlgToLms : kPqToLms,
                                 {{luma_scale, 0, 0}, {0, chroma_scale, 0}, {0, 0, chroma_scale}});
  return {{{matrix.row[0], matrix.row[1], matrix.row[2]}, matrix(to_codes.offset) * -1}, kLmsToBt2020};
}

// With Dolby Vision, `frame` holds the reshaping curves' outputs.
inline InputEncoding get_input_encoding(const FrameView& frame, const ToneMap::Settings& settings) {
  if (settings.dolby_vision != nullptr) {
    InputEncoding encoding{settings.dolby_vision->to_signal, settings.dolby_vision->to_bt2020};
    for (Color& row : encoding.codes_to_signal.row)
      row = row * (1.0F / static_cast<float>(frame.format.get_max_code()));
    return encoding;
  }
  if (settings.is_ictcp && frame.color.is_hdr()) return get_ictcp_encoding(frame);
  return {get_codes_to_rgb(frame.format, frame.color), {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
}

}  // namespace cudafilters::tonemap
