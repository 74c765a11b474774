#include <algorithm>
#include <optional>

#include "ops/fixture.h"

namespace cudafilters::test::saliency_test {
namespace {

using Output = Saliency::Output;
constexpr Rgb kRed{0.8, 0.2, 0.2}, kGreen{0.2, 0.8, 0.2};

// A visual search array is 6x4 items on grey, with the target at kTargetCenter. get_item_color(is_target, x,
// y) takes the offset from an item's centre.
constexpr Point kTargetCenter{440, 140};
Picture make_search_array(const std::function<Rgb(bool, int, int)>& get_item_color) {
  return Picture("RGBx", 640, 360).fill_rgb([&](int x, int y) {
    const Point center{clamp(x / 80, 1, 6) * 80 + 40, clamp((y - 20) / 80, 0, 3) * 80 + 60};
    return get_item_color(center.x == kTargetCenter.x && center.y == kTargetCenter.y, x - center.x,
                          y - center.y);
  });
}

Rgb get_disc_color(int x, int y, const Rgb& color) {
  return is_in_disc(x, y, 0, 0, 14) ? color : make_gray(0.4);
}

Picture make_subject_frame(std::initializer_list<int> centers_x, int seed, double background_level = 0.45) {
  return Picture("NV12", 640, 360).fill_rgb([&](int x, int y) {
    const bool is_on_subject = std::any_of(centers_x.begin(), centers_x.end(),
                                           [&](int center_x) { return is_in_disc(x, y, center_x, 180, 24); });
    return is_on_subject ? kRed : make_gray(background_level + 0.1 * hash_noise(x, y, seed));
  });
}

class SaliencyTest : public OperationTest<Saliency> {
 protected:
  Picture process(const Picture& in, const Picture& out, const Settings& settings, FrameTime time,
                  const SaliencyHints& hints = {}) {
    return run_operation(in, out, Saliency::get_access_region(in.get_layout(), out.get_layout(), settings),
                         [&](const FrameView& in_view, const FrameView& out_view) {
                           operation().process(in_view, out_view, settings, time, hints);
                         });
  }

  Picture compute_map(const Picture& in, const Settings& settings = {}, FrameTime time = kFirstFrame,
                      const SaliencyHints& hints = {}) {
    return process(in, Picture("GRAY8", in.width(), in.height()), settings, time, hints);
  }

  const Saliency::Result& analyze(const Picture& in, FrameTime time = kNextFrame) {
    process(in, in, {.output = Output::kCrop}, time);
    return get_result();
  }

  const Saliency::Result& get_result() { return operation().get_result(); }

  // Expects the top region of `second` at the target: with the default settings, and with the basic model
  // under each normalisation.
  void expect_pop_out(const Picture& first, const Picture& second) {
    for (Settings settings : {Settings{}, Settings{.corner_weight = 0, .center_bias = 0, .map_blur = 0},
                              Settings{.corner_weight = 0,
                                       .normalization = Saliency::Normalization::kIterative,
                                       .center_bias = 0,
                                       .map_blur = 0}}) {
      settings.smoothing_time_ns = 0;
      compute_map(first, settings);
      compute_map(second, settings, kNextFrame);
      ASSERT_GT(get_result().count, 0);
      const Rect top_region = get_result().regions[0].area;
      EXPECT_LT(std::hypot(top_region.x + top_region.width / 2.0 - kTargetCenter.x,
                           top_region.y + top_region.height / 2.0 - kTargetCenter.y),
                25)
          << settings.center_bias << ' ' << static_cast<int>(settings.normalization);
    }
  }
};

double get_max_error(const Picture& out, const Channel& map, const Picture& in) {
  const auto get_color = [&](int x, int y) { return make_gray(map.at(x, y)); };
  return compute_error_stats(
             out, reference::encode(out.get_layout(), get_color,
                                    [&](int x, int y) { return reference::get_pixel_alpha(in, x, y); }))
      .max_error;
}

TEST_P(SaliencyTest, MatchesTheReferenceInEveryFormat) {
  for (const PixelFormat& format : get_pixel_formats()) {
    const Picture in = Picture(format.name, 301, 167, 3).fill_rgb(make_textured_pattern());
    EXPECT_LE(get_max_error(process(in, make_blank_like(in), {}, kFirstFrame),
                            reference::saliency(in, nullptr, {}), in),
              1)
        << format.name;
  }
}

TEST_P(SaliencyTest, EveryChannelAndNormalizationMatchesTheReference) {
  const Picture first = Picture("I420", 480, 270).fill_rgb(make_textured_pattern());
  const Picture second = Picture("I420", 480, 270).fill_rgb([](int x, int y) {
    return is_in_disc(x, y, 300, 100, 50) ? make_textured_pattern()(x - 2, y + 1)
                                          : make_textured_pattern()(x, y);
  });
  std::vector<Settings> cases{{},
                              {.normalization = Saliency::Normalization::kIterative},
                              {.center_bias = 0, .map_blur = 0},
                              {.center_bias = 1, .map_blur = 0.25}};
  for (double Settings::* weight :
       {&Settings::intensity_weight, &Settings::color_weight, &Settings::orientation_weight,
        &Settings::corner_weight, &Settings::flicker_weight, &Settings::motion_weight}) {
    cases.push_back({Output::kMap, 0, 0, 0, 0, 0, 0});
    cases.back().*weight = 1;
  }
  for (size_t i = 0; i < cases.size(); ++i) {
    cases[i].smoothing_time_ns = 0;
    compute_map(first, cases[i]);
    EXPECT_LE(get_max_error(compute_map(second, cases[i], kNextFrame),
                            reference::saliency(second, &first, cases[i]), second),
              1)
        << i;
  }
}

TEST_P(SaliencyTest, ExtremeSizesMatchTheReference) {
  for (const Point size : {Point{1, 1}, {3, 517}, {40, 30}, {16384, 9}}) {
    const Picture in = Picture("NV12", size.x, size.y, 1).fill_rgb(make_textured_pattern());
    const Picture map = compute_map(in);
    EXPECT_LE(get_max_error(map, reference::saliency(in, nullptr, {}), in), 1) << size.x;
    for (int i = 0; i < get_result().count; ++i)
      EXPECT_EQ(get_result().regions[i].area.intersect(in.get_layout().get_bounds()),
                get_result().regions[i].area);
  }
}

TEST_P(SaliencyTest, ColorTargetIsMostSalient) {
  const Picture still = make_search_array(
      [](bool is_target, int x, int y) { return get_disc_color(x, y, is_target ? kRed : kGreen); });
  expect_pop_out(still, still);
}

TEST_P(SaliencyTest, OrientationTargetIsMostSalient) {
  const Picture still = make_search_array([](bool is_target, int x, int y) {
    return make_gray(std::abs(is_target ? x : y) < 3 && std::abs(is_target ? y : x) < 24 ? 0.9 : 0.4);
  });
  expect_pop_out(still, still);
}

TEST_P(SaliencyTest, IntensityTargetIsMostSalient) {
  const Picture still = make_search_array(
      [](bool is_target, int x, int y) { return get_disc_color(x, y, make_gray(is_target ? 0.95 : 0.6)); });
  expect_pop_out(still, still);
}

TEST_P(SaliencyTest, FlickerTargetIsMostSalient) {
  expect_pop_out(make_search_array([](bool is_target, int x, int y) {
                   return get_disc_color(x, y, make_gray(is_target ? 0.5 : 0.8));
                 }),
                 make_search_array(
                     [](bool /*is_target*/, int x, int y) { return get_disc_color(x, y, make_gray(0.8)); }));
}

// All items move by the same distance, so the flicker channel cannot distinguish the target.
TEST_P(SaliencyTest, MotionTargetIsMostSalient) {
  expect_pop_out(make_search_array([](bool is_target, int x, int y) {
                   return get_disc_color(x + (is_target ? -3 : 3), y, make_gray(0.8));
                 }),
                 make_search_array(
                     [](bool /*is_target*/, int x, int y) { return get_disc_color(x, y, make_gray(0.8)); }));
}

TEST_P(SaliencyTest, MirroringTheInputMirrorsTheMap) {
  const Channel map = compute_map(Picture("RGB", 500, 281).fill_rgb(make_textured_pattern())).get_channel(0);
  const Picture mirrored_x = compute_map(
      Picture("RGB", 500, 281).fill_rgb([](int x, int y) { return make_textured_pattern()(499 - x, y); }));
  const Picture mirrored_y = compute_map(
      Picture("RGB", 500, 281).fill_rgb([](int x, int y) { return make_textured_pattern()(x, 280 - y); }));
  EXPECT_LE(compute_error_stats(
                mirrored_x, {Channel::generate(500, 281, [&](int x, int y) { return map.at(499 - x, y); })})
                .max_error,
            1);
  EXPECT_LE(compute_error_stats(
                mirrored_y, {Channel::generate(500, 281, [&](int x, int y) { return map.at(x, 280 - y); })})
                .max_error,
            1);
}

TEST_P(SaliencyTest, MapIsResolutionIndependent) {
  CF_REQUIRE_SAMPLES();
  const auto compute_map_at_size = [&](const char* size) {
    std::optional<Picture> map;
    for_each_sample("filesrc location=" + get_sample_path("photos/kodim23.png") +
                        " ! pngdec ! videoscale method=lanczos ! video/x-raw," + size + " ! appsink name=out",
                    [&](GstSample* sample) {
                      map = compute_map(to_picture(sample));
                      return false;
                    });
    return map.value();
  };
  const Picture large = compute_map_at_size("width=3840,height=2160");
  const auto sample_large_map = [&](int x, int y) {
    return large.get_sample(0, (2 * x + 1) * 1920 / 854, (2 * y + 1) * 1080 / 480);
  };
  EXPECT_LE(compute_error_stats(compute_map_at_size("width=854,height=480"),
                                {Channel::generate(854, 480, sample_large_map)})
                .mean_error,
            1.5);
}

TEST_P(SaliencyTest, ConstantAndNoiseFramesHaveNoStrongPeak) {
  const Picture constant_frame = Picture("NV12", 640, 360).fill_rgb(make_solid_pattern(kGreen));
  EXPECT_EQ(compute_map(constant_frame).get_channel(0).get_max(), 0);
  EXPECT_EQ(get_result().count, 0);
  EXPECT_FALSE(analyze(constant_frame, kFirstFrame).has_subject);
  for (int frame = 0; frame < 3; ++frame) {
    const Picture noise_frame = Picture("NV12", 640, 360).fill_rgb([=](int x, int y) {
      return make_gray(0.4 + 0.2 * hash_noise(x, y, frame));
    });
    EXPECT_LT(compute_map(noise_frame, {}, frame == 0 ? kFirstFrame : kNextFrame).get_channel(0).get_max(),
              128)
        << frame;
  }
}

TEST_P(SaliencyTest, RegionsAreSortedAndThresholded) {
  const Picture in = make_subject_frame({120, 320, 470}, 0);
  compute_map(in, {.threshold = 0.3});
  ASSERT_EQ(get_result().count, 3);
  const int expected[] = {320, 470, 120};
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(get_result().regions[i].area.contains(expected[i], 180)) << i;
  compute_map(in, {.max_regions = 2, .threshold = 0.3});
  EXPECT_EQ(get_result().count, 2);
  compute_map(in, {.threshold = 0.95});
  EXPECT_EQ(get_result().count, 1);
}

TEST_P(SaliencyTest, SubjectIsStableBetweenEqualPeaksAndResetsOnSceneCut) {
  const int first = analyze(make_subject_frame({160, 480}, 0), kFirstFrame).subject.x;
  EXPECT_NEAR(std::abs(first - 320), 160, 12);
  for (int frame = 1; frame < 12; ++frame) {
    EXPECT_NEAR(analyze(make_subject_frame({160, 480}, frame)).subject.x, first, 12) << frame;
    EXPECT_FALSE(get_result().has_scene_cut);
  }
  EXPECT_NEAR(analyze(make_subject_frame({640 - first}, 0, 0.1)).subject.x, 640 - first, 12);
  EXPECT_TRUE(get_result().has_scene_cut);
}

TEST_P(SaliencyTest, RegionChannelMatchesTheReference) {
  const Picture in = Picture("NV12", 320, 180).fill_rgb(make_textured_pattern());
  const DetectedObject objects[] = {
      {{30, 40, 50, 60}, true}, {{200, 20, 90, 140}, false, 0.6F}, {{150, 150, 6, 8}, true}};
  for (const Settings& settings :
       {Settings{}, Settings{.region_weight = 0.5}, Settings{.region_weight = 0}}) {
    EXPECT_LE(get_max_error(compute_map(in, settings, kFirstFrame, {.objects = objects}),
                            reference::saliency(in, nullptr, settings, objects), in),
              1)
        << settings.region_weight;
  }
}

TEST_P(SaliencyTest, MapOfAPictureAreaIgnoresTheBars) {
  const Rect area{38, 22, 200, 120};
  for (const char* format : {"NV12", "RGB", "YUY2", "I420_10LE"}) {
    const Channel expected =
        reference::saliency(Picture(format, 200, 120).fill_rgb(make_textured_pattern()), nullptr, {});
    const Picture in = Picture(format, 280, 160).fill_rgb([&](int x, int y) {
      return area.contains(x, y) ? make_textured_pattern()(x - area.x, y - area.y) : make_gray(0);
    });
    const Channel padded = Channel::generate(280, 160, [&](int x, int y) {
      return area.contains(x, y) ? expected.at(x - area.x, y - area.y) : 0;
    });
    EXPECT_LE(get_max_error(compute_map(in, {}, kFirstFrame, {.picture_area = area}), padded, in), 1)
        << format;
    ASSERT_GT(get_result().count, 0);
    EXPECT_EQ(get_result().regions[0].area.intersect(area), get_result().regions[0].area);
  }
}

TEST_P(SaliencyTest, LineLevelsAreTheMedianAndMaximumOfFifteenSamples) {
  for (const char* format : {"RGBx", "NV12", "P010_10LE"}) {
    const auto get_level = [](int x, int y) { return std::round(255 * hash_noise(x, y)); };
    analyze(Picture(format, 300, 45).fill_rgb([&](int x, int y) { return make_gray(get_level(x, y) / 255); }),
            kFirstFrame);
    const std::span<const LineLevel> levels = operation().get_line_levels();
    ASSERT_EQ(levels.size(), 345U);
    for (int line = 0; line < 345; ++line) {
      std::vector<double> samples(15);
      for (int i = 0; i < 15; ++i)
        samples[i] = line < 45 ? get_level(10 + 20 * i, line) : get_level(line - 45, 1 + 3 * i);
      std::ranges::sort(samples);
      ASSERT_NEAR(levels[line].median, samples[7], 1) << format << ' ' << line;
      ASSERT_NEAR(levels[line].maximum, samples[14], 1) << format << ' ' << line;
    }
  }
}

TEST_P(SaliencyTest, CutsAreFoundAtAnyBrightnessAndExposureStepsAreNotCuts) {
  for (const double max_level : {1.0, 0.1}) {
    const auto make_shot = [&](int seed, int offset, double gain) {
      return Picture("NV12", 320, 180).fill_rgb([=](int x, int y) {
        return make_textured_pattern(seed, 0, max_level * gain)(x + offset, y);
      });
    };
    analyze(make_shot(0, 0, 1), kFirstFrame);
    EXPECT_FALSE(analyze(make_shot(0, 2, 1)).has_scene_cut) << max_level;
    EXPECT_FALSE(analyze(make_shot(0, 2, 0.6)).has_scene_cut) << max_level;
    EXPECT_TRUE(analyze(make_shot(2, 0, 0.6)).has_scene_cut) << max_level;
    EXPECT_FALSE(analyze(make_shot(2, 2, 0.6)).has_scene_cut) << max_level;
  }
}

TEST_P(SaliencyTest, OneBlankFrameLeavesTheMapAndIsNoCut) {
  const Picture in = make_subject_frame({160}, 0);
  for (const double level : {0.0, 1.0}) {
    const Picture blank = Picture("NV12", 640, 360).fill_rgb(make_solid_pattern(make_gray(level)));
    const Picture expected = compute_map(in);
    for (const Picture* frame : {&blank, &in}) {
      EXPECT_LE(compute_error_stats(compute_map(*frame, {}, kNextFrame), expected.get_samples()).max_error,
                1);
      EXPECT_FALSE(get_result().has_scene_cut);
      EXPECT_EQ(get_result().is_flash, frame == &blank);
    }
    compute_map(blank, {}, kNextFrame);
    EXPECT_EQ(compute_map(blank, {}, kNextFrame).get_channel(0).get_max(), 0);
    EXPECT_TRUE(get_result().has_scene_cut);
  }
}

TEST_P(SaliencyTest, OverlayMarksTheSubjectAndPreservesTheBackground) {
  for (const char* format : {"NV12", "BGRA", "YUY2"}) {
    const Picture in = Picture(format, 640, 360).fill_rgb([](int x, int y) {
      return get_disc_color(x - 500, y - 180, make_gray(0.1));
    });
    const Picture out = process(in, make_blank_like(in), {.output = Output::kOverlay}, kFirstFrame);
    const Rect box = get_result().regions[0].area;
    EXPECT_GT(reference::get_pixel_rgb(out, 500, 180)[0], 0.6);
    EXPECT_GT(reference::get_min_component(reference::get_pixel_rgb(out, (box.x + 1) / 2 * 2, 180)), 0.9);
    EXPECT_EQ(reference::get_pixel_codes(out, 10, 10), reference::get_pixel_codes(in, 10, 10));
  }
}

CF_INSTANTIATE_FOR_EXECUTORS(SaliencyTest);

}  // namespace
}  // namespace cudafilters::test::saliency_test
