#include "ops/histeq/color_accessor.h"
#include "ops/histeq/packed_accessor.h"
#include "ops/histeq/tile_equalizer.h"

namespace cudafilters::CF_TARGET::histeq {
namespace {

template <bool kIsHighBitDepth>
ColorAccessor<kIsHighBitDepth> make_color_accessor(const FrameView& in, const FrameView& out,
                                                   HistEq::Channels channels) {
  const CodeRange range = get_code_range(in.format, in.color);
  const auto span = static_cast<float>(range.get_span());
  ColorAccessor<kIsHighBitDepth> accessor{.in = in,
                                          .out = out,
                                          .channels = channels,
                                          .nominal_range = range,
                                          .codes_to_rgb = get_codes_to_rgb(in.format, in.color),
                                          .rgb_to_code_delta = {}};
  const Affine rgb_to_codes = get_rgb_to_codes(in.format, in.color);
  for (int i = 0; i < 3; ++i) {
    accessor.codes_to_rgb.row[i] = accessor.codes_to_rgb.row[i] * span;
    accessor.codes_to_rgb.offset[i] =
        accessor.codes_to_rgb.offset[i] * span + static_cast<float>(range.black);
    accessor.rgb_to_code_delta.row[i] = rgb_to_codes.row[i] * (1 / span);
  }
  return accessor;
}

}  // namespace

void TileEqualizer::equalize_color(const FrameArguments& frame) {
  const HistEq::Channels channels = frame.settings.channels;
  if (frame.in.format.depth > 8)
    return equalize_frame<KernelMode::kTiled>(make_color_accessor<true>(frame.in, frame.out, channels),
                                              frame);
  const PixelFormat& format = frame.in.format;
  if (channels == HistEq::Channels::kLuma && format.packing == Packing::kPacked422)
    return equalize_frame<KernelMode::kTiled>(PackedAccessor<uint16_t>::create(frame.in, frame.out), frame);
  if (channels == HistEq::Channels::kLuma && format.model == ColorModel::kRgb &&
      format.component[0].step == 4)
    return equalize_frame<KernelMode::kTiled>(PackedAccessor<uint32_t>::create(frame.in, frame.out), frame);
  equalize_frame<KernelMode::kTiled>(make_color_accessor<false>(frame.in, frame.out, channels), frame);
}

}  // namespace cudafilters::CF_TARGET::histeq
