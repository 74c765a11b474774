// The handling of the caps' colorimetry field.
#include "elements/fixture.h"

namespace cudafilters::test::color_test {
namespace {

std::string make_caps(const Picture& picture, const std::string& colorimetry) {
  const std::string caps = make_caps_string(picture);
  return caps.substr(0, caps.find("colorimetry")) + "colorimetry=(string)" + colorimetry;
}

CF_INSTANTIATE_FOR_BACKENDS(ColorimetryCaps);

TEST_P(ColorimetryCaps, Gray16TaggedLimitedRangeKeepsItsLowCodes) {
  const Picture ramp =
      Picture("GRAY16_LE", 256, 64).set_samples({Channel::generate(256, 64, [](int x, int y) {
        return 16 * x + y % 16;
      })});
  for (const char* element :
       {"cudahisteq", "cudahisteq method=global", "cudatonemap method=histogram", "cudasaliency"}) {
    for (const std::string format : {"GRAY8", "GRAY16_LE"}) {
      const auto process = [&](const char* colorimetry) {
        Harness harness(append_backend(element));
        harness.set_sink_caps("video/x-raw,format=" + format);
        harness.set_src_caps(make_caps(ramp, colorimetry));
        return harness.process(to_buffer(ramp));
      };
      const Picture expected = process("1:4:5:1");
      const Picture out = process("2:4:5:1");
      const ComponentSamples relabelled = reference::encode(
          out.get_layout(), [&](int x, int y) { return reference::get_pixel_rgb(expected, x, y); }, nullptr);
      EXPECT_LE(compute_error_stats(out, relabelled).max_error, 1) << element << ' ' << format;
      if (std::string_view(element).starts_with("cudahisteq")) EXPECT_TRUE(out.color().full_range);
    }
  }
}

TEST_P(ColorimetryCaps, EveryTransferFunctionDecodesAsGStreamerDefinesIt) {
  const Picture ramp = Picture("RGB", 256, 2).fill_rgb([](int x, int /*y*/) { return make_gray(x / 255.0); });
  for (const GstVideoTransferFunction transfer :
       {GST_VIDEO_TRANSFER_GAMMA10, GST_VIDEO_TRANSFER_GAMMA18, GST_VIDEO_TRANSFER_GAMMA20,
        GST_VIDEO_TRANSFER_GAMMA22, GST_VIDEO_TRANSFER_GAMMA28, GST_VIDEO_TRANSFER_LOG100,
        GST_VIDEO_TRANSFER_LOG316, GST_VIDEO_TRANSFER_ADOBERGB}) {
    Harness harness(append_backend("cudatonemap"));
    harness.set_sink_caps("video/x-raw,colorimetry=sRGB");
    harness.set_src_caps(make_caps(ramp, "1:1:" + std::to_string(transfer) + ":1"));
    const Channel expected = Channel::generate(256, 2, [&](int x, int /*y*/) {
      return 255 * gst_video_transfer_function_encode(
                       GST_VIDEO_TRANSFER_SRGB, gst_video_transfer_function_decode(transfer, x / 255.0));
    });
    EXPECT_LE(compute_error_stats(harness.process(to_buffer(ramp)), {expected}).max_error, 1) << transfer;
  }
}

TEST_P(ColorimetryCaps, FormatConversionMatchesVideoconvert) {
  // Chroma is constant over blocks of 2×2, so its resampling does not matter.
  const Pattern blocks = [](int x, int y) {
    return make_textured_pattern(1, -0.1, 1.1)(x / 2 * 8, y / 2 * 8);
  };
  const std::array<const char*, 3> cases[] = {{"Y444", "bt709", "RGBx"},  {"Y444", "bt601", "RGBx"},
                                              {"Y444", "bt2020", "RGBx"}, {"Y444", "2:3:1:1", "RGBx"},
                                              {"I420", "bt709", "NV12"},  {"RGB", "1:1:12:8", "Y444"}};
  for (const auto& [in_format, colorimetry, out_format] : cases) {
    SCOPED_TRACE(testing::Message() << in_format << ' ' << colorimetry << " to " << out_format);
    const Picture in = Picture(in_format, 64, 48).fill_rgb(blocks);
    Harness harness(append_backend("cudatonemap"));
    harness.set_sink_caps(std::string("video/x-raw,format=") + out_format);
    harness.set_src_caps(make_caps(in, colorimetry));
    const Picture out = harness.process(to_buffer(in));

    GstVideoColorimetry output_colorimetry{};
    gst_video_colorimetry_from_string(&output_colorimetry, harness.get_output_field("colorimetry").c_str());
    GstVideoColorimetry input_colorimetry{};
    gst_video_colorimetry_from_string(&input_colorimetry, colorimetry);
    EXPECT_EQ(output_colorimetry.primaries, input_colorimetry.primaries);
    // videoconvert's matrices are up to 6 codes from the exact result at 8 bits, and up to 3 at 16 bits.
    const Owned<GstCaps> peer_caps(gst_caps_copy(harness.get_output_caps().get()));
    if (out.format().model != in.format().model)
      gst_caps_set_simple(peer_caps.get(), "format", G_TYPE_STRING,
                          out.format().model == ColorModel::kRgb ? "ARGB64" : "Y444_16LE", nullptr);
    Harness peer("videoconvert dither=none");
    peer.set_sink_caps(Owned<gchar>(gst_caps_to_string(peer_caps.get())).get());
    peer.set_src_caps(make_caps(in, colorimetry));
    const Picture expected = peer.process(to_buffer(in));
    const auto get_rgb = [&](int x, int y) { return reference::get_pixel_rgb(expected, x, y); };
    EXPECT_LE(compute_error_stats(out, reference::encode(out.get_layout(), get_rgb, nullptr)).max_error,
              out.format().model == in.format().model ? 1e-6 : 3);
  }
}

TEST_P(ColorimetryCaps, InterlacedFieldsKeepSeparateChroma) {
  for (const auto& [element, format] : {std::pair{"cudatonemap", "P010_10LE"},
                                        {"cudahisteq channels=separate", "I420"},
                                        {"cudahisteq channels=linked method=global", "NV12"}}) {
    Picture in(
        format, 32, 16,
        get_pixel_format(format).depth > 8 ? get_hdr_colorimetry(format) : get_sdr_colorimetry(format));
    in.set_interlaced();
    in.fill_rgb([](int /*x*/, int y) { return y % 2 == 0 ? Rgb{0.6, 0.1, 0.1} : Rgb{0.1, 0.1, 0.6}; });
    const Picture out = Harness(append_backend(element)).process(in, ",interlace-mode=interleaved");
    const Picture interlaced_output = [&] {
      Picture copy = out;
      copy.set_interlaced();
      return copy;
    }();
    for (int y = 2; y < 16; ++y) {
      for (int c = 0; c < 3; ++c)
        EXPECT_NEAR(reference::get_pixel_codes(interlaced_output, 9, y)[c],
                    reference::get_pixel_codes(interlaced_output, 9, y % 2)[c], 1)
            << element << ", row " << y;
    }
  }
}

}  // namespace
}  // namespace cudafilters::test::color_test
