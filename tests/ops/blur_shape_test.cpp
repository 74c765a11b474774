// Elliptical regions and mask images.
#include <random>

#include "ops/fixture.h"

namespace cudafilters::test::blur_shape_test {
namespace {

using Method = Blur::Method;
using Mode = Blur::RegionMode;

class BlurShapeTest : public OperationTest<Blur> {
 protected:
  Picture run_blur(const Picture& in, const Settings& settings, std::span<const Rect> regions,
                   const BlurShapes& shapes) {
    return run_operation(in, make_blank_like(in),
                         Blur::get_access_region(in.get_layout(), settings, regions, shapes),
                         [&](const FrameView& in_view, const FrameView& out_view) {
                           operation().process(in_view, out_view, settings, regions, shapes);
                         });
  }

  Picture run_with_mask(const Picture& in, const Picture& mask, const Settings& settings,
                        std::span<const Rect> regions = {}) {
    const DevicePicture device_mask(executor(), mask);
    operation().set_mask(device_mask.view(), false);
    return run_blur(in, settings, regions, {.has_mask = true});
  }
};
CF_INSTANTIATE_FOR_EXECUTORS(BlurShapeTest);

Picture make_white_frame(int width, int height) {
  return Picture("RGB", width, height).fill_rgb(make_solid_pattern(make_gray(1)));
}

// Stretches `weights` to `size` by bilinear interpolation between pixel centres.
Channel stretch_weights(const Channel& weights, Size size) {
  return Channel::generate(size.width, size.height, [&](int x, int y) {
    const double u = (x + 0.5) * weights.width / size.width - 0.5;
    const double v = (y + 0.5) * weights.height / size.height - 0.5;
    const auto sample_row = [&](int row) {
      const int column = static_cast<int>(std::floor(u));
      return std::lerp(weights.at_clamped(column, row), weights.at_clamped(column + 1, row), u - column);
    };
    const int row = static_cast<int>(std::floor(v));
    return std::lerp(sample_row(row), sample_row(row + 1), v - row);
  });
}

TEST_P(BlurShapeTest, RandomEllipsesAreCoveredAndTheirSurroundingsAreUnchanged) {
  std::mt19937 random(21);  // NOLINT(bugprone-random-generator-seed): the test is reproducible
  const auto draw = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  const Picture in = make_white_frame(150, 90);
  for (const int region_count : {1, 1, 1, 3, 20}) {
    std::vector<Rect> regions;
    std::vector<Size> radii;
    for (int i = 0; i < region_count; ++i) {
      radii.push_back({draw(4, 40), draw(4, 30)});
      regions.push_back({draw(-20, 130), draw(-20, 70), 2 * radii[i].width, 2 * radii[i].height});
    }
    const auto is_in_any_ellipse = [&](int x, int y, double margin) {
      bool is_inside = false;
      for (int i = 0; i < region_count; ++i) {
        is_inside |= std::hypot((x + 0.5 - regions[i].x - radii[i].width) / (radii[i].width + margin),
                                (y + 0.5 - regions[i].y - radii[i].height) / (radii[i].height + margin)) <= 1;
      }
      return is_inside;
    };
    const Picture out = run_blur(in, {.method = Method::kFill, .region_mode = Mode::kInside}, regions,
                                 {.corner_radii = radii});
    for (int i = 0; i < 150 * 90; ++i) {
      if (is_in_any_ellipse(i % 150, i / 150, 0)) ASSERT_EQ(out.get_sample(1, i % 150, i / 150), 0) << i;
      if (!is_in_any_ellipse(i % 150, i / 150, 1)) ASSERT_EQ(out.get_sample(1, i % 150, i / 150), 255) << i;
    }
  }
}

TEST_P(BlurShapeTest, FeatheredDiscMatchesTheReferenceInsideAndOutside) {
  const Picture in = Picture("NV12", 400, 320).fill_rgb(make_textured_pattern());
  const Rect regions[] = {{50, 10, 300, 300}};
  const Size radii[] = {{150, 150}};
  const Channel weights = Channel::generate(400, 320, [](int x, int y) {
    return clamp(1 - (std::hypot(x + 0.5 - 200, y + 0.5 - 160) - 150) / 4, 0.0, 1.0);
  });
  for (const Mode mode : {Mode::kInside, Mode::kOutside}) {
    const Settings settings{.sigma = 2, .region_mode = mode, .feather = 3, .roi_sigma = 0};
    // Within half a pixel of the bounding box, the feather is that of the rectangle.
    const Channel limited_weights = Channel::generate(400, 320, [&](int x, int y) {
      return min(weights.at(x, y),
                 max(1 - std::hypot(x - clamp(x, 50, 349), y - clamp(y, 10, 309)) / 4, 0.0));
    });
    EXPECT_LE(compute_error_stats(run_blur(in, settings, regions, {.corner_radii = radii}),
                                  reference::blur(in, settings, {}, &limited_weights))
                  .max_error,
              1);
  }
}

TEST_P(BlurShapeTest, MaskOfAnySizeMatchesTheReference) {
  const Rect regions[] = {{100, 60, 20, 20}};
  for (const Size mask_size : {Size{130, 90}, {37, 21}, {333, 200}, {1, 1}}) {
    // A disc with a ramp, in steps that 8 bits represent exactly.
    const Channel weights = Channel::generate(mask_size.width, mask_size.height, [&](int x, int y) {
      const double radius = std::hypot((x + 0.5) / mask_size.width - 0.4, (y + 0.5) / mask_size.height - 0.4);
      return std::round(clamp((0.3 - radius) * 30, 0.0, 5.0)) / 5;
    });
    const Picture mask = Picture("RGB", mask_size.width, mask_size.height).fill_rgb([&](int x, int y) {
      return make_gray(weights.at(x, y));
    });
    const Channel stretched = stretch_weights(weights, {130, 90});
    for (const char* format : {"NV12", "YUY2", "P010_10LE"}) {
      const Picture in = Picture(format, 130, 90).fill_rgb(make_textured_pattern());
      for (const Settings& settings : {Settings{.sigma = 3, .region_mode = Mode::kInside, .roi_sigma = 0},
                                       Settings{.sigma = 3, .region_mode = Mode::kOutside},
                                       Settings{.method = Method::kFill, .region_mode = Mode::kOutside}}) {
        EXPECT_LE(compute_error_stats(run_with_mask(in, mask, settings, regions),
                                      reference::blur(in, settings, regions, &stretched))
                      .max_error,
                  1)
            << mask_size.width << ' ' << format << ' ' << static_cast<int>(settings.region_mode);
      }
    }
  }
}

TEST_P(BlurShapeTest, RectangularMaskEqualsARegionInEveryMaskFormat) {
  const Picture in = Picture("NV12", 96, 64).fill_rgb(make_textured_pattern());
  const Rect zone[] = {{20, 10, 44, 32}};
  const Settings settings{.region_mode = Mode::kInside};
  const Picture expected = run_blur(in, settings, zone, {});
  for (const PixelFormat& format : get_pixel_formats()) {
    const Picture mask = Picture(format.name, 96, 64, 1).fill_rgb([&](int x, int y) {
      return make_gray(zone[0].contains(x, y) ? 0.98 : 0.02);
    });
    EXPECT_TRUE(samples_equal(run_with_mask(in, mask, settings), expected)) << format.name;
  }
  const Picture black_on_transparent =
      Picture("RGBA", 96, 64).fill_rgb(make_solid_pattern(make_gray(0)), [&](int x, int y) {
        return zone[0].contains(x, y) ? 1.0 : 0.0;
      });
  EXPECT_TRUE(samples_equal(run_with_mask(in, black_on_transparent, settings), expected));
}

TEST_P(BlurShapeTest, BlackMaskSelectsNothing) {
  const Picture in = Picture("NV12", 96, 64).fill_rgb(make_textured_pattern());
  const Picture mask = Picture("RGB", 8, 8).fill_rgb(make_solid_pattern(make_gray(0)));
  EXPECT_TRUE(samples_equal(run_with_mask(in, mask, {.region_mode = Mode::kInside}), in));
  EXPECT_LE(
      compute_error_stats(run_with_mask(in, mask, {.region_mode = Mode::kOutside}), reference::blur(in, {}))
          .max_error,
      1);
}

}  // namespace
}  // namespace cudafilters::test::blur_shape_test
