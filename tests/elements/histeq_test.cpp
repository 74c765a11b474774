#include "elements/fixture.h"

namespace cudafilters::test::histeq_test {
namespace {

CF_INSTANTIATE_FOR_BACKENDS(HistEqElement);

TEST_P(HistEqElement, PropertiesApplyAndChromaIsUnchanged) {
  const Picture in = Picture("NV12", 160, 90).fill_rgb(make_textured_pattern(1, 0.1, 0.4));
  Harness harness(append_backend("cudahisteq smoothing-time=0"));
  const Picture out = harness.process(in);
  EXPECT_LE(compute_error_stats(out, reference::histeq(in, in.get_layout(), {})).max_error, 1);
  for (const int c : {1, 2}) EXPECT_EQ(out.get_channel(c).values, in.get_channel(c).values);
  for (const auto& [name, value] :
       {std::pair{"clip-limit", "5"}, {"tiles-x", "3"}, {"tiles-y", "2"}, {"strength", "0.7"}})
    harness.set_property(name, value);
  EXPECT_LE(
      compute_error_stats(harness.process(in),
                          reference::histeq(in, in.get_layout(),
                                            {.clip_limit = 5, .tiles_x = 3, .tiles_y = 2, .strength = 0.7}))
          .max_error,
      1);
}

TEST_P(HistEqElement, NegotiatesGray16ToGray8) {
  const Picture in = Picture("GRAY16_LE", 160, 120).fill_rgb(make_textured_pattern(1, 0.78, 0.79));
  for (const char* format : {"GRAY8", "GRAY16_LE"}) {
    Harness harness(append_backend("cudahisteq"));
    harness.set_sink_caps(std::string("video/x-raw,format={GRAY8,") + format + "}");
    const Picture out = harness.process(in);
    EXPECT_EQ(harness.get_output_field("format"), format);
    EXPECT_LE(compute_error_stats(out, reference::histeq(in, out.get_layout(), {})).max_error, 1);
  }
}

TEST_P(HistEqElement, PaletteSelectsTheOutputFormat) {
  for (const char* input_format : {"GRAY16_LE", "GRAY8"}) {
    const Picture in = Picture(input_format, 64, 48).fill_rgb(make_textured_pattern(1, 0.2, 0.8));
    Harness harness(append_backend("cudahisteq smoothing-time=0"));
    const Picture white_hot = harness.process(in);
    EXPECT_EQ(harness.get_output_field("format"), input_format);
    harness.set_property("palette", "black-hot");
    EXPECT_EQ(harness.process(in).get_sample(0, 9, 9),
              in.format().get_max_code() - white_hot.get_sample(0, 9, 9));
    harness.set_property("palette", "inferno");
    harness.process(in);
    const Picture rgb = harness.process(in);
    EXPECT_EQ(harness.get_output_field("format"), "RGBA");
    EXPECT_GT(rgb.get_channel(0).get_mean(), rgb.get_channel(1).get_mean() + 40);

    for (const std::string caps :
         {"format=NV12", "format=I420_10LE,colorimetry=bt601", "format=RGB10A2_LE"}) {
      Harness converter(append_backend("cudahisteq palette=inferno"));
      converter.set_sink_caps("video/x-raw," + caps);
      const Picture out = converter.process(in);
      const ComponentSamples expected = reference::encode(
          out.get_layout(), [&](int x, int y) { return reference::get_pixel_rgb(rgb, x, y); }, nullptr);
      EXPECT_LE(compute_error_stats(out, expected).max_error, 1) << caps;
    }
  }
}

TEST_P(HistEqElement, ColorInputIsPreferredForColorOutput) {
  const std::vector<Picture> frames =
      run_pipeline("videotestsrc num-buffers=1 pattern=red ! " + append_backend("cudahisteq") +
                   "! video/x-raw,format=RGB ! appsink name=out");
  EXPECT_EQ(frames.at(0).get_sample(1, 0, 0), 0);
}

TEST_P(HistEqElement, PaletteOutputCanBeCudaMemory) {
  if (GetParam() != "cuda") GTEST_SKIP() << "CUDAMemory needs the GPU";
  const auto run_with_link = [](const std::string& link) {
    return run_pipeline(
               "videotestsrc num-buffers=1 ! video/x-raw,format=GRAY16_LE ! cudahisteq palette=magma ! " +
               link + " ! video/x-raw,format=NV12 ! appsink name=out")
        .at(0);
  };
  EXPECT_TRUE(samples_equal(run_with_link("video/x-raw(memory:CUDAMemory),format=NV12 ! cudablur sigma=0"),
                            run_with_link("identity")));
}

TEST_P(HistEqElement, Gray8FromPartialColorimetryConvertsToNeutralRgb) {
  int frame_count = 0;
  for_each_sample(
      "videotestsrc num-buffers=1 pattern=gradient ! video/x-raw,format=GRAY16_LE ! capssetter "
      "caps=video/x-raw,colorimetry=1:0:0:0 ! " +
          append_backend("cudahisteq method=global") +
          " ! video/x-raw,format=GRAY8 ! videoconvert ! video/x-raw,format=RGB ! appsink name=out",
      [&](GstSample* sample) {
        const Picture out = to_picture(sample);
        EXPECT_EQ(out.get_channel(0).values, out.get_channel(2).values);
        EXPECT_NEAR(out.get_channel(2).get_mean(), 128, 3);
        ++frame_count;
        return true;
      });
  EXPECT_EQ(frame_count, 1);
}

TEST_P(HistEqElement, GrayOutputIsIndependentOfTheMatrixTag) {
  for (const char* element : {"cudahisteq method=global", "cudatonemap method=histogram", "cudasaliency"}) {
    for (const std::string format : {"GRAY16_LE", "GRAY16_BE"}) {
      const auto convert_to_rgb = [&](const char* colorimetry) {
        ComponentSamples codes;
        for_each_sample(
            "videotestsrc num-buffers=1 ! video/x-raw,colorimetry=1:4:0:0,format=" + format +
                " ! capssetter caps=video/x-raw,colorimetry=" + colorimetry + " ! " +
                append_backend(element) +
                " ! video/x-raw,format=GRAY8 ! videoconvert ! video/x-raw,format=RGB ! appsink name=out",
            [&](GstSample* sample) {
              codes = to_picture(sample).get_samples();
              return true;
            });
        return codes;
      };
      for (const auto& [without_matrix, with_matrix] :
           {std::pair{"1:0:0:0", "1:4:0:0"}, {"2:0:0:0", "2:4:0:0"}}) {
        SCOPED_TRACE(testing::Message() << element << ' ' << format << ' ' << without_matrix);
        const ComponentSamples actual = convert_to_rgb(without_matrix);
        EXPECT_EQ(actual.at(0).values, actual.at(2).values);
        EXPECT_EQ(actual.at(0).values, convert_to_rgb(with_matrix).at(0).values);
      }
    }
  }
}

TEST_P(HistEqElement, SampleClipsFlickerNoMoreThanTheirInput) {
  CF_REQUIRE_SAMPLES();
  for (const char* clip : {"video/webcam_office_720p.264", "video/dark_lights_1080p.mov"}) {
    const auto measure_max_mean_change = [&](const std::string& filter) {
      double max_change = 0;
      std::optional<double> previous_mean;
      for_each_sample("filesrc location=" + get_sample_path(clip) + " ! decodebin ! " + filter +
                          " ! video/x-raw ! appsink name=out",
                      [&](GstSample* sample) {
                        const double mean = to_picture(sample).get_channel(0).get_mean();
                        max_change = max(max_change, std::abs(mean - previous_mean.value_or(mean)));
                        previous_mean = mean;
                        return true;
                      });
      return max_change;
    };
    EXPECT_LE(measure_max_mean_change(append_backend("cudahisteq")), measure_max_mean_change("identity") + 1)
        << clip;
  }
}

}  // namespace
}  // namespace cudafilters::test::histeq_test
