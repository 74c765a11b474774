// The state that the elements keep between frames.
#include "elements/fixture.h"

namespace cudafilters::test::history_test {
namespace {

// cudablur's only history is its regions.
constexpr const char* kSmoothingElements[] = {"cudatonemap method=histogram", "cudahisteq", "cudasaliency",
                                              "cudablend smoothing-time=300000000"};

Picture make_panned_frame(int offset, int width = 96) {
  return Picture("GRAY8", width, 64).fill_rgb([=](int x, int y) {
    return make_textured_pattern(1)(x + offset, y);
  });
}

CF_INSTANTIATE_FOR_BACKENDS(History);

TEST_P(History, FlushAndSizeChangeResetHistory) {
  const Picture second = make_panned_frame(5);
  for (const char* element : kSmoothingElements) {
    SCOPED_TRACE(element);
    const Picture without_history = Harness(append_backend(element)).push_still_patch().process(second);
    Harness harness(append_backend(element));
    harness.push_still_patch().process(make_panned_frame(0));
    EXPECT_FALSE(samples_equal(harness.process(second), without_history));
    harness.flush();
    EXPECT_TRUE(samples_equal(harness.process(second), without_history));
    harness.process(make_panned_frame(0, 80));
    EXPECT_TRUE(samples_equal(harness.process(second), without_history));
  }
}

TEST_P(History, PassthroughResetsHistory) {
  const std::array<const char*, 4> cases[] = {{kSmoothingElements[0], "method", "bt2390", "histogram"},
                                              {kSmoothingElements[1], "strength", "0", "1"},
                                              {kSmoothingElements[3], "alpha", "0", "1"}};
  const Picture last = make_panned_frame(5);
  for (const auto& [element, property, idle_value, active_value] : cases) {
    for (const bool should_flush : {true, false}) {
      Harness harness(append_backend(element));
      harness.push_still_patch().process(make_panned_frame(0));
      harness.set_property(property, idle_value);
      if (should_flush) harness.flush();
      harness.process(last);
      harness.set_property(property, active_value);
      EXPECT_TRUE(samples_equal(harness.process(last),
                                Harness(append_backend(element)).push_still_patch().process(last)))
          << element << ' ' << should_flush;
    }
  }
}

TEST_P(History, MissingTimestampsDefaultToOneFrameDuration) {
  for (const char* element : kSmoothingElements) {
    Harness with_timestamps(append_backend(element));
    Harness without_timestamps(append_backend(element));
    with_timestamps.push_still_patch();
    without_timestamps.push_still_patch().set_src_caps(
        "video/x-raw,format=GRAY8,width=96,height=64,framerate=0/1,colorimetry=(string)1:3:7:1");
    for (int frame = 0; frame < 3; ++frame) {
      const Picture in = make_panned_frame(5 * frame);
      const Owned<GstBuffer> out(
          gst_harness_push_and_pull(without_timestamps.get(), to_buffer(in).release()));
      EXPECT_TRUE(samples_equal(to_picture(out.get(), without_timestamps.get_output_caps().get()),
                                with_timestamps.process(in)))
          << element;
    }
  }
}

TEST_P(History, CutBetweenDarkShotsResetsHistory) {
  const auto make_shot = [](int seed, double min_level) {
    return Picture("GRAY8", 96, 64).fill_rgb(make_textured_pattern(seed, min_level, min_level + 0.07));
  };
  for (const char* element : kSmoothingElements) {
    Harness harness(append_backend(element));
    harness.push_still_patch().process(make_shot(1, 0.02));
    EXPECT_TRUE(
        samples_equal(harness.process(make_shot(3, 0.065)),
                      Harness(append_backend(element)).push_still_patch().process(make_shot(3, 0.065))))
        << element;
  }
}

// The smoothing has not settled at the blank frame, so a reset there would change the last frame.
TEST_P(History, OneWhiteOrBlackFrameIsLeftOutOfTheHistory) {
  const std::array<const char*, 2> cases[] = {{"cudatonemap input-transfer=pq", "NV12"},
                                              {"cudatonemap method=histogram", "GRAY8"},
                                              {"cudahisteq", "GRAY8"},
                                              {"cudahisteq method=global", "GRAY8"},
                                              {"cudahisteq channels=separate", "RGB"},
                                              {"cudahisteq", "GRAY16_LE"},
                                              {"cudahisteq method=low-light", "NV12"},
                                              {"cudasaliency flicker-weight=0 motion-weight=0", "GRAY8"},
                                              {"cudablend smoothing-time=300000000", "GRAY8"}};
  for (const auto& [element, format] : cases) {
    SCOPED_TRACE(testing::Message() << element << ' ' << format);
    const bool is_dark = std::string_view(element).contains("low-light");
    const auto make_frame = [&](int offset, double max_level) {
      return Picture(format, 96, 64).fill_rgb([&](int x, int y) {
        return make_textured_pattern(1, is_dark ? 0 : 0.95 - max_level, is_dark ? max_level / 4 : max_level)(
            x + offset, y);
      });
    };
    const auto process_after = [&](std::initializer_list<double> blank_levels) {
      Harness harness(append_backend(element));
      harness.push_still_patch().process(make_frame(0, 0.7));
      for (const double level : blank_levels)
        harness.process(Picture(format, 96, 64).fill_rgb(make_solid_pattern(make_gray(level))));
      return harness.process(make_frame(7, 0.78));
    };
    const ComponentSamples expected = process_after({}).get_samples();
    for (const double level : {1, 0}) {
      EXPECT_LE(compute_error_stats(process_after({level}), expected).max_error, 1) << level;
      EXPECT_GT(compute_error_stats(process_after({level, level}), expected).max_error, 1) << level;
    }
  }
}

TEST_P(History, BlankFrameMayKeepALogo) {
  for (const char* format : {"GRAY8", "GRAY16_LE"}) {
    const auto process_after = [&](bool has_flash) {
      Harness harness(append_backend("cudahisteq"));
      harness.process(Picture(format, 96, 64).fill_rgb(make_textured_pattern(1, 0.25, 0.7)));
      if (has_flash)
        harness.process(
            Picture(format, 96, 64).fill_rgb([](int x, int y) { return make_gray(x < 8 && y < 8 ? 1 : 0); }));
      return harness.process(Picture(format, 96, 64).fill_rgb([](int x, int y) {
        return make_textured_pattern(1, 0.17, 0.78)(x + 7, y);
      }));
    };
    EXPECT_LE(compute_error_stats(process_after(true), process_after(false).get_samples()).max_error, 1)
        << format;
  }
}

// Smoothing must not raise the mean luma above the highest that the fade has reached without smoothing.
void expect_no_overshoot(const std::string& backend, const Picture& source_picture, int fade_frame_count) {
  std::vector<Picture> frames;
  for (int frame = 0; frame <= fade_frame_count; ++frame) {
    frames.push_back(Picture(source_picture).fill_rgb([&](int x, int y) {
      return reference::transform_channels(reference::get_pixel_rgb(source_picture, x, y),
                                           [&](double value) { return value * frame / fade_frame_count; });
    }));
  }
  const auto get_mean = [](const Picture& out) {
    return out.get_channel(0).get_mean() / (1 << (out.format().depth - 8));
  };
  for (const std::string element :
       {"cudatonemap method=ward", "cudatonemap method=histogram", "cudahisteq method=global", "cudahisteq",
        "cudahisteq clip-limit=0 tiles-x=2 tiles-y=2"}) {
    Harness smoothed(element + backend);
    Harness unsmoothed(element + backend + "smoothing-time=0");
    double max_unsmoothed_mean = 0;
    double last_smoothed_mean = 0;
    double overshoot = 0;
    for (const Picture& in : frames) {
      max_unsmoothed_mean = max(max_unsmoothed_mean, get_mean(unsmoothed.process(in)));
      last_smoothed_mean = get_mean(smoothed.process(in));
      overshoot = max(overshoot, last_smoothed_mean - max_unsmoothed_mean);
    }
    EXPECT_LT(overshoot, 5) << element << ' ' << source_picture.format().name << ' ' << fade_frame_count;
    // ward's unsmoothed output darkens as a fade of PQ codes raises the contrast, and the smoothed output
    // lags it.
    if (!source_picture.color().is_hdr() || !element.contains("ward"))
      EXPECT_LT(last_smoothed_mean, get_mean(unsmoothed.process(frames.back())) + 5)
          << element << ' ' << source_picture.format().name;
  }
}

TEST_P(History, FadeFromBlackDoesNotOvershoot) {
  for (const int fade_frame_count : {30, 90}) {
    expect_no_overshoot(append_backend(""),
                        Picture("NV12", 96, 64).fill_rgb(make_textured_pattern(1, 0, 0.85)),
                        fade_frame_count);
    expect_no_overshoot(append_backend(""),
                        Picture("P010_10LE", 96, 64, get_hdr_colorimetry("P010_10LE"))
                            .fill_rgb(make_textured_pattern(1, 0, 0.85)),
                        fade_frame_count);
  }
}

TEST_P(History, FadeOfAPhotographDoesNotOvershoot) {
  CF_REQUIRE_SAMPLES();
  for (const char* name : {"photos/kodim05.png", "photos/kodim23.png"}) {
    SCOPED_TRACE(name);
    const Picture photograph = load_sample(name, "RGB");
    const auto get_rgb = [&](int x, int y) { return reference::get_pixel_rgb(photograph, 4 * x, 4 * y); };
    expect_no_overshoot(append_backend(""), Picture("NV12", 192, 128).fill_rgb(get_rgb), 30);
  }
}

TEST_P(History, DenormalPropertyValuesActAsZero) {
  const auto make_frame = [](int offset) {
    return Picture("NV12", 96, 64, get_hdr_colorimetry("NV12")).fill_rgb([=](int x, int y) {
      return make_textured_pattern(1, 0, 0.8)(x + offset, y);
    });
  };
  const Picture frames[] = {make_frame(0), make_frame(2)};
  for (const std::string element :
       {"cudatonemap", "cudahisteq", "cudablur",
        "cudasaliency color-weight=0 orientation-weight=0 corner-weight=0", "cudablend"}) {
    Harness tiny(append_backend(element));
    Harness zero(append_backend(element));
    tiny.push_still_patch();
    zero.push_still_patch();
    guint property_count = 0;
    const std::unique_ptr<GParamSpec*[], decltype(&g_free)> specs(
        g_object_class_list_properties(G_OBJECT_GET_CLASS(tiny.element()), &property_count), g_free);
    for (const GParamSpec* spec : std::span(specs.get(), property_count)) {
      if (!G_IS_PARAM_SPEC_DOUBLE(spec) || G_PARAM_SPEC_DOUBLE(spec)->minimum > 0) continue;
      double original = 0;
      g_object_get(tiny.element(), spec->name, &original, nullptr);
      for (const bool is_restored : {false, true}) {
        g_object_set(tiny.element(), spec->name, is_restored ? original : 1e-40, nullptr);
        g_object_set(zero.element(), spec->name, is_restored ? original : 0.0, nullptr);
        for (const Picture& in : frames)
          EXPECT_TRUE(samples_equal(tiny.process(in), zero.process(in))) << spec->name;
      }
    }
  }
}

}  // namespace
}  // namespace cudafilters::test::history_test
