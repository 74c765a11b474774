#include "ops/fixture.h"

namespace cudafilters::test::blend_test {
namespace {

using Mode = Blend::Mode;
using Mask = std::function<double(int, int)>;

Picture make_patch(int width, int height, const Mask& mask, int seed = 5) {
  return Picture("RGBA", width, height).fill_rgb(make_textured_pattern(seed, 0.4, 0.9), mask);
}
Picture make_disc_patch(int size) {
  return make_patch(size, size,
                    [=](int x, int y) { return is_in_disc(x, y, size / 2.0, size / 2.0, size / 2.0); });
}
Picture make_background(const char* format, int width, int height, int padding_samples = 0) {
  return Picture(format, width, height, padding_samples)
      .fill_rgb(make_textured_pattern(1, 0.1, 0.6), [](int x, int y) { return hash_noise(x, y); });
}

Picture make_gray_picture(const char* format, int width, int height, const Mask& get_level) {
  return Picture(format, width, height).fill_rgb([&](int x, int y) { return make_gray(get_level(x, y)); });
}
// Returns the alpha of a disc in a square of 120 pixels, whose edge is `edge_width` pixels wide.
Mask make_soft_disc(double edge_width) {
  return [=](int x, int y) { return clamp((55 - std::hypot(x - 60, y - 60)) / edge_width, 0.0, 1.0); };
}
Mask make_region_mask(std::span<const Rect> regions) {
  return [=](int x, int y) {
    return std::ranges::any_of(regions, [&](const Rect& region) { return region.contains(x, y); });
  };
}

class BlendTest : public OperationTest<Blend> {
 protected:
  Picture run_blend(const Picture& in, const Picture& patch, const Settings& settings,
                    FrameTime time = kFirstFrame, bool is_same_patch = false) {
    const DevicePicture device_patch(executor(), patch);
    return run_with_inputs(in, {.patch = {{device_patch.view(), is_same_patch}}}, settings, time);
  }

  Picture run_with_mask(const Picture& in, const Picture& patch, const Picture& mask,
                        const Settings& settings) {
    const DevicePicture device_patch(executor(), patch);
    const DevicePicture device_mask(executor(), mask);
    return run_with_inputs(in, {.patch = {{device_patch.view()}}, .mask = {{device_mask.view()}}}, settings,
                           kNextFrame);
  }

  Picture run_with_inputs(const Picture& in, const Blend::Inputs& inputs, const Settings& settings,
                          FrameTime time) {
    return run_operation(in, make_blank_like(in), Blend::get_access_region(in.get_layout(), inputs, settings),
                         [&](const FrameView& in_view, const FrameView& out_view) {
                           operation().process(in_view, out_view, inputs, settings, time);
                         });
  }

  double get_max_error(const Picture& in, const Picture& patch, const Settings& settings,
                       FrameTime time = kFirstFrame) {
    return compute_error_stats(run_blend(in, patch, settings, time), reference::blend(in, patch, settings))
        .max_error;
  }
};
CF_INSTANTIATE_FOR_EXECUTORS(BlendTest);

TEST_P(BlendTest, MatchesTheReferenceInEveryFormat) {
  for_each_format_and_size([&](const char* format, int width, int height, int padding_samples) {
    EXPECT_LE(get_max_error(make_background(format, width, height, padding_samples), make_disc_patch(61),
                            {.xpos = width / 4 - 9, .ypos = height / 8 - 5}),
              1);
    const Picture patch = Picture(format, width, height, padding_samples).fill_rgb(make_textured_pattern(5));
    if (width < 160)
      EXPECT_LE(get_max_error(make_background("NV12", 90, 80), patch, {.xpos = 7, .ypos = 4}), 1);
  });
}

TEST_P(BlendTest, IrregularMasksConverge) {
  const std::pair<const char*, Mask> masks[] = {
      {"disc", [](int x, int y) { return is_in_disc(x, y, 150, 110, 108); }},
      {"ring",
       [](int x, int y) { return is_in_disc(x, y, 150, 110, 108) && !is_in_disc(x, y, 150, 110, 70); }},
      {"comb", [](int x, int y) { return y < 40 || x % 23 < 20; }},
      {"slits", [](int x, int y) { return y % 37 != 0 || (x + y / 37 * 150) % 300 < 12; }},
      {"lines", [](int x, int y) { return (x + y) % 16 < 4 || y % 30 < 3; }},
      {"islands", [](int x, int y) { return hash_noise(x / 9, y / 9) > 0.5; }},
      {"pinholes", [](int x, int y) { return hash_noise(x, y) > 0.0005; }},
      {"speckle", [](int x, int y) { return hash_noise(x, y) > 0.1; }},
      {"soft", [](int x, int y) { return clamp(3 - std::hypot(x - 150, y - 110) / 35, 0.0, 1.0); }},
      {"empty", [](int /*x*/, int /*y*/) { return 0; }},
      {"pixel", [](int x, int y) { return x == 9 && y == 9; }},
      {"row", [](int /*x*/, int y) { return y == 9; }},
      {"full", [](int /*x*/, int /*y*/) { return 1; }}};
  const Picture in = make_background("GRAY8", 301, 221);
  for (const auto& [name, mask] : masks) {
    EXPECT_LE(get_max_error(in, make_patch(301, 221, mask), {}), 1) << name;
    EXPECT_LE(operation().get_cycle_count(), 12) << name;
  }
}

TEST_P(BlendTest, EveryOptionMatchesTheReference) {
  const Picture patch_on_white = Picture("RGB", 90, 70).fill_rgb([](int x, int y) {
    return is_in_disc(x, y, 45, 35, 30) ? make_textured_pattern(5, 0.2, 0.9)(x, y) : make_gray(0.97);
  });
  for (const char* format : {"RGB", "I420"}) {
    const Picture in = make_background(format, 160, 120);
    int index = 0;
    for (Settings settings : {Settings{.mode = Mode::kMixed},
                              {.mode = Mode::kMonochrome, .color_preservation = 0.3},
                              {.width = 141, .height = 100},
                              {.width = 37, .height = 50},
                              {.alpha = 0.5},
                              {.color_preservation = 1}}) {
      settings.xpos = 11;
      settings.ypos = 6;
      EXPECT_LE(get_max_error(in, make_disc_patch(80), settings), 1) << format << index;
      settings.mask = Blend::Mask::kWhite;
      EXPECT_LE(get_max_error(in, patch_on_white, settings), 1) << format << index++;
    }
  }
}

TEST_P(BlendTest, CloningAFrameOntoItselfIsTheIdentity) {
  for (const char* format : {"RGB", "NV12", "YUY2", "I420_10LE"}) {
    const Picture in = Picture(format, 131, 99).fill_rgb(make_textured_pattern(1, -0.05, 1.05));
    for (const Mode mode : {Mode::kNormal, Mode::kMixed})
      EXPECT_TRUE(samples_equal(run_blend(in, in, {.mode = mode}), in)) << format;
  }
}

TEST_P(BlendTest, PixelsOutsideTheMaskAreIgnoredAndUnchanged) {
  const auto is_in_mask = [](int x, int y) { return is_in_disc(x, y, 30, 30, 22); };
  const auto make_masked_patch = [&](Rgb masked_color) {
    return Picture("RGBA", 60, 60)
        .fill_rgb(
            [&](int x, int y) { return is_in_mask(x, y) ? make_textured_pattern(5)(x, y) : masked_color; },
            is_in_mask);
  };
  const Picture in = make_background("NV12", 128, 128);
  for (const int size : {60, 41, 107}) {
    const Settings settings{.xpos = 5, .ypos = 3, .width = size, .height = size, .color_preservation = 0.5};
    EXPECT_TRUE(samples_equal(run_blend(in, make_masked_patch({1, 0, 1}), settings),
                              run_blend(in, make_masked_patch({0, 1, 0}), settings)));
  }
  const Picture out = run_blend(in, make_masked_patch({}), {.color_preservation = 0.5});
  EXPECT_FALSE(samples_equal(out, in));
  for (int i = 0; i < 128 * 128; ++i) {
    if (!is_in_mask(i % 128, i / 128))
      ASSERT_EQ(out.get_sample(0, i % 128, i / 128), in.get_sample(0, i % 128, i / 128));
  }
}

TEST_P(BlendTest, MovingAndClippedPatchMatchesTheReference) {
  const Picture in = make_background("I420", 120, 90);
  const Picture patch = make_disc_patch(70);
  for (int x = -77; x < 135; x += 13) {
    const Settings settings{.xpos = x, .ypos = x / 3};
    EXPECT_LE(compute_error_stats(run_blend(in, patch, settings, kNextFrame, x > -77),
                                  reference::blend(in, patch, settings))
                  .max_error,
              1)
        << x;
  }
  EXPECT_TRUE(samples_equal(run_blend(in, patch, {.xpos = INT32_MAX, .ypos = INT32_MIN}), in));
}

TEST_P(BlendTest, MinimalOrAbsentBoundaryMatchesTheReference) {
  const Picture in = make_background("GRAY8", 150, 101);
  const Settings covering_settings{.xpos = -5, .ypos = -5};
  const Picture opaque = make_patch(170, 120, [](int /*x*/, int /*y*/) { return 1; });
  EXPECT_NEAR(run_blend(in, opaque, covering_settings).get_channel(0).get_mean(),
              in.get_channel(0).get_mean(), 0.5);
  EXPECT_LE(get_max_error(in, opaque, covering_settings), 1);
  EXPECT_LE(get_max_error(in, opaque, {.xpos = 3, .ypos = -5}), 1);
  EXPECT_LE(get_max_error(in, make_patch(170, 120, [](int x, int y) { return x != 30 || y != 40; }),
                          covering_settings),
            1);
  EXPECT_LE(get_max_error(make_background("GRAY8", 150, 1), opaque, {.xpos = 2, .ypos = -5}), 1);
}

TEST_P(BlendTest, StaticInputIsStableAndWarmStartSavesSteps) {
  const Picture in = make_background("RGBA", 260, 260);
  const Picture patch = make_disc_patch(250);
  const Picture first = run_blend(in, patch, {});
  const int cold_step_count = operation().get_cycle_count();
  for (const bool is_same_patch : {true, false}) {
    EXPECT_TRUE(samples_equal(run_blend(in, patch, {}, kNextFrame, is_same_patch), first));
    EXPECT_EQ(operation().get_cycle_count(), 0);
  }
  EXPECT_LE(get_max_error(Picture("RGBA", 260, 260).fill_rgb(make_textured_pattern(1, 0.11, 0.61)), patch, {},
                          kNextFrame),
            1);
  EXPECT_LT(operation().get_cycle_count(), cold_step_count);
}

TEST_P(BlendTest, SmoothingFiltersTheCorrectionAndResetsOnSceneCut) {
  const Picture patch = Picture("GRAY8", 40, 40).fill_rgb(make_solid_pattern(make_gray(0.9)));
  const Settings settings{.smoothing_time_ns = kSecond / 30};
  const auto blend_center_sample = [&](double code, FrameTime time) {
    return run_blend(Picture("GRAY8", 40, 40).fill_rgb(make_solid_pattern(make_gray(code / 255))), patch,
                     settings, time)
        .get_sample(0, 20, 20);
  };
  EXPECT_EQ(blend_center_sample(100, kFirstFrame), 100);
  EXPECT_NEAR(blend_center_sample(110, kNextFrame), 110 - 10 / std::exp(1), 1);
  EXPECT_EQ(blend_center_sample(20, kNextFrame), 20);
}

TEST_P(BlendTest, SdrWhiteMapsToHdrReferenceWhite) {
  for (const TransferFunction transfer : {TransferFunction::kPq, TransferFunction::kHlg}) {
    const Picture in = Picture("P010_10LE", 96, 96, get_hdr_colorimetry("P010_10LE", transfer))
                           .fill_rgb(make_textured_pattern(1, 0.2, 0.5));
    const Picture out = run_blend(in, Picture("RGB", 32, 32).fill_rgb(make_solid_pattern(make_gray(1))),
                                  {.color_preservation = 1});
    EXPECT_NEAR(reference::to_nits(out.color(), reference::get_pixel_rgb(out, 16, 16), 203)[1], 203, 2);
    EXPECT_LE(get_max_error(in, make_disc_patch(80), {}), 1);
  }
}

// A linear ramp is harmonic, so the exact solution for a constant patch is the background.
TEST_P(BlendTest, LevelsWithSeveralTiledGroupsConverge) {
  const Picture in = make_gray_picture("GRAY8", 4200, 40, [](int x, int /*y*/) { return x / 4200.0; });
  const Picture patch = make_gray_picture("GRAY8", 4200, 50, [](int /*x*/, int /*y*/) { return 0.9; });
  EXPECT_LE(compute_error_stats(run_blend(in, patch, {.ypos = -5}), in.get_samples()).max_error, 1);
}

// The 3600 tiles exceed the GPU's slots for one round of a grid-wide reduction.
TEST_P(BlendTest, PatchOfFourMegapixelsConverges) {
  if (GetParam() != Backend::kCuda) GTEST_SKIP() << "Only the GPU reduces in rounds";
  const Picture in = make_gray_picture("RGB", 2560, 1440, [](int x, int y) { return (x + y) / 4000.0; });
  const Picture patch = make_gray_picture("RGB", 2560, 1440, [](int /*x*/, int /*y*/) { return 0.9; });
  EXPECT_LE(compute_error_stats(run_blend(in, patch, {}), in.get_samples()).max_error, 1);
}

TEST_P(BlendTest, SoftEdgeColorsDoNotSetTheBoundaryValues) {
  constexpr double kGray = 120.0 / 255;
  const std::pair<const char*, double (*)(double)> edge_gains[] = {
      {"straight", [](double /*alpha*/) { return 1.0; }},
      {"premultiplied", [](double alpha) { return alpha; }},
      {"dark", [](double alpha) { return 0.3 + 0.7 * alpha; }},
      {"bright", [](double alpha) { return 2 - alpha; }}};
  const Picture in = make_gray_picture("I420", 200, 200, [&](int /*x*/, int /*y*/) { return kGray; });
  for (const auto& [name, get_gain] : edge_gains) {
    for (const double edge_width : {1.5, 6.0, 20.0}) {
      const Mask get_alpha = make_soft_disc(edge_width);
      const Picture patch =
          Picture("RGBA", 120, 120)
              .fill_rgb([&](int x, int y) { return make_gray(kGray * get_gain(get_alpha(x, y))); },
                        get_alpha);
      for (const int width : {120, 47, 190}) {
        // Scaling moves up to 4% of a soft edge's remaining colour error into the opaque pixels.
        const bool is_exact = width == 120 || get_gain(0.5) == 1 || get_gain(0.5) == 0.5;
        EXPECT_LE(compute_error_stats(run_blend(in, patch, {.xpos = 3, .width = width}), in.get_samples())
                      .max_error,
                  is_exact ? 0 : 3)
            << name << ", edge width " << edge_width << ", width " << width;
      }
    }
  }
}

TEST_P(BlendTest, PremultipliedPatchCompositesLikeAStraightOne) {
  const Picture in = make_background("RGB", 128, 128);
  const Mask get_alpha = make_soft_disc(30);
  const auto get_color = make_textured_pattern(5, 0.4, 0.9);
  const Picture premultiplied =
      Picture("RGBA64_LE", 120, 120)
          .fill_rgb(
              [&](int x, int y) {
                return reference::transform_channels(get_color(x, y),
                                                     [&](double value) { return value * get_alpha(x, y); });
              },
              get_alpha);
  const Settings settings{.color_preservation = 1};
  EXPECT_LE(compute_error_stats(
                run_blend(in, premultiplied, settings),
                reference::blend(in, Picture("RGBA64_LE", 120, 120).fill_rgb(get_color, get_alpha), settings))
                .max_error,
            1);
}

TEST_P(BlendTest, TranslucentAreasMixWithTheBackground) {
  const Picture in = make_gray_picture("GRAY8", 60, 60, [](int /*x*/, int /*y*/) { return 100.0 / 255; });
  const auto get_color = [](int x, int y) {
    return make_gray(x == 30 && y == 30 ? 180.0 / 255 : 100.0 / 255);
  };
  const auto blend_center_sample = [&](const Mask& get_alpha) {
    return run_blend(in, Picture("RGBA", 60, 60).fill_rgb(get_color, get_alpha), {}).get_sample(0, 30, 30);
  };
  EXPECT_EQ(blend_center_sample([](int /*x*/, int /*y*/) { return 0.25; }), 120);
  EXPECT_EQ(blend_center_sample([](int x, int y) { return is_in_disc(x, y, 30, 30, 9) ? 0.75 : 1; }), 160);
}

TEST_P(BlendTest, MaskImageActsAsAlpha) {
  const auto is_in_mask = [](int x, int y) { return is_in_disc(x, y, 35, 25, 22); };
  const Picture in = make_background("NV12", 128, 96);
  const Picture opaque = make_patch(70, 50, [](int /*x*/, int /*y*/) { return 1; });
  const auto get_ringing_level = [&](int x, int y) {
    return std::abs((is_in_mask(x, y) ? 1 : 0) - 0.2 * hash_noise(x, y));
  };
  const Picture masks[] = {make_gray_picture("GRAY8", 70, 50, is_in_mask),
                           make_gray_picture("I420", 70, 50, get_ringing_level),
                           make_gray_picture("RGBA", 70, 50, get_ringing_level),
                           Picture("ARGB", 70, 50).fill_rgb(make_solid_pattern(make_gray(0)), is_in_mask)};
  for (const int width : {0, 101}) {
    const Settings settings{.xpos = 9, .ypos = 4, .width = width, .color_preservation = 0.3};
    const ComponentSamples expected = reference::blend(in, make_patch(70, 50, is_in_mask), settings);
    for (const Picture& mask : masks)
      EXPECT_LE(compute_error_stats(run_with_mask(in, opaque, mask, settings), expected).max_error, 1)
          << mask.format().name;
  }
  EXPECT_LE(get_max_error(in, opaque, {}, kNextFrame), 1) << "The mask outlived its input";
}

TEST_P(BlendTest, MaskImageOfAnotherSizeCoversThePatch) {
  const Picture in = make_background("RGB", 100, 80);
  const Picture patch = make_patch(80, 60, [](int /*x*/, int /*y*/) { return 1; });
  const Rect hole{20, 12, 40, 36};
  const ComponentSamples expected =
      reference::blend(in, make_patch(80, 60, make_region_mask({&hole, 1})), {});
  for (const Size size : {Size{40, 30}, {240, 120}}) {
    const Picture mask = make_gray_picture("GRAY8", size.width, size.height, [&](int x, int y) {
      return hole.contains(x * 80 / size.width, y * 60 / size.height);
    });
    const Picture out = run_with_mask(in, patch, mask, {});
    EXPECT_LE(compute_error_stats(out, expected).mean_error, 0.2) << size.width;
  }
}

TEST_P(BlendTest, InpaintingMatchesTheReferenceInEveryFormat) {
  for_each_format_and_size([&](const char* format, int width, int height, int padding_samples) {
    const Rect regions[] = {
        {-4, 21, 19, 10}, {width - 37, height - 20, 30, 13}, {width - 20, height - 9, 50, 50}};
    Picture in = make_background(format, width, height, padding_samples);
    if (width == 101) in.set_interlaced();
    EXPECT_LE(
        compute_error_stats(run_with_inputs(in, {.regions = regions}, {.mode = Mode::kInpaint}, kNextFrame),
                            reference::inpaint(in, make_region_mask(regions)))
            .max_error,
        1);
  });
}

// The holes move between tiles, so that the tiles become active and inactive.
TEST_P(BlendTest, InpaintingFollowsAMovingMaskAndRegion) {
  const Picture in = make_background("I420", 400, 270);
  for (int frame = 0; frame < 8; ++frame) {
    const Rect region{static_cast<int>(380 * hash_noise(frame, 0)),
                      static_cast<int>(250 * hash_noise(frame, 1)), 31, 22};
    const auto is_in_mask = [&](int x, int y) { return is_in_disc(x, y, 55 * (frame - frame % 2), 120, 25); };
    const DevicePicture mask(executor(), make_gray_picture("GRAY8", 400, 270, is_in_mask));
    const Picture out =
        run_with_inputs(in, {.mask = {{mask.view(), frame % 2 == 1}}, .regions = {&region, 1}},
                        {.mode = Mode::kInpaint}, kNextFrame);
    EXPECT_LE(compute_error_stats(
                  out, reference::inpaint(
                           in, [&](int x, int y) { return is_in_mask(x, y) || region.contains(x, y); }))
                  .max_error,
              1)
        << frame;
    EXPECT_LE(operation().get_cycle_count(), 4) << frame;
  }
}

TEST_P(BlendTest, InpaintingContinuesALineAcrossTheHole) {
  const Picture in =
      make_gray_picture("GRAY8", 200, 80, [](int x, int /*y*/) { return x / 2 == 50 ? 1 : 0; });
  const Rect region{20, 20, 160, 40};
  const Picture out = run_with_inputs(in, {.regions = {&region, 1}}, {.mode = Mode::kInpaint}, kFirstFrame);
  EXPECT_GT(out.get_sample(0, 100, 40), 150);
  EXPECT_LT(out.get_sample(0, 96, 40), 10);
}

TEST_P(BlendTest, InpaintingTheWholeFrameGivesItsMean) {
  const Picture in = make_background("GRAY8", 90, 70);
  const Rect region{-10, -10, 1000, 1000};
  const Picture out = run_with_inputs(in, {.regions = {&region, 1}}, {.mode = Mode::kInpaint}, kFirstFrame);
  EXPECT_LE(compute_error_stats(out, {Channel(90, 70, in.get_channel(0).get_mean())}).max_error, 0.5);
}

TEST(BlendPlacement, OmittedSideKeepsTheDisplayAspectRatio) {
  const FrameView logo = Picture("GRAY8", 600, 794).get_layout();
  EXPECT_EQ(Blend::get_placement(logo, {.width = 130}), (Rect{0, 0, 130, 172}));
  EXPECT_EQ(Blend::get_placement(logo, {.height = 172}), (Rect{0, 0, 130, 172}));
  EXPECT_EQ(Blend::get_placement(logo, {.width = 130, .height = 50, .relative_pixel_aspect = 2}),
            (Rect{0, 0, 130, 50}));
  EXPECT_EQ(Blend::get_placement(logo, {.relative_pixel_aspect = 0.75}), (Rect{0, 0, 450, 794}));
  EXPECT_EQ(Blend::get_placement(logo, {.width = 130, .relative_pixel_aspect = 2}), (Rect{0, 0, 130, 86}));
}

TEST_P(BlendTest, SamplePatchesMatchTheReference) {
  CF_REQUIRE_SAMPLES();
  const auto load_rgba = [](const char* name) { return load_sample(std::string("blend/") + name, "RGBA"); };
  EXPECT_LE(
      get_max_error(load_rgba("one_background.jpg"), load_rgba("one_patch.png"), {.xpos = -50, .ypos = -150}),
      1);
  EXPECT_LE(
      get_max_error(load_rgba("two_background.png"), load_rgba("two_patch.png"), {.xpos = 130, .ypos = 130}),
      1);
  EXPECT_LE(get_max_error(load_rgba("bear_background.png"), load_rgba("bear_patch.png"),
                          {.mask = Blend::Mask::kWhite}),
            1);
}

TEST(BlendReference, MatchesTheSampleAfter800JacobiSteps) {
  CF_REQUIRE_SAMPLES();
  const ComponentSamples unconverged = reference::blend(
      load_sample("blend/bear_background.png", "RGB"), load_sample("blend/bear_patch.png", "RGB"),
      {.mask = Blend::Mask::kWhite, .white_threshold = 255}, 800);
  Picture truncated = load_sample("blend/bear_800_jacobi.png", "RGB");
  const ComponentSamples expected = truncated.get_samples();
  EXPECT_LE(compute_error_stats(truncated.set_samples(unconverged), expected).max_error, 1);
}

}  // namespace
}  // namespace cudafilters::test::blend_test
