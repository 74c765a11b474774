// Compares each operation with its reference on pseudorandom sizes, formats, settings and content.
#include "ops/fixture.h"

namespace cudafilters::test::random_test {
namespace {

constexpr int kSeedCount = 60;

class RandomGenerator {
 public:
  explicit RandomGenerator(int seed) : seed_(seed) {}

  double draw_uniform(double low, double high) {
    return low + (high - low) * hash_noise(++draw_count_, seed_);
  }
  int draw_index(int count) { return static_cast<int>(draw_uniform(0, count)); }
  double draw_log_uniform(double low, double high) {
    return std::exp(draw_uniform(std::log(low), std::log(high)));
  }
  template <class Enum>
  Enum draw_enum(int count) {
    return static_cast<Enum>(draw_index(count));
  }

  Picture draw_picture(TransferFunction transfer = TransferFunction::kBt1886, bool may_interlace = true) {
    const char* format = get_pixel_formats()[draw_index(static_cast<int>(get_pixel_formats().size()))].name;
    Colorimetry color = transfer == TransferFunction::kBt1886 ? get_sdr_colorimetry(format)
                                                              : get_hdr_colorimetry(format, transfer);
    color.full_range = color.full_range || draw_index(3) == 0;
    const Point size{static_cast<int>(draw_log_uniform(2, 300)), static_cast<int>(draw_log_uniform(2, 200))};
    Picture picture(format, size.x, size.y, color, draw_index(4));
    if (may_interlace && seed_ % 2 == 1) picture.set_interlaced();
    const double low = draw_uniform(0, 0.5);
    const Pattern pattern = make_textured_pattern(seed_, low, low + draw_log_uniform(0.05, 0.5));
    return picture.fill_rgb(pattern);
  }

 private:
  int seed_;
  int draw_count_ = 0;
};

template <class Operation>
class RandomTest : public OperationTest<Operation> {
 protected:
  template <class DrawSettings, class ComputeExpected>
  void expect_matches_reference(DrawSettings draw_settings, ComputeExpected compute_expected,
                                TransferFunction transfer = TransferFunction::kBt1886) {
    for (int seed = 0; seed < kSeedCount; ++seed) {
      RandomGenerator generator(seed);
      const Picture in = generator.draw_picture(transfer, !std::is_same_v<Operation, Saliency>);
      const typename Operation::Settings settings = draw_settings(generator);
      Picture blank(in.format().name, in.width(), in.height(),
                    in.color().is_hdr() ? get_sdr_colorimetry(in.format().name) : in.color(), 1);
      if (in.get_layout().interlaced) blank.set_interlaced();
      const Picture out = this->run_operation(
          in, blank, Operation::get_access_region(in.get_layout(), blank.get_layout(), settings),
          [&](const FrameView& in_view, const FrameView& out_view) {
            this->operation().process(in_view, out_view, settings, this->kFirstFrame);
          });
      EXPECT_LE(compute_error_stats(out, compute_expected(in, out.get_layout(), settings)).max_error, 1)
          << seed << ' ' << in.format().name;
    }
  }
};

using RandomToneMap = RandomTest<ToneMap>;
TEST_P(RandomToneMap, MatchesTheReference) {
  for (const TransferFunction transfer : {TransferFunction::kPq, TransferFunction::kHlg}) {
    expect_matches_reference(
        [](RandomGenerator& generator) {
          return Settings{.method = generator.draw_index(2) == 0 ? ToneMap::Method::kSpline
                                                                 : generator.draw_enum<ToneMap::Method>(6),
                          .source_peak = generator.draw_index(2) * generator.draw_log_uniform(100, 10000),
                          .target_peak = generator.draw_log_uniform(80, 1000),
                          .exposure = generator.draw_uniform(-2, 2),
                          .gamut_mode = generator.draw_enum<ToneMap::GamutMode>(2),
                          .dither = false};
        },
        reference::tonemap, transfer);
  }
}
CF_INSTANTIATE_FOR_EXECUTORS(RandomToneMap);

using RandomHistEq = RandomTest<HistEq>;
TEST_P(RandomHistEq, MatchesTheReference) {
  expect_matches_reference(
      [](RandomGenerator& generator) {
        return Settings{.method = generator.draw_enum<HistEq::Method>(4),
                        .clip_limit = generator.draw_log_uniform(0.5, 50),
                        .tiles_x = 1 + generator.draw_index(12),
                        .tiles_y = 1 + generator.draw_index(12),
                        .strength = generator.draw_uniform(0, 1),
                        .max_noise = generator.draw_log_uniform(1, 30)};
      },
      reference::histeq);
}
CF_INSTANTIATE_FOR_EXECUTORS(RandomHistEq);

using RandomDenoise = OperationTest<Denoise>;
TEST_P(RandomDenoise, MatchesTheReference) {
  for (int seed = 0; seed < kSeedCount; ++seed) {
    RandomGenerator generator(seed);
    const Picture in = generator.draw_picture();
    const Settings settings{.strength = generator.draw_uniform(0.1, 2),
                            .noise = generator.draw_log_uniform(1, 30)};
    const Picture out =
        run_operation(in, make_blank_like(in), Denoise::get_access_region(in.get_layout(), settings),
                      [&](const FrameView& in_view, const FrameView& out_view) {
                        operation().process(in_view, out_view, settings, kFirstFrame);
                      });
    EXPECT_LE(compute_error_stats(out, reference::denoise({&in, 1}, settings)).max_error, 1)
        << "seed " << seed;
  }
}
CF_INSTANTIATE_FOR_EXECUTORS(RandomDenoise);

using RandomSaliency = RandomTest<Saliency>;
TEST_P(RandomSaliency, MatchesTheReference) {
  expect_matches_reference(
      [](RandomGenerator& generator) {
        return Settings{.intensity_weight = generator.draw_uniform(0, 2),
                        .color_weight = generator.draw_uniform(0, 2),
                        .orientation_weight = generator.draw_uniform(0, 2),
                        .normalization = Saliency::Normalization::kIterative,
                        .center_bias = generator.draw_uniform(0, 1),
                        .map_blur = generator.draw_log_uniform(0.005, 0.25)};
      },
      [](const Picture& in, const FrameView& out, const Settings& settings) {
        const Channel map = reference::saliency(in, nullptr, settings);
        return reference::encode(out, [&](int x, int y) { return make_gray(map.at(x, y)); }, nullptr);
      });
}
CF_INSTANTIATE_FOR_EXECUTORS(RandomSaliency);

using RandomBlur = OperationTest<Blur>;
TEST_P(RandomBlur, MatchesTheReference) {
  for (int seed = 0; seed < 3 * kSeedCount; ++seed) {
    RandomGenerator generator(seed);
    const Picture in = generator.draw_picture();
    const Settings settings{
        .method = generator.draw_enum<Blur::Method>(4),
        .sigma = generator.draw_log_uniform(0.3, 30),
        .sigma_y = generator.draw_index(3) == 0 ? generator.draw_log_uniform(0.3, 30) : -1,
        .region_mode = generator.draw_enum<Blur::RegionMode>(3),
        .feather = generator.draw_index(2) * generator.draw_index(10)};
    std::vector<Rect> regions(1 + generator.draw_index(6));
    const int row_alignment = in.get_layout().interlaced ? 4 : 2;
    for (Rect& region : regions)
      region = {2 * generator.draw_index(in.width() / 2),
                row_alignment * generator.draw_index(in.height() / row_alignment),
                2 + 2 * generator.draw_index(4), row_alignment * (1 + generator.draw_index(4))};
    const Picture out =
        run_operation(in, make_blank_like(in), Blur::get_access_region(in.get_layout(), settings, regions),
                      [&](const FrameView& in_view, const FrameView& out_view) {
                        operation().process(in_view, out_view, settings, regions);
                      });
    EXPECT_LE(compute_error_stats(out, reference::blur(in, settings, regions)).max_error, 1)
        << seed << ' ' << in.format().name;
  }
}
CF_INSTANTIATE_FOR_EXECUTORS(RandomBlur);

using RandomBlend = OperationTest<Blend>;
TEST_P(RandomBlend, MatchesTheReference) {
  for (int seed = 0; seed < kSeedCount; ++seed) {
    RandomGenerator generator(seed);
    const Picture in = generator.draw_picture();
    const int hole_size = 1 + generator.draw_index(20);
    const double hole_fraction = generator.draw_log_uniform(0.001, 0.4);
    const Point size{3 + generator.draw_index(150), 3 + generator.draw_index(100)};
    const Picture patch =
        Picture("RGBA", size.x, size.y).fill_rgb(make_textured_pattern(-seed), [&](int x, int y) {
          return hash_noise(x / hole_size, y / hole_size, seed) > hole_fraction;
        });
    const Settings settings{.mode = generator.draw_enum<Blend::Mode>(3),
                            .xpos = generator.draw_index(in.width()) - size.x / 2,
                            .ypos = generator.draw_index(in.height()) - size.y / 2,
                            .width = generator.draw_index(2) * generator.draw_index(200),
                            .height = size.y};
    const DevicePicture device_patch(executor(), patch);
    const Blend::Inputs inputs{.patch = {{device_patch.view()}}};
    const Picture out =
        run_operation(in, make_blank_like(in), Blend::get_access_region(in.get_layout(), inputs, settings),
                      [&](const FrameView& in_view, const FrameView& out_view) {
                        operation().process(in_view, out_view, inputs, settings, kNextFrame);
                      });
    EXPECT_LE(compute_error_stats(out, reference::blend(in, patch, settings)).max_error, 1)
        << seed << ' ' << in.format().name;
  }
}
CF_INSTANTIATE_FOR_EXECUTORS(RandomBlend);

}  // namespace
}  // namespace cudafilters::test::random_test
