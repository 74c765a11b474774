// HistEq::Method::kLowLight.
#include "ops/histeq_fixture.h"

namespace cudafilters::test::low_light_test {
namespace {

constexpr HistEq::Settings kLowLight{.method = HistEq::Method::kLowLight};

double get_mean_luma(const Picture& picture) {
  return Channel::generate(picture.width(), picture.height(),
                           [&](int x, int y) {
                             const Rgb rgb = reference::get_pixel_rgb(picture, x, y);
                             return 255 * (0.2126 * rgb[0] + 0.7152 * rgb[1] + 0.0722 * rgb[2]);
                           })
      .get_mean();
}

double get_mean_saturation(const Picture& picture) {
  return Channel::generate(picture.width(), picture.height(),
                           [&](int x, int y) {
                             const Rgb rgb = reference::get_pixel_rgb(picture, x, y);
                             return 1 - (max(reference::get_min_component(rgb), 0.0) + 1e-9) /
                                            (max(reference::get_max_component(rgb), 0.0) + 1e-9);
                           })
      .get_mean();
}

Picture scale_picture(const Picture& picture, const char* format, double gain) {
  return Picture(format, picture.width(), picture.height()).fill_rgb([&](int x, int y) {
    return reference::transform_channels(reference::get_pixel_rgb(picture, x, y),
                                         [&](double value) { return gain * value; });
  });
}

bool is_light(int x, int y) { return is_in_disc(x, y, 50, 30, 3); }

class LowLightTest : public HistEqFixture {
 protected:
  void expect_normal_level(const Picture& original) {
    for (const char* format : {"RGB", "I420", "P010_10LE"}) {
      const Picture out = equalize(scale_picture(original, format, 0.2), kLowLight);
      EXPECT_NEAR(get_mean_luma(out), 120, 30) << format;
      EXPECT_NEAR(get_mean_saturation(out) / get_mean_saturation(original), 1, 0.2) << format;
    }
    EXPECT_NEAR(get_mean_luma(equalize(original, kLowLight)), get_mean_luma(original), 4);
  }
};
CF_INSTANTIATE_FOR_EXECUTORS(LowLightTest);

TEST_P(LowLightTest, MatchesTheReferenceInEveryFormat) {
  for_each_format_and_size([&](const char* format, int width, int height, int padding_samples) {
    if (width == 160) return;  // The odd size covers it
    const Pattern dark = make_textured_pattern(1, -0.03, 0.15);
    const Picture in =
        Picture(format, width, height, padding_samples)
            .fill_rgb([&](int x, int y) { return is_light(x, y) ? Rgb{1, 0.9, 0.7} : dark(x, y); },
                      [](int x, int y) { return hash_noise(x, y); });
    EXPECT_LE(compute_errors(in, kLowLight).max_error, 1);
  });
}

TEST_P(LowLightTest, DarkSceneReachesANormalLevelAndKeepsItsSaturation) {
  expect_normal_level(Picture("RGB", 160, 96).fill_rgb(make_textured_pattern(2)));
}

TEST_P(LowLightTest, DarkPhotographsReachANormalLevelAndKeepTheirSaturation) {
  CF_REQUIRE_SAMPLES();
  for (const char* name : {"photos/kodim05.png", "photos/kodim23.png"}) {
    const Picture photograph = load_sample(name, "RGB");
    expect_normal_level(Picture("RGB", 256, 170).fill_rgb([&](int x, int y) {
      return reference::get_pixel_rgb(photograph, 3 * x, 3 * y);
    }));
  }
}

TEST_P(LowLightTest, PointLightsDoNotBloom) {
  const Picture in = make_gray_picture("GRAY8", 256, 128, [](int x, int y) {
    return 8 + 4000 / (1 + std::pow(std::hypot(x - 50, y - 60), 2));
  });
  const auto count_bright_pixels = [](const Picture& picture, double gain) {
    return std::ranges::count_if(picture.get_channel(0).values,
                                 [&](double code) { return gain * code > 200; });
  };
  const Picture out = equalize(in, kLowLight);
  const double gain = 1.0 * out.get_sample(0, 250, 60) / in.get_sample(0, 250, 60);
  EXPECT_GT(gain, 10);
  EXPECT_GT(count_bright_pixels(in, gain), 15 * count_bright_pixels(in, 1));
  EXPECT_LT(count_bright_pixels(out, 1), 2.5 * count_bright_pixels(in, 1));
}

TEST_P(LowLightTest, GainIsSmoothedExceptAtACut) {
  const auto make_frame = [](int object_width, double level) {
    return make_gray_picture("GRAY8", 256, 32,
                             [=](int x, int /*y*/) { return x < object_width ? 0 : level; });
  };
  const auto process_second = [&](const Picture& in, FrameTime time) {
    equalize(make_frame(0, 20), kLowLight);
    return equalize(in, kLowLight, time).get_sample(0, 255, 0);
  };
  const int steady_code = process_second(make_frame(0, 20), kNextFrame);
  EXPECT_LT(process_second(make_frame(64, 20), kNextFrame) - steady_code,
            (process_second(make_frame(64, 20), kFirstFrame) - steady_code) / 4);
  EXPECT_EQ(process_second(make_frame(0, 140), kNextFrame), 140);
}

TEST_P(LowLightTest, Gray16ConvertsToGray8) {
  const Picture in = Picture("GRAY16_LE", 50, 40).fill_rgb(make_textured_pattern(1, 0, 0.15));
  EXPECT_NEAR(get_mean_luma(equalize(in, kLowLight, kFirstFrame, "GRAY8")),
              get_mean_luma(equalize(in, kLowLight)), 0.1);
}

}  // namespace
}  // namespace cudafilters::test::low_light_test
