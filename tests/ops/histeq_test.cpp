#include <algorithm>
#include <set>

#include "ops/histeq_fixture.h"

namespace cudafilters::test::histeq_test {
namespace {

using Method = HistEq::Method;
using Channels = HistEq::Channels;

double get_thermal_code(int x, int y) {
  return x == 0 && y < 2 ? 51241 + 940 * y : 51241 + 940 * make_textured_pattern()(x, y)[1];
}

using HistEqTest = HistEqFixture;
CF_INSTANTIATE_FOR_EXECUTORS(HistEqTest);

TEST_P(HistEqTest, MatchesTheReferenceInEveryFormat) {
  for_each_format_and_size([&](const char* format, int width, int height, int padding_samples) {
    if (width == 1) return;  // A single pixel is a constant frame
    const Picture in =
        Picture(format, width, height, padding_samples)
            .fill_rgb(make_textured_pattern(1, 0.1, 0.7), [](int x, int y) { return hash_noise(x, y); });
    EXPECT_LE(compute_errors(in, {}).max_error, 1);
    EXPECT_LE(compute_errors(in, {.method = Method::kGlobal}).max_error, 1);
  });
}

TEST_P(HistEqTest, ColorModesMatchTheReference) {
  for (const char* format : {"RGB", "BGRA", "ARGB64", "NV12", "UYVY", "I422_10LE"}) {
    const Picture in = Picture(format, 203, 131, 1).fill_rgb(make_textured_pattern(2, 0.1, 0.8));
    for (const Channels channels : {Channels::kLinked, Channels::kSeparate}) {
      for (const Method method : {Method::kClahe, Method::kGlobal}) {
        SCOPED_TRACE(testing::Message()
                     << format << ' ' << static_cast<int>(channels) << static_cast<int>(method));
        const ErrorStats errors =
            compute_errors(in, {.method = method, .channels = channels, .tiles_x = 3, .tiles_y = 2});
        // After conversion from YCbCr, a channel can round to either side of a bin edge.
        EXPECT_LE(errors.fraction_over_one, in.format().model == ColorModel::kRgb ? 0 : 1e-3);
        EXPECT_LT(errors.mean_error, 0.4);
      }
    }
  }
}

TEST_P(HistEqTest, AnyTilingMatchesTheReference) {
  const Picture in = Picture("GRAY8", 641, 513).fill_rgb(make_textured_pattern(3));
  for (const Settings& settings : {Settings{},
                                   {.tiles_x = 1, .tiles_y = 1},
                                   {.clip_limit = 0, .tiles_x = 5, .tiles_y = 3},
                                   {.clip_limit = 40, .tiles_x = 64, .tiles_y = 1},
                                   {.clip_limit = 0.5, .strength = 0.3}}) {
    EXPECT_LE(compute_errors(in, settings).max_error, 1);
  }
  EXPECT_LE(
      compute_errors(Picture("GRAY8", 5, 3).fill_rgb(make_textured_pattern()), {.tiles_x = 16, .tiles_y = 16})
          .max_error,
      1);
}

TEST_P(HistEqTest, ConcurrentStreamsDoNotChangeTheOutput) {
  const Picture in = Picture("GRAY8", 641, 513).fill_rgb(make_textured_pattern(3));
  const Picture expected = equalize(in, {});
  waiting_thread_count = 7;
  executor().synchronize();  // Reads the count
  const Picture out = equalize(in, {});
  waiting_thread_count = 0;
  EXPECT_TRUE(samples_equal(out, expected));
}

TEST_P(HistEqTest, HighBitDepthVideoMatchesIts8BitVersion) {
  for (const auto& [format, deep_format] :
       {std::pair{"I420", "I420_10LE"}, {"NV12", "P016_LE"}, {"AYUV", "AYUV64"}}) {
    const Picture in = Picture(format, 160, 96).fill_rgb(make_textured_pattern(5, 0, 0.06));
    const auto deepen = [&](const Picture& picture) {
      return Picture(deep_format, 160, 96).fill_rgb([&](int x, int y) {
        return reference::get_pixel_rgb(picture, x, y);
      });
    };
    for (const Method method : {Method::kClahe, Method::kGlobal, Method::kLinear}) {
      const Picture expected = deepen(equalize(in, {.method = method}));
      EXPECT_LE(
          compute_error_stats(equalize(deepen(in), {.method = method}), expected.get_samples()).max_error, 1)
          << deep_format << ' ' << static_cast<int>(method);
    }
  }
}

TEST_P(HistEqTest, HighBitDepthVideoKeepsItsPrecision) {
  const Picture ramp =
      Picture("P010_10LE", 800, 2).fill_rgb([](int x, int /*y*/) { return make_gray(0.2 + x / 4000.0); });
  const auto count_levels = [](const Picture& picture) {
    const Channel luma = picture.get_channel(0);
    return std::set(luma.values.begin(), luma.values.end()).size();
  };
  EXPECT_GE(count_levels(equalize(ramp, {.method = Method::kGlobal})), count_levels(ramp) - 8);
}

TEST_P(HistEqTest, LinearMethodAndInputBoundsMatchTheReference) {
  for (const char* format : {"GRAY8", "NV12", "BGRA", "P010_10LE", "GBR_12LE"}) {
    const Picture in = Picture(format, 70, 40).fill_rgb(make_textured_pattern(1, 0.2, 0.6));
    const int unit = 1 << (in.format().depth - 8);
    for (const Method method : {Method::kLinear, Method::kClahe}) {
      for (const auto& [low, high] :
           {std::pair{-1, -1}, {81 * unit, -1}, {-1, 119 * unit}, {140 * unit, 71 * unit}}) {
        EXPECT_LE(compute_errors(
                      in, {.method = method, .tiles_x = 2, .tiles_y = 2, .input_min = low, .input_max = high})
                      .max_error,
                  1)
            << format << ' ' << low << ' ' << high;
      }
    }
  }
}

TEST_P(HistEqTest, LimitedRangeStaysLimited) {
  const Picture in = Picture("NV12", 200, 100).fill_rgb(make_textured_pattern(4, -0.3, 1.3));
  ASSERT_LT(in.get_channel(0).get_min(), 16);
  EXPECT_LE(compute_errors(in, {}).max_error, 1);
  const Picture out = equalize(in, {.method = Method::kGlobal});
  EXPECT_EQ(out.get_channel(0).get_min(), 16);
  EXPECT_EQ(out.get_channel(0).get_max(), 235);
}

TEST_P(HistEqTest, ConstantFramesAndZeroStrengthAreUnchanged) {
  for (const PixelFormat& format : get_pixel_formats()) {
    for (const Channels channels : {Channels::kLuma, Channels::kLinked, Channels::kSeparate}) {
      for (const Rgb& color : {Rgb{}, Rgb{0.6, 0.3, 0.2}}) {
        const Picture in = Picture(format.name, 37, 21).fill_rgb(make_solid_pattern(color));
        EXPECT_TRUE(
            samples_equal(equalize(in, {.channels = channels, .tiles_x = 2, .tiles_y = 2}, kNextFrame), in))
            << format.name;
      }
    }
    const Picture single_pixel = Picture(format.name, 1, 1).fill_rgb(make_textured_pattern());
    EXPECT_TRUE(samples_equal(equalize(single_pixel, {.method = Method::kGlobal}), single_pixel))
        << format.name;
  }
  const Picture in = Picture("RGB", 64, 64).fill_rgb(make_textured_pattern());
  EXPECT_TRUE(samples_equal(equalize(in, {.strength = 0}), in));
}

TEST_P(HistEqTest, ThermalInputSpansTheOutputRangeWithoutANoiseLimit) {
  const Rect object{100, 100, 30, 30};
  const auto get_hot_object_code = [&](int x, int y) {
    return object.contains(x, y) ? 65535 : get_thermal_code(x, y);
  };
  const auto get_noisy_object_code = [&](int x, int y) {
    return object.contains(x, y) ? 65535 - 9000 * hash_noise(x, y) : get_thermal_code(x, y);
  };
  for (const auto& scene :
       {std::function(get_thermal_code), std::function<double(int, int)>(get_hot_object_code),
        std::function<double(int, int)>(get_noisy_object_code)}) {
    const Picture in = make_gray_picture("GRAY16_BE", 320, 256, scene);
    EXPECT_LE(compute_errors(in, {}, "GRAY8").max_error, 1);
    EXPECT_LE(compute_errors(in, {.max_noise = 0}, "GRAY8").max_error, 1);
    const Channel out = equalize(in, {.max_noise = 0}, kFirstFrame, "GRAY8").get_channel(0);
    const Channel background = Channel::generate(320, 90, [&](int x, int y) { return out.at(x, y); });
    EXPECT_LE(background.get_min(), 2);
    EXPECT_GE(background.get_max(), 240);
    if (in.get_sample(0, 115, 115) > 55000) EXPECT_GE(out.at(115, 115), 240);
  }
}

TEST_P(HistEqTest, SamplesOutsideTheInputRangeDoNotAffectTheLut) {
  const auto equalize_with_object = [&](double level) {
    return equalize(
               make_gray_picture("GRAY16_LE", 320, 256,
                                 [=](int x, int y) { return x >= 310 ? level : get_thermal_code(x, y); }),
               {.method = Method::kGlobal, .input_min = 51000, .input_max = 52500}, kFirstFrame, "GRAY8")
        .get_channel(0);
  };
  const Channel hot = equalize_with_object(60000);
  const Channel cold = equalize_with_object(100);
  EXPECT_EQ(hot.at(315, 9), 255);
  EXPECT_EQ(cold.at(315, 9), 0);
  for (int i = 0; i < 310 * 256; ++i) ASSERT_EQ(hot.at(i % 310, i / 310), cold.at(i % 310, i / 310));
  const Picture in = Picture("GRAY16_LE", 40, 40).fill_rgb(make_textured_pattern());
  EXPECT_TRUE(samples_equal(equalize(in, {.input_min = 40000, .input_max = 20000}),
                            equalize(in, {.input_min = 20000, .input_max = 40000})));
}

TEST_P(HistEqTest, CountsStayExactAbove16MillionPixels) {
  Picture in("GRAY8", 4224, 4096);
  std::fill(in.bytes().begin(), in.bytes().end(), 10);
  for (int i = 1; i <= 3; ++i) in.set_rounded_sample(0, 1000 * i, 1000 * i, 20 * i);
  const Picture out = equalize(in, {.method = Method::kGlobal});
  EXPECT_EQ(out.get_sample(0, 0, 0), 0);
  for (int i = 1; i <= 3; ++i) EXPECT_EQ(out.get_sample(0, 1000 * i, 1000 * i), 85 * i);
}

TEST_P(HistEqTest, SmoothingAttenuatesExposureAndContentSteps) {
  for (const char* format : {"GRAY8", "GRAY16_LE"}) {
    SCOPED_TRACE(format);
    const auto make_frame = [&](int code_offset, int object_width) {
      return make_gray_picture(format, 256, 128, [=](int x, int y) {
        return x < object_width ? 200 : std::round(40 + 70 * make_textured_pattern()(x, y)[1]) + code_offset;
      });
    };
    const auto measure_mean_change = [&](const Picture& next, const Settings& settings) {
      const auto get_background_mean = [](const Picture& out) {
        return Channel::generate(128, 128,
                                 [&](int x, int y) {
                                   return 255.0 * out.get_sample(0, x + 128, y) / out.format().get_max_code();
                                 })
            .get_mean();
      };
      const double previous_mean = get_background_mean(equalize(make_frame(0, 0), settings));
      return std::abs(get_background_mean(equalize(next, settings, kNextFrame)) - previous_mean);
    };
    const Settings smoothed{.clip_limit = 4, .tiles_x = 1, .tiles_y = 1};
    Settings unsmoothed = smoothed;
    unsmoothed.smoothing_time_ns = 0;
    EXPECT_LT(measure_mean_change(make_frame(8, 0), smoothed), 1.5);
    EXPECT_LT(measure_mean_change(make_frame(0, 40), smoothed),
              measure_mean_change(make_frame(0, 40), unsmoothed) / 4);
  }
}

TEST_P(HistEqTest, SceneCutAndStaticInputMatchTheUnsmoothedOutput) {
  for (const char* format : {"NV12", "P010_10LE"}) {
    const Picture bright = Picture(format, 128, 96).fill_rgb(make_textured_pattern(2, 0.5, 1));
    const Picture without_history = equalize(bright, {});
    EXPECT_LE(compute_error_stats(equalize(bright, {}, kNextFrame), without_history.get_samples()).max_error,
              0.25);
    equalize(Picture(format, 128, 96).fill_rgb(make_textured_pattern(1, 0, 0.3)), {});
    EXPECT_TRUE(samples_equal(equalize(bright, {}, kNextFrame), without_history));
  }
}

TEST_P(HistEqTest, LinkedChannelsMatchTheSampleOutputs) {
  CF_REQUIRE_SAMPLES();
  for (const std::string name : {"equalize/0", "equalize/1", "equalize/6"}) {
    const Picture out = equalize(load_sample(name + "_input.png", "RGB"),
                                 {.method = Method::kGlobal, .channels = Channels::kLinked});
    EXPECT_LT(compute_error_stats(out, load_sample(name + "_expected.png", "RGB").get_samples()).mean_error,
              2.5)
        << name;
  }
}

}  // namespace
}  // namespace cudafilters::test::histeq_test
