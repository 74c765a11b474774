// Interlaced 4:2:0, whose chroma rows alternate between the fields.
#include "ops/fixture.h"

namespace cudafilters::test::interlace_test {
namespace {

// Every remainder of the height modulo 4.
constexpr int kHeights[] = {48, 49, 50, 51};

Picture make_interlaced(const char* format, int height, const Colorimetry& color) {
  Picture picture(format, 70, height, color);
  picture.set_interlaced();
  return picture;
}

// Each field has a different pattern.
Rgb get_field_color(int x, int y) { return make_textured_pattern(y % 2 * 3, 0.1, 0.75)(x, y); }

using InterlacedToneMap = OperationTest<ToneMap>;
TEST_P(InterlacedToneMap, MatchesTheReference) {
  const Settings settings{.dither = false};
  for (const int height : kHeights) {
    for (const auto& [in_format, out_format] : {std::pair{"P010_10LE", "NV12"},
                                                {"I420_10LE", "RGBA"},
                                                {"I420_10LE", "Y444"},
                                                {"NV12", "YUY2"},
                                                {"I422_10LE", "I420"},
                                                {"NV12", "Y42B"},
                                                {"RGB", "NV12"}}) {
      for (const Colorimetry& color : {get_hdr_colorimetry(in_format), get_sdr_colorimetry(in_format)}) {
        const Picture in = make_interlaced(in_format, height, color).fill_rgb(get_field_color);
        const Picture out =
            run_operation(in, make_interlaced(out_format, height, get_sdr_colorimetry(out_format)),
                          AccessRegion::make_whole(in.get_layout(), false),
                          [&](const FrameView& in_view, const FrameView& out_view) {
                            operation().process(in_view, out_view, settings, kFirstFrame);
                          });
        EXPECT_LE(compute_error_stats(out, reference::tonemap(in, out.get_layout(), settings)).max_error, 1)
            << in_format << " to " << out_format << ", " << height;
      }
    }
  }
}
CF_INSTANTIATE_FOR_EXECUTORS(InterlacedToneMap);

using InterlacedHistEq = OperationTest<HistEq>;
TEST_P(InterlacedHistEq, ColorModesMatchTheReference) {
  for (const int height : kHeights) {
    for (const char* format : {"NV12", "I420_10LE"}) {
      for (const HistEq::Channels channels : {HistEq::Channels::kLinked, HistEq::Channels::kSeparate}) {
        const Settings settings{.channels = channels, .tiles_x = 2, .tiles_y = 3};
        const Picture in =
            make_interlaced(format, height, get_sdr_colorimetry(format)).fill_rgb(get_field_color);
        const Picture out =
            run_operation(in, make_blank_like(in), AccessRegion::make_whole(in.get_layout(), false),
                          [&](const FrameView& in_view, const FrameView& out_view) {
                            operation().process(in_view, out_view, settings, kFirstFrame);
                          });
        // After conversion from YCbCr, a channel can round to either side of a bin edge.
        EXPECT_LE(
            compute_error_stats(out, reference::histeq(in, out.get_layout(), settings)).fraction_over_one,
            1e-3)
            << format << ' ' << height;
      }
    }
  }
}
CF_INSTANTIATE_FOR_EXECUTORS(InterlacedHistEq);

using InterlacedBlend = OperationTest<Blend>;
TEST_P(InterlacedBlend, MatchesTheReference) {
  const Settings settings{.xpos = 4, .ypos = 4, .color_preservation = 0.5};
  for (const int height : kHeights) {
    const Picture in = make_interlaced("NV12", height, {}).fill_rgb(make_textured_pattern(1));
    const Picture patch = make_interlaced("I420", height - 12, {}).fill_rgb(get_field_color);
    const DevicePicture device_patch(executor(), patch);
    const Blend::Inputs inputs{.patch = {{device_patch.view()}}};
    const Picture out =
        run_operation(in, make_blank_like(in), Blend::get_access_region(in.get_layout(), inputs, settings),
                      [&](const FrameView& in_view, const FrameView& out_view) {
                        operation().process(in_view, out_view, inputs, settings, kFirstFrame);
                      });
    EXPECT_LE(compute_error_stats(out, reference::blend(in, patch, settings)).max_error, 1) << height;
  }
}
CF_INSTANTIATE_FOR_EXECUTORS(InterlacedBlend);

}  // namespace
}  // namespace cudafilters::test::interlace_test
