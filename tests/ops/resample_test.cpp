#include "ops/resample/resample.h"

#include "ops/fixture.h"
#include "reference/resample.h"

namespace cudafilters::test::resample_test {
namespace {

using reference::resample_rows;

ComponentSamples resample_reference(const Picture& in, const FrameView& out,
                                    const Resample::Settings& settings) {
  const auto resample_channel = [&](const Channel& channel, int c) {
    const Channel transposed = resample_rows(
        channel, out.get_column_count(c),
        {settings.x, (settings.width > 0 ? settings.width : in.width()) / out.width,
         1 << in.format().get_shift_x(c), 1 << out.format.get_shift_x(c), 1,
         settings.input_siting.is_horizontally_cosited, settings.output_siting.is_horizontally_cosited});
    return resample_rows(
        transposed, out.get_row_count(c),
        {settings.y, (settings.height > 0 ? settings.height : in.height()) / out.height,
         1 << in.format().get_shift_y(c), 1 << out.format.get_shift_y(c),
         in.get_layout().interlaced && channel.height > 1 ? 2 : 1,
         settings.input_siting.is_vertically_cosited, settings.output_siting.is_vertically_cosited});
  };
  ComponentSamples codes = in.get_samples();
  const Channel alpha = in.format().has_alpha ? codes[3] : Channel();
  for (int c = 0; c < in.format().components; ++c) {
    const bool premultiplies = in.format().has_alpha && c < 3;
    if (premultiplies)
      std::ranges::transform(codes[c].values, alpha.values, codes[c].values.begin(), std::multiplies());
    codes[c] = resample_channel(codes[c], c);
    if (premultiplies)
      std::ranges::transform(codes[c].values, resample_channel(alpha, 3).values, codes[c].values.begin(),
                             std::divides());
  }
  return codes;
}

class ResampleTest : public OperationTest<Resample> {
 protected:
  Picture resample(const Picture& in, Size size, const Settings& settings = {},
                   const char* format = nullptr) {
    const DevicePicture source(executor(), in);
    DevicePicture target(executor(),
                         Picture(format != nullptr ? format : in.format().name, size.width, size.height, 1));
    operation().process(source.view(), target.view(), settings);
    EXPECT_TRUE(target.download().is_padding_intact());
    return target.download();
  }

  double get_max_error(const Picture& in, Size size, const Settings& settings = {},
                       const char* format = nullptr) {
    const Picture out = resample(in, size, settings, format);
    return compute_error_stats(out, resample_reference(in, out.get_layout(), settings)).max_error;
  }
};
CF_INSTANTIATE_FOR_EXECUTORS(ResampleTest);

double get_translucent_alpha(int x, int y) { return 0.4 + 0.6 * hash_noise(x, y); }

TEST_P(ResampleTest, MatchesTheReferenceInEveryFormat) {
  for_each_format_and_size([&](const char* format, int width, int height, int padding_samples) {
    const Picture in = Picture(format, width, height, padding_samples)
                           .fill_rgb(make_textured_pattern(), get_translucent_alpha);
    EXPECT_LE(get_max_error(in, {width < 160 ? 139 : 45, 29}), 0.6);
  });
}

// The frames span several tiles, and the ratios include those at which the GPU changes kernels.
TEST_P(ResampleTest, EveryRatioMatchesTheReference) {
  for (const char* format : {"P010_10LE", "I420", "RGB", "xRGB"}) {
    const Picture in = Picture(format, 701, 150, 1).fill_rgb(make_textured_pattern());
    for (const double ratio : {0.6, 1.0, 1.5, 2.0, 3.0, 4.9, 8.7, 9.1})
      EXPECT_LE(get_max_error(in, {static_cast<int>(701 / ratio), static_cast<int>(150 / ratio)}), 0.6)
          << format << ' ' << ratio;
  }
}

TEST_P(ResampleTest, RandomWindowsSitingsAndFieldsMatchTheReference) {
  for (int seed = 0; seed < 60; ++seed) {
    auto get_random = [&, index = 0](double limit) mutable { return limit * hash_noise(seed, ++index); };
    const auto get_random_size = [&] {
      return Size{1 + static_cast<int>(get_random(200)), 1 + static_cast<int>(get_random(60))};
    };
    const Size size = get_random_size();
    Picture in(
        get_pixel_formats()[static_cast<size_t>(get_random(static_cast<double>(get_pixel_formats().size())))]
            .name,
        size.width, size.height, 1);
    if (seed % 3 == 0) in.set_interlaced();
    const Settings settings{.x = get_random(size.width / 2.0),
                            .y = get_random(size.height / 2.0),
                            .width = get_random(size.width / 2.0),
                            .height = get_random(size.height / 2.0),
                            .input_siting = {get_random(2) < 1, get_random(2) < 1},
                            .output_siting = {get_random(2) < 1, get_random(2) < 1}};
    EXPECT_LE(get_max_error(in.fill_rgb(make_textured_pattern(seed), get_translucent_alpha),
                            get_random_size(), settings),
              0.6)
        << seed;
  }
}

TEST_P(ResampleTest, AChangeOfSubsamplingMatchesTheReference) {
  for (const auto& [from, to] : {std::pair{"NV12", "Y444"}, {"Y444", "I420"}, {"YUY2", "Y444"}}) {
    const Picture in = Picture(from, 150, 46).fill_rgb(make_textured_pattern());
    for (const Size size : {Size{150, 46}, {67, 21}})
      EXPECT_LE(get_max_error(in, size, {}, to), 0.6) << from << ' ' << size.width;
  }
}

TEST_P(ResampleTest, PixelsOutsideTheOutputAreaAreBlack) {
  for (const bool is_interlaced : {false, true}) {
    Picture in = Picture("NV12", 200, 60).fill_rgb(make_textured_pattern(0, 0.2, 1));
    if (is_interlaced) in.set_interlaced();
    const Rect area{140, 12, 90, 20};
    const ComponentSamples inner =
        resample_reference(in, Picture("NV12", area.width, area.height).get_layout(), {});
    const Picture out = resample(in, {300, 44}, {.output_area = area});
    ComponentSamples expected;
    for (int c = 0; c < 3; ++c) {
      const Rect samples = area.to_subsampled(c > 0 ? 1 : 0, c > 0 ? 1 : 0);
      expected.push_back(Channel::generate(c > 0 ? 150 : 300, c > 0 ? 22 : 44, [&](int x, int y) {
        return samples.contains(x, y) ? inner[c].at(x - samples.x, y - samples.y) : c > 0 ? 128 : 16;
      }));
    }
    EXPECT_LE(compute_error_stats(out, expected).max_error, 0.6);
  }
}

TEST_P(ResampleTest, ARatioBeyondOneChunkMatchesTheReference) {
  EXPECT_LE(get_max_error(Picture("NV12", 4001, 40).fill_rgb(make_textured_pattern()), {3, 2}), 0.6);
}

TEST_P(ResampleTest, TheSameSizeIsBitExact) {
  const Picture in = Picture("P010_10LE", 201, 37).fill_rgb(make_textured_pattern());
  EXPECT_TRUE(samples_equal(resample(in, {201, 37}), in));
}

TEST_P(ResampleTest, DetailAboveTheOutputsNyquistFrequencyDoesNotAlias) {
  const Picture in = Picture("GRAY8", 600, 8).fill_rgb([](int x, int /*y*/) {
    return make_gray(0.5 + 0.5 * std::sin(1.4 * x));
  });
  const Picture out = resample(in, {130, 2});
  for (int x = 2; x < 128; ++x) EXPECT_NEAR(out.get_sample(0, x, 0), 127.5, 3) << x;
}

TEST_P(ResampleTest, CositedChromaStaysAlignedWithLuma) {
  // Each sample holds 100 times its position in pixels.
  const auto make_ramp = [](int step) {
    return Channel::generate(256 / step, 8 / step, [=](int x, int /*y*/) { return 100.0 * step * x; });
  };
  const Picture out =
      resample(Picture("P016_LE", 256, 8).set_samples({make_ramp(1), make_ramp(2), make_ramp(2)}), {64, 2});
  for (int x = 3; x < 29; ++x) EXPECT_NEAR(out.get_sample(1, x, 0), out.get_sample(0, 2 * x, 0), 1) << x;
}

TEST_P(ResampleTest, TransparentColorDoesNotBleed) {
  const Picture in = Picture("RGBA", 64, 8)
                         .fill_rgb([](int x, int /*y*/) { return x < 31 ? Rgb{0, 0.4, 0} : Rgb{1, 0, 1}; },
                                   [](int x, int /*y*/) { return x < 31 ? 1 : 0; });
  const Picture out = resample(in, {20, 3});
  for (int x = 0; x < 20; ++x) {
    if (out.get_sample(3, x, 1) > 0) EXPECT_EQ((Rgb{0, 102, 0}), reference::get_pixel_codes(out, x, 1)) << x;
  }
}

}  // namespace
}  // namespace cudafilters::test::resample_test
