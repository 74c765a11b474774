#include <fstream>

#include "ops/tonemap_fixture.h"

namespace cudafilters::test::tonemap_test {
namespace {

CF_INSTANTIATE_FOR_EXECUTORS(ToneMapTest);

TEST_P(ToneMapTest, MatchesTheReferenceInEveryFormat) {
  for_each_format_and_size([&](const char* format, int width, int height, int padding_samples) {
    const Picture in = make_hdr_picture(format, width, height, make_textured_pattern(1, 0, 0.85),
                                        TransferFunction::kPq, padding_samples);
    EXPECT_LE(compute_errors(in, {}, get_8bit_format(in.format()).name, padding_samples).max_error, 1);
    EXPECT_LE(compute_errors(in, {}, format, padding_samples).max_error, 1);
    if (width != 101) return;
    EXPECT_LE(compute_errors(in, {.method = Method::kBt2390}, get_8bit_format(in.format()).name).max_error,
              1);
    for (const char* output : {"NV12", "P010_10LE", "RGBA"})
      EXPECT_LE(compute_errors(in, {}, output).max_error, 1) << output;
  });
}

TEST_P(ToneMapTest, EveryCurveMatchesTheReference) {
  for (const TransferFunction transfer : {TransferFunction::kPq, TransferFunction::kHlg}) {
    // Random colours from the whole RGB cube, most of them outside BT.709.
    const Picture in = make_hdr_picture(
        "Y444_10LE", 256, 128,
        [](int x, int y) { return Rgb{hash_noise(x, y, 1), hash_noise(x, y, 2), hash_noise(x, y, 3)}; },
        transfer);
    for (const Method method : kCurves) {
      SCOPED_TRACE(static_cast<int>(method));
      EXPECT_LE(compute_errors(in, {.method = method}, "Y444").max_error, 1);
      EXPECT_LE(compute_errors(in, {.method = method, .source_peak = 600, .target_peak = 100, .exposure = -1},
                               "RGBA")
                    .max_error,
                1);
      EXPECT_LE(
          compute_errors(in, {.method = method, .saturation = 1.4, .gamut_mode = ToneMap::GamutMode::kClip},
                         "Y444")
              .max_error,
          1);
      EXPECT_LE(compute_errors(in, {.method = method, .peak_percentile = 80}, "Y444").max_error, 1);
      // Desaturating a highlight raises a channel from 0, where the inverse 2.4 gamma has infinite slope.
      EXPECT_LT(compute_errors(in, {.method = method, .saturation = 1.3}, "Y444").fraction_over_one, 1e-3);
    }
  }
}

TEST_P(ToneMapTest, HistogramMethodsMatchTheReference) {
  for (const Method method : {Method::kHistogram, Method::kWard}) {
    for (const Picture& in : {make_hdr_picture("P010_10LE", 400, 300, make_textured_pattern(2, 0, 0.9)),
                              Picture("NV12", 400, 300).fill_rgb(make_textured_pattern(3))}) {
      const ErrorStats errors = compute_errors(in, {.method = method});
      EXPECT_LT(errors.fraction_over_one, 1e-3);  // Pixels on a bin edge
      EXPECT_LT(errors.mean_error, 0.3);
    }
  }
}

TEST_P(ToneMapTest, SubsampledPeakDetectionMatchesTheReference) {
  // At these sizes, peak detection samples 1/2 and 1/4 of the row pairs.
  for (const Point size : {Point{1024, 512}, {1366, 768}}) {
    if (size.x > 1024 && GetParam() == Backend::kChecked) continue;
    EXPECT_LE(compute_errors(make_hdr_picture("I420_10LE", size.x, size.y, make_textured_pattern(4, 0, 0.85)),
                             {}, "I420")
                  .max_error,
              1)
        << size.x;
  }
}

TEST_P(ToneMapTest, SubsampledPeakDetectionCoversAlternateRowPairs) {
  for (const int row : {500, 502}) {
    Picture in("GRAY16_LE", 1920, 1080, get_hdr_colorimetry("GRAY16_LE"));
    in.set_samples({Channel::generate(1920, 1080, [&](int x, int y) {
      const bool is_highlight = y >= row && y < row + 40 && (y - row) % 4 < 2;
      return 65535 * (is_highlight ? 0.9 : 0.7 * x / 1920);
    })});
    const Picture expected =
        run_tonemap(in, {.method = Method::kBt2390, .source_peak = reference::pq_to_nits(0.9)}, "GRAY8");
    EXPECT_LE(
        compute_error_stats(run_tonemap(in, {.method = Method::kBt2390}, "GRAY8"), expected.get_samples())
            .max_error,
        1)
        << row;
  }
}

TEST_P(ToneMapTest, EverySdrTransferFunctionMatchesTheReference) {
  for (const TransferFunction transfer :
       {TransferFunction::kBt1886, TransferFunction::kLinear, TransferFunction::kGamma18,
        TransferFunction::kGamma20, TransferFunction::kGamma22, TransferFunction::kGamma28,
        TransferFunction::kAdobeRgb, TransferFunction::kLog100, TransferFunction::kLog316}) {
    SCOPED_TRACE(static_cast<int>(transfer));
    const Colorimetry color{.full_range = true, .transfer = transfer};
    const Pattern ramp = [](int x, int y) { return Rgb{x / 255.0, y / 3.0, 0.5}; };
    EXPECT_LE(compute_errors(Picture("RGB", 256, 4, color).fill_rgb(ramp), {}, "RGBA").max_error, 1);
    for (const Picture& in : {Picture("RGB", 256, 4).fill_rgb(ramp),
                              make_hdr_picture("P010_10LE", 64, 32, make_textured_pattern(1, 0.3, 0.7))}) {
      const Picture blank("I420", in.width(), in.height(), color);
      const Picture out =
          run_operation(in, blank, AccessRegion::make_whole(in.get_layout(), false),
                        [&](const FrameView& in_view, const FrameView& out_view) {
                          operation().process(in_view, out_view, {.dither = false}, kFirstFrame);
                        });
      EXPECT_LE(compute_error_stats(out, reference::tonemap(in, out.get_layout(), {})).max_error, 1);
    }
  }
}

TEST_P(ToneMapTest, GrayRampIsMonotonicNeutralAndInRange) {
  for (const Method method : kCurves) {
    const Picture in =
        make_hdr_picture("P010_10LE", 877, 32, [](int x, int /*y*/) { return make_gray(x / 876.0); });
    const Picture out =
        run_tonemap(in, {.method = method, .source_peak = method == Method::kSpline ? 1e4 : 0});
    const Channel luma = out.get_channel(0);
    double previous_mean = 0;
    for (int x = 0; x < luma.width; ++x) {
      const double column =
          Channel::generate(1, 32, [&](int /*x*/, int y) { return luma.at(x, y); }).get_mean();
      ASSERT_GE(column, previous_mean) << x;
      if (x == 0) EXPECT_EQ(column, 16);
      previous_mean = column;
    }
    EXPECT_EQ(previous_mean, 235);
    EXPECT_EQ(luma.get_min(), 16);
    EXPECT_EQ(luma.get_max(), 235);
    for (const int c : {1, 2})
      EXPECT_TRUE(out.get_channel(c).get_min() == 128 && out.get_channel(c).get_max() == 128);
  }
}

TEST_P(ToneMapTest, FullAndLimitedRangeAgree) {
  Colorimetry full = get_hdr_colorimetry("P010_10LE");
  full.full_range = true;
  const Pattern ramp = [](int x, int /*y*/) { return make_gray(x / 300.0); };
  const Picture limited = run_tonemap(make_hdr_picture("P010_10LE", 256, 16, ramp), {});
  EXPECT_LE(compute_error_stats(run_tonemap(Picture("P010_10LE", 256, 16, full).fill_rgb(ramp), {}),
                                limited.get_samples())
                .max_error,
            1);
}

TEST_P(ToneMapTest, SourcePeakFollowsThePriorityOrder) {
  const Picture in = make_pq_ramp(5000);
  const auto matches_fixed_peak = [&](const Settings& settings, double peak) {
    return samples_equal(run_tonemap(in, settings), run_tonemap(in, {.source_peak = peak}));
  };
  EXPECT_TRUE(
      matches_fixed_peak({.peak_detection = false, .max_content_light = 600, .mastering_peak = 4000}, 600));
  EXPECT_TRUE(matches_fixed_peak({.peak_detection = false, .mastering_peak = 4000}, 4000));
  EXPECT_TRUE(matches_fixed_peak({.peak_detection = false, .mastering_peak = 0.1}, 1000));
  EXPECT_TRUE(matches_fixed_peak({.source_peak = 2000, .max_content_light = 600}, 2000));
  EXPECT_FALSE(matches_fixed_peak({.max_content_light = 600}, 600));
}

TEST_P(ToneMapTest, SmallHighlightDoesNotAffectOtherPixels) {
  const auto pattern = [](int x, int y) { return 600 * std::pow(make_textured_pattern()(x, y)[1], 3); };
  const Rect logo{40, 40, 12, 10};  // 0.05%
  const Picture baseline = run_tonemap(make_picture_from_nits(600, 400, pattern), {});
  Picture with_logo =
      run_tonemap(make_picture_from_nits(
                      600, 400, [&](int x, int y) { return logo.contains(x, y) ? 4000 : pattern(x, y); }),
                  {});
  for (int i = 0; i < 120; ++i)
    with_logo.set_rounded_sample(0, 40 + i % 12, 40 + i / 12,
                                 baseline.get_sample(0, 40 + i % 12, 40 + i / 12));
  EXPECT_LE(compute_error_stats(with_logo, baseline.get_samples()).max_error, 2);
}

TEST_P(ToneMapTest, HlgPreservesSceneLinearRatios) {
  // Signals 0.5 and 0.25 are scene light 1/12 and 1/48. A gamma on each channel would give 4^1.2 for the
  // ratio.
  Colorimetry color = get_hdr_colorimetry("RGBA64_LE", TransferFunction::kHlg);
  color.primaries = kBt709Primaries;
  const Picture out =
      run_tonemap(Picture("RGBA64_LE", 8, 8, color).fill_rgb(make_solid_pattern({0.5, 0.25, 0.25})),
                  {.method = Method::kClip}, "RGBA64_LE");
  const Rgb nits = reference::to_nits(out.color(), reference::get_pixel_rgb(out, 3, 3), 203);
  EXPECT_NEAR(nits[0] / nits[1], 4, 0.01);
  EXPECT_NEAR(nits[0], 1000 * std::pow(0.2126 / 12 + 0.7874 / 48, 0.2) / 12, 0.05);
}

TEST_P(ToneMapTest, BrightYellowKeepsItsHue) {
  const Rgb yellow =
      reference::from_nits(get_hdr_colorimetry("RGB"),
                           reference::convert_primaries({}, get_hdr_colorimetry("RGB"), {900, 800, 40}), 203);
  const Picture out =
      run_tonemap(make_hdr_picture("P010_10LE", 16, 16, make_solid_pattern(yellow)), {}, "RGBA");
  EXPECT_GT(out.get_sample(0, 4, 4), 250);
  EXPECT_LT(out.get_sample(2, 4, 4), 70);
}

TEST_P(ToneMapTest, FadeIsMonotonicAndSceneCutResetsThePeak) {
  double previous_mean = 255;
  for (int frame = 0; frame < 40; ++frame) {
    const double gain = std::pow(0.96, frame);
    const Picture in = make_picture_from_nits(
        128, 64, [&](int x, int y) { return gain * 3000 * std::pow(make_textured_pattern()(x, y)[1], 4); });
    const double mean =
        run_tonemap(in, {}, "NV12", frame == 0 ? kFirstFrame : kNextFrame).get_channel(0).get_mean();
    EXPECT_LT(mean, previous_mean);
    previous_mean = mean;
  }
  const Picture bright =
      make_picture_from_nits(128, 64, [](int x, int y) { return 4000 * make_textured_pattern(5)(x, y)[1]; });
  const Picture after_cut = run_tonemap(bright, {}, "NV12", kNextFrame);
  EXPECT_TRUE(samples_equal(after_cut, run_tonemap(bright, {})));
}

TEST_P(ToneMapTest, PeakSmoothingIsFrameRateIndependent) {
  const auto make_highlight_frame = [](double nits) {
    return make_picture_from_nits(128, 64, [=](int x, int y) { return y < 2 ? nits : 3.0 * x; });
  };
  const Picture bright_frame = make_highlight_frame(6400);
  for (const int rate : {10, 60}) {
    Picture out = run_tonemap(make_highlight_frame(400), {.method = Method::kBt2390});
    for (int frame = 0; frame < rate / 2; ++frame)
      out = run_tonemap(bright_frame, {.method = Method::kBt2390, .dither = false}, "NV12",
                        {kSecond / rate, false});
    const double peak = 6400 * std::pow(400.0 / 6400, std::exp(-1.0));
    EXPECT_LE(compute_error_stats(out, reference::tonemap(bright_frame, out.get_layout(),
                                                          {.method = Method::kBt2390, .source_peak = peak}))
                  .max_error,
              1);
  }
}

TEST_P(ToneMapTest, DitherPreservesTheMean) {
  const Picture in = make_picture_from_nits(64, 64, [](int /*x*/, int /*y*/) { return 20.5; });
  const Picture out = run_tonemap(in, {});
  EXPECT_NEAR(out.get_channel(0).get_mean(), reference::tonemap(in, out.get_layout(), {})[0].get_mean(),
              1.0 / 16);
  EXPECT_EQ(out.get_channel(0).get_max() - out.get_channel(0).get_min(), 1);
}

TEST_P(ToneMapTest, DetailRestoresTextureWithoutHalos) {
  const Picture in = make_picture_from_nits(256, 128, [](int x, int y) {
    return x < 128 ? 10 : (x + y) % 2 == 0 ? 900 : 700;
  });
  const Settings baseline{.method = Method::kBt2390, .source_peak = 1500, .dither = false};
  Settings detailed = baseline;
  detailed.detail = 1;
  const Channel without_detail = run_tonemap(in, baseline).get_channel(0);
  const Channel with_detail = run_tonemap(in, detailed).get_channel(0);
  EXPECT_GT(with_detail.at(200, 64) - with_detail.at(201, 64),
            2 * (without_detail.at(200, 64) - without_detail.at(201, 64)) + 2);
  for (int x = 0; x < 128; ++x) EXPECT_NEAR(with_detail.at(x, 64), without_detail.at(x, 64), 1);
}

TEST_P(ToneMapTest, HistogramMethodsIgnoreLetterboxAndFallBackOnLowContrast) {
  const Pattern pattern = make_textured_pattern(6, 0.1, 0.8);
  for (const Method method : {Method::kHistogram, Method::kWard}) {
    const Picture unboxed = run_tonemap(make_hdr_picture("P010_10LE", 128, 64, pattern), {.method = method});
    const Picture letterboxed = run_tonemap(
        make_hdr_picture("P010_10LE", 128, 128, [&](int x, int y) { return y < 64 ? pattern(x, y) : Rgb{}; }),
        {.method = method});
    EXPECT_EQ(
        Channel::generate(128, 64, [&](int x, int y) { return letterboxed.get_sample(0, x, y); }).values,
        unboxed.get_channel(0).values);
    EXPECT_EQ(letterboxed.get_sample(0, 9, 100), 16);
    for (const Pattern& low_contrast :
         {make_solid_pattern({}), make_solid_pattern(make_gray(0.5)), make_textured_pattern(1, 0.5, 0.51),
          make_textured_pattern(1, 0, 0.01)}) {
      const Picture in = make_hdr_picture("P010_10LE", 64, 64, low_contrast);
      EXPECT_TRUE(
          samples_equal(run_tonemap(in, {.method = method}), run_tonemap(in, {.method = Method::kBt2390})));
    }
  }
}

TEST_P(ToneMapTest, WardNeverRaisesContrast) {
  const auto nits = [](int x, int /*y*/) {
    return x < 900 ? 20 + x * 0.01 : std::pow(10, (x - 900) / 25.0 - 2);
  };
  const Picture out =
      run_tonemap(make_picture_from_nits(1024, 16, nits), {.method = Method::kWard}, "P010_10LE");
  const auto get_linear_output = [&](int x) { return std::pow((out.get_sample(0, x, 0) - 64) / 876.0, 2.4); };
  EXPECT_LE(get_linear_output(899) / get_linear_output(0), 1.02 * nits(899, 0) / nits(0, 0));
  EXPECT_GT(get_linear_output(899), get_linear_output(0));
}

TEST_P(ToneMapTest, WardPreservesContrastOfSparseHistograms) {
  const Picture out =
      run_tonemap(make_picture_from_nits(64, 16, [](int x, int /*y*/) { return 10 << (x / 16); }),
                  {.method = Method::kWard}, "P010_10LE");
  const auto get_linear_output = [&](int x) { return std::pow((out.get_sample(0, x, 0) - 64) / 876.0, 2.4); };
  EXPECT_NEAR(get_linear_output(63) / get_linear_output(0), 8, 0.2);
}

TEST_P(ToneMapTest, MemorialMatchesTheSampleOutput) {
  CF_REQUIRE_SAMPLES();
  Colorimetry color = get_hdr_colorimetry("RGBA64_LE");
  color.primaries = kBt709Primaries;
  Picture in("RGBA64_LE", 256, 384, color);
  std::ifstream(get_sample_path("hdr/memorial_256x384_pq.rgba64le"))
      .read(reinterpret_cast<char*>(in.bytes().data()), std::ssize(in.bytes()));
  const Settings settings{.method = Method::kHistogram,
                          .saturation = 2.4,
                          .gamut_mode = ToneMap::GamutMode::kClip,
                          .dither = false};
  EXPECT_LT(compute_error_stats(run_tonemap(in, settings, "RGB"),
                                load_sample("hdr/memorial_expected.png", "RGB").get_samples())
                .mean_error,
            0.5);
}

}  // namespace
}  // namespace cudafilters::test::tonemap_test
