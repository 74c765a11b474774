#include "ops/fixture.h"

namespace cudafilters::test::blur_test {
namespace {

using Method = Blur::Method;
using Mode = Blur::RegionMode;
using Regions = std::vector<Rect>;

// Black and white blocks of several sizes, which are the worst case for an approximated Gaussian.
Rgb get_block_color(int x, int y) {
  const int size = 1 << (x / 97 + y / 61) % 6;
  return {std::round(hash_noise(x / size, y / size)), std::round(hash_noise(x / size, y / 40)),
          make_textured_pattern()(x, y)[2]};
}

double get_block_alpha(int x, int y) { return clamp(3 * hash_noise(x / 19, y / 13, 9) - 1, 0.0, 1.0); }

class BlurTest : public OperationTest<Blur> {
 protected:
  Picture run_blur(const Picture& in, const Settings& settings, const Regions& regions = {}) {
    return run_operation(in, make_blank_like(in), Blur::get_access_region(in.get_layout(), settings, regions),
                         [&](const FrameView& in_view, const FrameView& out_view) {
                           operation().process(in_view, out_view, settings, regions);
                         });
  }

  // For a format with alpha, weights the colour error by the expected alpha.
  ErrorStats compute_errors(const Picture& in, const Settings& settings, const Regions& regions = {}) {
    const Picture out = run_blur(in, settings, regions);
    ComponentSamples expected = reference::blur(in, settings, regions);
    for (int c = 0; c < 3 && in.format().has_alpha; ++c) {
      expected[c] = Channel::generate(in.width(), in.height(), [&](int x, int y) {
        return std::lerp(out.get_sample(c, x, y), expected[c].at(x, y),
                         expected[3].at(x, y) / in.format().get_max_code());
      });
    }
    return compute_error_stats(out, expected);
  }
};
CF_INSTANTIATE_FOR_EXECUTORS(BlurTest);

TEST_P(BlurTest, MatchesTheReferenceInEveryFormat) {
  for_each_format_and_size([&](const char* format, int width, int height, int padding_samples) {
    const Picture in =
        Picture(format, width, height, padding_samples).fill_rgb(make_textured_pattern(), get_block_alpha);
    for (const double sigma : {4.0, 8.0, 13.0})
      EXPECT_LE(compute_errors(in, {.sigma = sigma}).max_error, 1) << sigma;
  });
}

TEST_P(BlurTest, EverySigmaIsWithinOneCodeWithoutBias) {
  for (const Picture& in :
       {Picture("RGB", 64, 64).fill_rgb(get_block_color), Picture("RGBx", 587, 190).fill_rgb(get_block_color),
        Picture("GRAY8", 2300, 70).fill_rgb(get_block_color)}) {
    for (const double sigma :
         {0.3, 0.7, 1.038, 1.1, 2.225, 3.115, 4.005, 5.19, 5.99, 6.0, 10.0, 50.0, 300.0, 1000.0}) {
      SCOPED_TRACE(testing::Message() << in.width() << " wide, sigma " << sigma);
      const ErrorStats errors = compute_errors(in, {.sigma = sigma});
      EXPECT_LE(errors.max_error, 1);
      EXPECT_LT(errors.mean_error, 0.3);
      if (sigma > 0.5 && sigma < 100) EXPECT_LT(std::abs(errors.bias), 0.05);
    }
  }
}

// The input is the sum of a row and a column, so the expected output is the sum of two fast 1D references.
TEST_P(BlurTest, EverySigmaIsWithinOneCodeAt4K) {
  const auto get_bar_color = [](int x, int y) {
    return make_gray(hash_noise((x + y) / 3, 0) < 0.1 || hash_noise((x + y) / 150, 1) < 0.5 ? 0.49 : 0);
  };
  const Picture row = Picture("GRAY8", 3840, 1).fill_rgb(get_bar_color);
  const Picture column = Picture("GRAY8", 1, 2160).fill_rgb(get_bar_color);
  const auto add_row_and_column = [](const ComponentSamples& row_samples,
                                     const ComponentSamples& column_samples) {
    return ComponentSamples{Channel::generate(
        3840, 2160, [&](int x, int y) { return row_samples[0].at(x, 0) + column_samples[0].at(0, y); })};
  };
  const Picture in =
      Picture("GRAY8", 3840, 2160).set_samples(add_row_and_column(row.get_samples(), column.get_samples()));
  for (const double sigma : {0.3, 5.0, 40.0, 1000.0}) {
    const Settings settings{.sigma = sigma};
    EXPECT_LE(
        compute_error_stats(run_blur(in, settings), add_row_and_column(reference::blur(row, settings),
                                                                       reference::blur(column, settings)))
            .max_error,
        1)
        << sigma;
  }
}

// Fully opaque tiles use a separate code path.
TEST_P(BlurTest, TransparentHoleInOpaqueFrameMatchesTheReference) {
  const auto get_hole_alpha = [](int x, int y) { return Rect{190, 90, 12, 6}.contains(x, y) ? 0.0 : 1.0; };
  for (const char* format : {"RGBA", "ABGR"}) {
    const Picture in = Picture(format, 611, 203, 1).fill_rgb(get_block_color, get_hole_alpha);
    for (const double sigma : {0.8, 2.0, 5.9})
      EXPECT_LE(compute_errors(in, {.sigma = sigma}).max_error, 1) << format << ' ' << sigma;
  }
}

// These are the limits of the tensor-core filter's widest forms.
TEST_P(BlurTest, WideAndUnequalSigmasMatchTheReference) {
  for (const char* format : {"NV12", "YUY2", "P010_10LE", "I420_10LE", "ARGB"}) {
    const Picture in = Picture(format, 203, 77, 1).fill_rgb(get_block_color, get_block_alpha);
    for (const auto& [sigma, sigma_y] : {std::pair{4.0, 4.0}, {10, 10}, {1, 10}, {20, 5}, {20, 0}})
      EXPECT_LE(compute_errors(in, {.sigma = sigma, .sigma_y = sigma_y}).max_error, 1)
          << format << ' ' << sigma << ' ' << sigma_y;
  }
}

TEST_P(BlurTest, StripWithItsHaloMatchesTheWholeFrame) {
  constexpr int kFirstRow = 64, kRowCount = 32;
  Picture in = Picture("NV12", 48, 160).fill_rgb(get_block_color);
  for (const bool is_interlaced : {false, true}) {
    if (is_interlaced) in.set_interlaced();
    for (const Settings& settings :
         {Settings{}, {.sigma = 5.99}, {.method = Method::kExponential, .sigma = 3.99}}) {
      const int halo =
          round_up(Blur::get_access_region(in.get_layout(), settings, {}).strip_halo, Strip::kRowAlignment);
      const IndexRange rows{kFirstRow - halo, kRowCount + 2 * halo};
      const DevicePicture source(executor(), in);
      DevicePicture strip(executor(), in);
      operation().process(source.view().crop_rows(rows), strip.view().crop_rows(rows), settings, {});
      const ComponentSamples actual = strip.download().get_samples(),
                             expected = run_blur(in, settings).get_samples();
      for (int c = 0; c < 3; ++c) {
        const int shift = in.format().get_shift_y(c);
        const Channel errors = Channel::generate(actual[c].width, kRowCount >> shift, [&](int x, int y) {
          return std::abs(actual[c].at(x, (kFirstRow >> shift) + y) -
                          expected[c].at(x, (kFirstRow >> shift) + y));
        });
        EXPECT_EQ(errors.get_max(), 0) << settings.sigma << ' ' << c;
      }
    }
  }
}

TEST_P(BlurTest, MaximumWidthAndHeightMatchTheReference) {
  for (const Point size : {Point{kMaxFrameSide, 3}, Point{3, kMaxFrameSide}}) {
    const Picture in = Picture("GRAY8", size.x, size.y).fill_rgb(get_block_color);
    for (const Settings& settings :
         {Settings{}, {.sigma = 200}, {.method = Method::kExponential, .sigma = 30}})
      EXPECT_LE(compute_errors(in, settings).max_error, 1);
  }
}

TEST_P(BlurTest, EveryMethodMatchesTheReference) {
  for (const char* format : {"NV12", "UYVY", "ARGB", "RGB", "I420_10LE", "RGBA64_LE", "GRAY16_BE"}) {
    const Picture in = Picture(format, 211, 119, 1).fill_rgb(make_textured_pattern(), get_block_alpha);
    int index = 0;
    for (const Settings& settings : {Settings{.method = Method::kExponential, .sigma = 6},
                                     {.method = Method::kExponential, .sigma = 0.6, .sigma_y = 90},
                                     {.method = Method::kPixelate, .sigma = 5.4},
                                     {.method = Method::kPixelate, .sigma = 400, .sigma_y = 1},
                                     {.method = Method::kFill},
                                     {.sigma = 0, .sigma_y = 3},
                                     {.sigma = 40, .sigma_y = 0},
                                     {.sigma = 12, .sigma_y = 70}}) {
      EXPECT_LE(compute_errors(in, settings).max_error, 1) << format << ' ' << index++;
    }
    const Picture opaque = Picture(format, 211, 119).fill_rgb(make_textured_pattern());
    for (const double sigma : {1.5, 12.0})
      EXPECT_LE(compute_errors(opaque, {.sigma = sigma, .sharpen = 2}).max_error, 1) << format;
  }
}

TEST_P(BlurTest, ConstantFrameIsUnchanged) {
  for (const PixelFormat& format : get_pixel_formats()) {
    const Picture in =
        Picture(format.name, 70, 45).fill_rgb(make_solid_pattern({1, 0.4, 0.7}), [](int /*x*/, int /*y*/) {
          return 0.6;
        });
    for (const Method method : {Method::kGaussian, Method::kExponential, Method::kPixelate}) {
      for (const double sigma : {0.0, 3.0, 20.0, 1000.0}) {
        for (const double sigma_y : {-1.0, 2.0}) {
          EXPECT_TRUE(samples_equal(run_blur(in, {.method = method, .sigma = sigma, .sigma_y = sigma_y}), in))
              << format.name << ' ' << sigma << ' ' << sigma_y << ' ' << static_cast<int>(method);
        }
      }
    }
  }
}

TEST_P(BlurTest, TransparentColorDoesNotAffectOpaquePixels) {
  const auto is_opaque = [](int x, int y) { return is_in_disc(x, y, 64, 64, 20); };
  const Picture in =
      Picture("RGBA", 128, 128)
          .fill_rgb([&](int x, int y) { return is_opaque(x, y) ? make_gray(1) : Rgb{1, 0, 0}; }, is_opaque);
  for (const double sigma : {2.0, 9.0}) {
    const Picture out = run_blur(in, {.sigma = sigma});
    EXPECT_GT(out.get_sample(3, 64 + 22, 64), 0);
    for (int i = 0; i < 128 * 128; ++i) {
      if (out.get_sample(3, i % 128, i / 128) > 0) ASSERT_EQ(out.get_sample(1, i % 128, i / 128), 255);
    }
  }
}

TEST_P(BlurTest, InterlacedFieldsDoNotMix) {
  Picture stripes = Picture("GRAY8", 40, 41).fill_rgb([](int /*x*/, int y) { return make_gray(y % 2); });
  stripes.set_interlaced();
  EXPECT_TRUE(samples_equal(run_blur(stripes, {}), stripes));
  Picture in = Picture("I420", 120, 90).fill_rgb(get_block_color);
  in.set_interlaced();
  for (const Settings& settings : {Settings{}, {.sigma = 30}, {.method = Method::kPixelate}})
    EXPECT_LE(compute_errors(in, settings).max_error, 1);
}

TEST_P(BlurTest, RegionsMatchTheMaskedFullFrameBlur) {
  const Regions regions{{20, 30, 40, 36},   {300, 10, 30, 30}, {160, 180, 24, 40},
                        {340, 200, 40, 40}, {10, 200, 20, 20}, {40, 50, 36, 30}};
  for (const char* format : {"NV12", "YUY2", "BGRA", "P010_10LE"}) {
    const Picture in = Picture(format, 380, 240).fill_rgb(make_textured_pattern());
    for (const Method method : {Method::kGaussian, Method::kPixelate, Method::kFill}) {
      for (const Mode mode : {Mode::kInside, Mode::kOutside}) {
        for (const int feather : {0, 9}) {
          EXPECT_LE(compute_errors(in, {.method = method, .region_mode = mode, .feather = feather}, regions)
                        .max_error,
                    1)
              << format << ' ' << static_cast<int>(method) << static_cast<int>(mode) << feather;
        }
      }
    }
  }
}

TEST_P(BlurTest, OddRegionExpandsToChromaAlignment) {
  const Picture in = Picture("NV12", 64, 48).fill_rgb(make_textured_pattern(1, 0.3, 1));
  const Picture out = run_blur(in, {.method = Method::kFill, .region_mode = Mode::kInside},
                               {{11, 7, 10, 10}, {500, 0, 9, 9}, {3, 3, 0, 0}});
  for (int c = 0; c < 3; ++c) {
    const Rect covered = c == 0 ? Rect{10, 6, 12, 12} : Rect{5, 3, 6, 6};
    const Channel expected = Channel::generate(
        in.get_layout().get_column_count(c), in.get_layout().get_row_count(c), [&](int x, int y) {
          return !covered.contains(x, y) ? in.get_sample(c, x, y) : c == 0 ? 16 : 128;
        });
    EXPECT_EQ(out.get_channel(c).values, expected.values);
  }
}

TEST_P(BlurTest, ThousandRegionsMatchTheReferenceInPlace) {
  Regions regions;
  for (int i = 0; i < 1000; ++i)
    regions.push_back(
        {static_cast<int>(hash_noise(i, 1) * 340) - 20, static_cast<int>(hash_noise(i, 2) * 240) - 20, 6, 6});
  const Picture in = Picture("GRAY8", 300, 200).fill_rgb(get_block_color);
  const Settings settings{.region_mode = Mode::kInside};
  DevicePicture frame(executor(), in);
  operation().process(frame.view(), frame.view(), settings, regions);
  EXPECT_LE(compute_error_stats(frame.download(), reference::blur(in, settings, regions)).max_error, 1);
}

TEST_P(BlurTest, RedactionRemovesDetailAtAnyRegionSize) {
  for (const int size : {40, 600}) {
    // Facial features are about 1/6 of the face's width.
    const Picture in = Picture("GRAY8", 700, 700).fill_rgb([&](int x, int y) {
      return make_gray((x * 6 / size + y * 6 / size) % 2);
    });
    const Rect face{50, 50, size, size};
    for (const Settings& settings :
         {Settings{.sigma = 0, .region_mode = Mode::kInside},
          {.method = Method::kExponential, .sharpen = 3, .region_mode = Mode::kInside}}) {
      const Picture out = run_blur(in, settings, {face});
      const Channel face_center = Channel::generate(size / 2, size / 2, [&](int x, int y) {
        return out.get_sample(0, 50 + size / 4 + x, 50 + size / 4 + y);
      });
      EXPECT_LT(face_center.get_max() - face_center.get_min(), 8) << size;
    }
  }
}

TEST_P(BlurTest, ExcludedPixelsDoNotAffectTheBlur) {
  const Rect subject{30, 30, 20, 20};
  const Picture in = Picture("GRAY8", 80, 80).fill_rgb([&](int x, int y) {
    return make_gray(subject.contains(x, y) ? 1 : 0.2);
  });
  EXPECT_TRUE(samples_equal(run_blur(in, {.sigma = 10, .region_mode = Mode::kOutside}, {subject}), in));
}

TEST_P(BlurTest, OutsideMatchesTheReferenceAtAnySigma) {
  const Regions regions{{20, 16, 60, 72}, {84, 24, 40, 40}, {200, 100, 60, 80}};
  for (const char* format : {"NV12", "UYVY", "ARGB", "RGB", "RGBA64_LE", "GRAY16_BE"}) {
    Picture in = Picture(format, 231, 150, 1).fill_rgb(get_block_color, get_block_alpha);
    if (in.format().is_420()) in.set_interlaced();
    int index = 0;
    for (Settings settings : {Settings{.sigma = 1},
                              {.sigma = 5.9},
                              {.sigma = 25},
                              {.sigma = 2, .sigma_y = 12},
                              {.method = Method::kExponential, .sigma = 2},
                              {.method = Method::kExponential, .sigma = 9},
                              {.method = Method::kPixelate, .sigma = 1.4}}) {
      settings.region_mode = Mode::kOutside;
      settings.feather = index % 2 * 5;
      EXPECT_LE(compute_errors(in, settings, regions).max_error, 1) << format << ' ' << index;
      ++index;
    }
  }
  EXPECT_LE(compute_errors(Picture("I420", 231, 150).fill_rgb(make_textured_pattern()),
                           {.sigma = 2, .sharpen = 1, .region_mode = Mode::kOutside}, regions)
                .max_error,
            1);
}

// Only the strips around a large region use normalised convolution.
TEST_P(BlurTest, OutsideALargeRegionMatchesTheReference) {
  for (const char* format : {"I420", "YUY2", "ARGB", "GRAY16_LE"}) {
    Picture in = Picture(format, 471, 382, 1).fill_rgb(get_block_color, get_block_alpha);
    if (in.format().is_420()) in.set_interlaced();
    const Regions interior_regions{{38, 28, 390, 324}, {430, 100, 20, 20}};
    const Regions border_regions{{0, 52, 420, 400}};
    EXPECT_LE(compute_errors(in, {.sigma = 2, .region_mode = Mode::kOutside, .feather = 3}, interior_regions)
                  .max_error,
              1)
        << format;
    EXPECT_LE(compute_errors(in, {.sigma = 7, .region_mode = Mode::kOutside}, border_regions).max_error, 1)
        << format;
  }
}

// A frame of 1500 rows is filtered in several bands.
TEST_P(BlurTest, BandedFilteringMatchesTheReference) {
  const Picture in = Picture("GRAY8", 64, 1500).fill_rgb(get_block_color);
  for (const Settings& settings : {Settings{.method = Method::kExponential, .sigma = 7},
                                   {.sigma = 1, .sigma_y = 9},
                                   {.method = Method::kPixelate, .sigma = 2, .sigma_y = 0.5}})
    EXPECT_LE(compute_errors(in, settings).max_error, 1);
}

// With the weight planes of RegionMode::kOutside, a whole frame's carries exceed the workspace limit.
TEST_P(BlurTest, StripFilteringMatchesTheReference) {
  const Picture in = Picture("GRAY8", 610, 470).fill_rgb(get_block_color);
  for (const Settings& settings : {Settings{.sigma = 5.9, .sigma_y = 30, .region_mode = Mode::kOutside},
                                   {.sigma = 30, .sigma_y = 5.9, .region_mode = Mode::kOutside}})
    EXPECT_LE(compute_errors(in, settings, {{90, 80, 200, 150}, {310, 250, 220, 150}}).max_error, 1);
}

TEST_P(BlurTest, OnMissingAppliesToFramesWithoutRegions) {
  const Picture in = Picture("NV12", 64, 64).fill_rgb(make_textured_pattern());
  EXPECT_TRUE(samples_equal(run_blur(in, {.region_mode = Mode::kInside}), in));
  EXPECT_TRUE(
      samples_equal(run_blur(in, {.region_mode = Mode::kInside, .on_missing = Blur::OnMissing::kBlurFrame}),
                    run_blur(in, {.sigma = 16})));
}

}  // namespace
}  // namespace cudafilters::test::blur_test
