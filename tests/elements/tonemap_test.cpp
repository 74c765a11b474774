#include "elements/fixture.h"

namespace cudafilters::test::tonemap_test {
namespace {

constexpr const char* kHdrMetadataFields =
    ",mastering-display-info=(string)34000:16000:13250:34500:7500:3000:15635:16450:40000000:50,content-light-"
    "level=(string)600:200";

Picture make_hdr_picture(const char* format, TransferFunction transfer = TransferFunction::kPq) {
  return Picture(format, 96, 64, get_hdr_colorimetry(format, transfer))
      .fill_rgb(make_textured_pattern(1, 0, 0.9));
}

double get_max_error(const Picture& out, const Picture& in, const ToneMap::Settings& settings = {}) {
  return compute_error_stats(out, reference::tonemap(in, out.get_layout(), settings)).max_error;
}

CF_INSTANTIATE_FOR_BACKENDS(ToneMapElement);

TEST_P(ToneMapElement, HdrNegotiatesToBt709InThe8BitFormat) {
  for (const auto& [in_format, out_format] : {std::pair{"P010_10LE", "NV12"},
                                              {"I420_10LE", "I420"},
                                              {"Y444_16LE", "Y444"},
                                              {"RGBA64_LE", "RGBA"}}) {
    Harness harness(append_backend("cudatonemap"));
    EXPECT_LE(get_max_error(harness.process(make_hdr_picture(in_format), kHdrMetadataFields),
                            make_hdr_picture(in_format)),
              1.5);  // Dither adds half a code
    EXPECT_EQ(harness.get_output_field("format"), out_format);
    EXPECT_EQ(harness.get_output_field("colorimetry"), out_format == std::string("RGBA") ? "sRGB" : "bt709");
    EXPECT_EQ(
        harness.get_output_field("mastering-display-info") + harness.get_output_field("content-light-level"),
        "");
  }
}

TEST_P(ToneMapElement, DownstreamCapsSelectTheFormatAndRange) {
  for (const char* sink_fields : {"format=I420_10LE", "format=NV12", "format=P010_10LE", "format=RGBA",
                                  "format=I420,colorimetry=(string)1:4:5:1"}) {
    Harness harness(append_backend("cudatonemap dither=false"));
    harness.set_sink_caps(std::string("video/x-raw,") + sink_fields);
    EXPECT_LE(get_max_error(harness.process(make_hdr_picture("I420_10LE")), make_hdr_picture("I420_10LE")), 1)
        << sink_fields;
  }
}

TEST_P(ToneMapElement, DownstreamCapsSelectTheSize) {
  struct Case {
    const char *input_fields, *sink_fields, *expected;
  };
  for (const Case& test_case : {Case{"", "", "96 64 1/1"},
                                {"", ",width=[1,1000],height=[1,1000]", "96 64 1/1"},
                                {"", ",width=48", "48 32 1/1"},
                                {"", ",height=50", "76 50 1/1"},
                                {"", ",width=[1,60],height=[1,20]", "30 20 1/1"},
                                {"", ",width=32,height=32", "32 32 3/2"},
                                {",pixel-aspect-ratio=4/3", "", "96 64 4/3"},
                                {",pixel-aspect-ratio=4/3", ",pixel-aspect-ratio=1/1", "128 64 1/1"}}) {
    Harness harness(append_backend("cudatonemap"));
    harness.set_sink_caps(std::string("video/x-raw") + test_case.sink_fields);
    harness.process(make_hdr_picture("P010_10LE"), test_case.input_fields);
    EXPECT_EQ(harness.get_output_field("width") + " " + harness.get_output_field("height") + " " +
                  harness.get_output_field("pixel-aspect-ratio"),
              test_case.expected)
        << test_case.sink_fields;
  }
}

TEST_P(ToneMapElement, AnotherDisplayAspectRatioGetsBlackBorders) {
  Harness harness(append_backend("cudatonemap"));
  harness.set_sink_caps("video/x-raw,width=48,height=48,pixel-aspect-ratio=1/1");
  const Picture out = harness.process(Picture("I420", 96, 64).fill_rgb(make_solid_pattern(make_gray(1))));
  for (int y = 0; y < 48; ++y) EXPECT_EQ(out.get_sample(0, 20, y), y >= 8 && y < 40 ? 235 : 16) << y;
}

// Cb rises by 2 codes per pixel, so a shift of half a pixel is one code.
TEST_P(ToneMapElement, ScalingHonoursTheChromaSite) {
  Picture in("I420", 96, 16);
  in.set_samples({Channel(96, 16, 100), Channel::generate(48, 8, [](int x, int /*y*/) { return 32 + 4 * x; }),
                  Channel(48, 8, 128)});
  for (const auto& [site, expected] : {std::pair{"mpeg2", 129}, {"jpeg", 128}}) {
    Harness harness(append_backend("cudatonemap"));
    harness.set_sink_caps("video/x-raw,format=Y444,width=48");
    EXPECT_EQ(harness.process(in, std::string(",chroma-site=") + site).get_sample(1, 24, 4), expected)
        << site;
  }
}

TEST_P(ToneMapElement, ConvertsToEveryFormat) {
  for (const PixelFormat& out_format : get_gstreamer_formats()) {
    Harness harness(append_backend("cudatonemap dither=false"));
    harness.set_sink_caps(std::string("video/x-raw,format=") + out_format.name);
    for (const char* in_format : {"P010_10LE", "I422_10LE", "ARGB64", "GRAY16_LE"})
      EXPECT_LE(get_max_error(harness.process(make_hdr_picture(in_format)), make_hdr_picture(in_format)), 1)
          << in_format << " to " << out_format.name;
  }
}

TEST_P(ToneMapElement, ReadsTheMetadataFromTheCaps) {
  Harness harness(append_backend("cudatonemap peak-detection=false dither=false"));
  EXPECT_LE(get_max_error(harness.process(make_hdr_picture("P010_10LE"), kHdrMetadataFields),
                          make_hdr_picture("P010_10LE"), {.source_peak = 600}),
            1);
  const std::string mastering_only =
      std::string(kHdrMetadataFields).substr(0, std::string(kHdrMetadataFields).rfind(','));
  EXPECT_LE(get_max_error(harness.process(make_hdr_picture("P010_10LE"), mastering_only),
                          make_hdr_picture("P010_10LE"), {.source_peak = 4000}),
            1);
}

TEST_P(ToneMapElement, RenegotiatesBetweenSdrHlgAndPq) {
  Harness harness(append_backend("cudatonemap dither=false"));
  const Picture sdr = Picture("P010_10LE", 96, 64).fill_rgb(make_textured_pattern());
  for (int iteration = 0; iteration < 2; ++iteration) {
    EXPECT_TRUE(samples_equal(harness.process(sdr), sdr));
    EXPECT_EQ(harness.get_output_field("format"), "P010_10LE");
    for (const TransferFunction transfer : {TransferFunction::kHlg, TransferFunction::kPq}) {
      EXPECT_LE(get_max_error(harness.process(make_hdr_picture("P010_10LE", transfer)),
                              make_hdr_picture("P010_10LE", transfer)),
                1);
      EXPECT_EQ(harness.get_output_field("format"), "NV12");
    }
  }
}

TEST_P(ToneMapElement, AcceptsHdrWithMissingOrPartialColorimetry) {
  const Picture in = make_hdr_picture("P010_10LE");
  for (const auto& [property, tag] : {std::pair{"input-transfer=pq", ""},
                                      {"input-transfer=pq", ",colorimetry=(string)2:0:0:0"},
                                      {"", ",colorimetry=(string)0:0:14:0"}}) {
    Harness harness(append_backend("cudatonemap dither=false") + property);
    harness.set_src_caps(std::string("video/x-raw,format=P010_10LE,width=96,height=64,framerate=30/1") + tag);
    EXPECT_LE(get_max_error(harness.process(to_buffer(in)), in), 1) << property << tag;
  }
}

TEST_P(ToneMapElement, SdrPassesThroughExceptUnderTheHistogramMethods) {
  const Picture in = Picture("I420", 96, 64).fill_rgb(make_textured_pattern());
  Harness harness(append_backend("cudatonemap exposure=2"));
  harness.set_src_caps("video/x-raw,format=I420,width=96,height=64,framerate=30/1");
  EXPECT_TRUE(samples_equal(harness.process(to_buffer(in)), in));
  harness.set_property("method", "histogram");
  EXPECT_LT(compute_error_stats(harness.process(in),
                                reference::tonemap(in, in.get_layout(),
                                                   {.method = ToneMap::Method::kHistogram, .exposure = 2}))
                .mean_error,
            0.3);
}

}  // namespace
}  // namespace cudafilters::test::tonemap_test
