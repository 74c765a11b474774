// HistEq on grey input: the noise limit, the linear stretch, palettes, stripes and detail.
#include <algorithm>

#include "ops/histeq_fixture.h"
#include "reference/gray_filters.h"

namespace cudafilters::test::thermal_test {
namespace {

using Method = HistEq::Method;
using Palette = HistEq::Palette;

// A fixed scale that keeps every GRAY16 code, to expose the filters before the curve.
constexpr HistEq::Settings kIdentity{.method = Method::kLinear, .input_min = 0, .input_max = 65535};
constexpr Rect kTarget{70, 50, 10, 8};

Picture make_counts(const std::function<double(int, int)>& get_signal, double noise_deviation, int seed = 0) {
  return add_noise(
      make_gray_picture("GRAY16_LE", 160, 120, [&](int x, int y) { return 8000 + get_signal(x, y); }),
      noise_deviation, seed);
}

double get_zero(int /*x*/, int /*y*/) { return 0; }
double get_terrain(int x, int y) { return 20 * std::sin(x * 0.05 + y * 0.03) + 10 * std::cos(y * 0.11); }

// Returns the codes from the 1st to the 99th percentile.
double get_span(const Picture& picture) {
  std::vector<double> codes = picture.get_channel(0).values;
  std::ranges::sort(codes);
  return codes[codes.size() * 99 / 100] - codes[codes.size() / 100];
}

// The target is the pixels of `in` above the midpoint of its median and maximum. Returns the distance of its
// mean in `out` from the background's, in the background's deviations.
double get_target_contrast(const Picture& in, const Picture& out) {
  const std::vector<double> counts = in.get_channel(0).values;
  const std::vector<double> codes = out.get_channel(0).values;
  std::vector<double> sorted = counts;
  std::ranges::sort(sorted);
  std::vector<double> target, background;
  for (size_t i = 0; i < counts.size(); ++i)
    (2 * counts[i] > sorted[sorted.size() / 2] + sorted.back() ? target : background).push_back(codes[i]);
  const Distribution distribution = compute_distribution(background);
  return (compute_distribution(target).mean - distribution.mean) / distribution.deviation;
}

class ThermalTest : public HistEqFixture {
 protected:
  Picture to_gray8(const Picture& in, const Settings& settings = {}, FrameTime time = kFirstFrame) {
    return equalize(in, settings, time, "GRAY8");
  }
};
CF_INSTANTIATE_FOR_EXECUTORS(ThermalTest);

TEST_P(ThermalTest, UniformSceneIsCentredWithLimitedNoise) {
  for (const double noise_deviation : {1.5, 4.0, 40.0}) {
    const Picture in = make_counts(get_zero, noise_deviation);
    for (const Method method : {Method::kClahe, Method::kGlobal, Method::kLinear}) {
      for (const double max_noise : {4.0, 10.0}) {
        const Distribution out = compute_distribution(
            to_gray8(in, {.method = method, .max_noise = max_noise}).get_channel(0).values);
        EXPECT_NEAR(out.deviation, max_noise, 0.1 * max_noise) << noise_deviation;
        EXPECT_NEAR(out.mean, 127.5, 1.5 * max_noise);
      }
    }
    EXPECT_GT(compute_distribution(to_gray8(in, {.max_noise = 0}).get_channel(0).values).deviation, 55);
  }
}

TEST_P(ThermalTest, FreedRangeSeparatesAWarmTarget) {
  for (const double difference : {300, 20000}) {
    const Picture in = make_counts(
        [&](int x, int y) { return get_terrain(x, y) + (kTarget.contains(x, y) ? difference : 0); }, 4);
    const Picture out = to_gray8(in);
    EXPECT_GT(get_target_contrast(in, out), 10);
    EXPECT_NEAR(get_span(out), get_span(in), 0.1 * get_span(in));  // 4 counts of noise become 4 codes
    for (const Settings& settings :
         {Settings{}, {.method = Method::kGlobal}, {.strength = 0.4}, {.input_min = 7990}})
      EXPECT_LE(compute_errors(in, settings, "GRAY8").max_error, 1) << difference;
  }
}

TEST_P(ThermalTest, NoiseOutliersDoNotEnterTheGapToATarget) {
  const Picture out =
      to_gray8(make_counts([](int x, int y) { return kTarget.contains(x, y) ? 20000 : 0; }, 4));
  const Channel background = Channel::generate(160, 120, [&](int x, int y) {
    return kTarget.contains(x, y) ? out.get_sample(0, 0, 0) : out.get_sample(0, x, y);
  });
  EXPECT_LT(background.get_max() - background.get_min(), 45);
}

TEST_P(ThermalTest, AerialSampleFillsTheRange) {
  CF_REQUIRE_SAMPLES();
  Picture aerial = load_sample("thermal/aerial.png", "GRAY16_BE");
  EXPECT_GE(get_span(to_gray8(aerial)), 200);
  for (int i = 0; i < 900; ++i) aerial.set_sample(0, 300 + i % 30, 200 + i / 30, 27000);
  EXPECT_GE(get_span(to_gray8(aerial)), 180);
}

TEST_P(ThermalTest, AnimalSampleStandsOutFromTheGround) {
  CF_REQUIRE_SAMPLES();
  gst_init(nullptr, nullptr);
  if (!Owned<GstElementFactory>(gst_element_factory_find("avdec_ffv1")))
    GTEST_SKIP() << "avdec_ffv1 is not installed";
  int frame_count = 0;
  for_each_sample("filesrc location=" + get_sample_path("thermal/lepton_animal.mkv") +
                      " ! decodebin ! appsink name=out sync=false",
                  [&](GstSample* sample) {
                    const Picture in = to_picture(sample);
                    const Picture out = to_gray8(in, {}, {kSecond / 9, frame_count == 0});
                    if (++frame_count <= 50) return true;
                    EXPECT_GE(get_target_contrast(in, out), 10);
                    EXPECT_GE(get_span(out), 65);
                    return false;
                  });
  EXPECT_EQ(frame_count, 51);
}

TEST_P(ThermalTest, LinearMethodWithBothBoundsIsAFixedScale) {
  const Settings settings{.method = Method::kLinear, .input_min = 7990, .input_max = 8041};
  for (const Picture& in : {make_counts(get_terrain, 4), make_counts(get_zero, 0), make_counts(get_zero, 20),
                            make_counts([](int x, int /*y*/) { return 1000 + x; }, 0)}) {
    const Channel expected =
        Channel::generate(160, 120, [&](int x, int y) { return (in.get_sample(0, x, y) - 7990) * 5.0; });
    EXPECT_LE(compute_error_stats(to_gray8(in, settings, kNextFrame), {expected}).max_error, 0.5);
  }
}

TEST_P(ThermalTest, ZeroStrengthIsTheLinearStretchOrPassthrough) {
  const Picture in = make_counts([](int x, int y) { return 20 * get_terrain(x, y); }, 2);
  const Channel counts = in.get_channel(0);
  const double low = counts.get_min(), high = counts.get_max();
  const Channel expected =
      Channel::generate(160, 120, [&](int x, int y) { return 255 * (counts.at(x, y) - low) / (high - low); });
  EXPECT_LE(compute_error_stats(to_gray8(in, {.strength = 0}), {expected}).max_error, 0.51);
  EXPECT_LE(compute_error_stats(to_gray8(in, {.method = Method::kLinear}), {expected}).max_error, 0.51);
  EXPECT_TRUE(samples_equal(equalize(in, {.strength = 0}), in));
  for (const Settings& settings : {Settings{.method = Method::kLinear, .input_min = 7980},
                                   {.method = Method::kLinear, .input_max = 8020}})
    EXPECT_LE(compute_errors(make_counts(get_terrain, 4), settings, "GRAY8").max_error, 1);
}

TEST_P(ThermalTest, LinearStretchIsSmoothedAndFollowsAnOffset) {
  const auto make_frame = [](double offset, double target_difference) {
    return make_counts(
        [=](int x, int y) {
          return offset + 10 * get_terrain(x, y) + (kTarget.contains(x, y) ? target_difference : 0);
        },
        2);
  };
  const auto measure_change = [&](const Picture& next, FrameTime time) {
    const Picture previous = to_gray8(make_frame(0, 0), {.method = Method::kLinear});
    return compute_rms_error(to_gray8(next, {.method = Method::kLinear}, time), previous, {0, 0, 60, 120});
  };
  EXPECT_LT(measure_change(make_frame(0, 900), kNextFrame),
            measure_change(make_frame(0, 900), kFirstFrame) / 4);
  EXPECT_LT(measure_change(make_frame(30, 0), kNextFrame), 1.5);
}

TEST_P(ThermalTest, PalettesMatchTheirPublishedColors) {
  // Entries 0, 64, 128, 192 and 255 of Matplotlib's tables.
  const std::pair<Palette, std::array<uint32_t, 5>> palettes[] = {
      {Palette::kWhiteHot, {0x000000, 0x404040, 0x808080, 0xc0c0c0, 0xffffff}},
      {Palette::kBlackHot, {0xffffff, 0xbfbfbf, 0x7f7f7f, 0x3f3f3f, 0x000000}},
      {Palette::kInferno, {0x000004, 0x57106e, 0xbc3754, 0xf98e09, 0xfcffa4}},
      {Palette::kMagma, {0x000004, 0x51127c, 0xb73779, 0xfc8961, 0xfcfdbf}},
      {Palette::kViridis, {0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725}}};
  const Picture ramp = make_gray_picture("GRAY8", 256, 1, [](int x, int /*y*/) { return x; });
  for (const auto& [palette, colors] : palettes) {
    const Picture out = equalize(ramp, {.strength = 0, .palette = palette}, kFirstFrame, "RGB");
    for (int i = 0; i < 15; ++i) {
      EXPECT_NEAR(out.get_sample(i % 3, min(i / 3 * 64, 255), 0), colors[i / 3] >> (16 - i % 3 * 8) & 0xff,
                  palette < Palette::kInferno ? 0 : 4);
    }
  }
}

TEST_P(ThermalTest, PaletteReachesEveryFormat) {
  const Settings settings{.method = Method::kLinear, .palette = Palette::kInferno};
  for (const Size size : {Size{37, 23}, Size{1, 1}}) {
    Picture in = Picture("GRAY16_BE", size.width, size.height, 1).fill_rgb(make_textured_pattern());
    in.set_interlaced();
    const Picture rgb = equalize(in, settings, kFirstFrame, "RGBA64_LE");
    for (const PixelFormat& format : get_pixel_formats()) {
      const Picture out = equalize(in, settings, kFirstFrame, format.name);
      FrameView layout = out.get_layout();
      layout.interlaced = true;
      const ComponentSamples expected = reference::encode(
          layout, [&](int x, int y) { return reference::get_pixel_rgb(rgb, x, y); }, nullptr);
      EXPECT_LE(compute_error_stats(out, expected).max_error, 1) << format.name << ' ' << size.width;
    }
  }
}

TEST_P(ThermalTest, StripeAndDetailFiltersMatchTheReference) {
  for (const auto& [format, max_code] : {std::pair{"GRAY8", 255}, {"GRAY16_BE", 65535}}) {
    for (const Size size : {Size{301, 41}, Size{35, 300}, Size{1, 1}, Size{2, 5}}) {
      SCOPED_TRACE(testing::Message() << format << ' ' << size.width << 'x' << size.height);
      const Picture in =
          Picture(format, size.width, size.height, 1)
              .set_samples({Channel::generate(size.width, size.height, [&](int x, int y) {
                return 200 * make_textured_pattern()(x, y)[0] + 12 * hash_noise(x, 0, 5) + (x > 30 ? 40 : 0);
              })});
      const auto get_error = [&](double detail, bool destripe, const Channel& expected) {
        const Settings settings{.method = Method::kLinear,
                                .input_min = 0,
                                .input_max = max_code,
                                .detail = detail,
                                .destripe = destripe};
        return compute_error_stats(equalize(in, settings), {expected}).max_error * (max_code + 1) / 256;
      };
      EXPECT_LE(get_error(0, true, reference::remove_stripes(in.get_channel(0))), 0.6);
      EXPECT_LE(get_error(0.7, false, reference::enhance_detail(in.get_channel(0), 0.7)), 0.6);
    }
  }
}

TEST_P(ThermalTest, DestripeRemovesStripesAndKeepsVerticalEdges) {
  const auto get_scene = [](int x, int y) { return get_terrain(x, y) + (x >= 100 && x < 103 ? 500 : 0); };
  Settings settings = kIdentity;
  settings.destripe = true;
  const Picture clean = make_counts(get_scene, 3);
  const Picture striped =
      make_counts([&](int x, int y) { return get_scene(x, y) + 8 * hash_gaussian(x, 0, 9); }, 3);
  EXPECT_LT(compute_rms_error(equalize(striped, settings), clean), 0.4 * compute_rms_error(striped, clean));
  EXPECT_LT(compute_rms_error(equalize(clean, settings), clean), 1);
  // The offsets are averaged over time, so stripes that appear at once are only partly removed.
  EXPECT_GT(compute_rms_error(equalize(striped, settings, kNextFrame), clean),
            0.8 * compute_rms_error(striped, clean));
}

TEST_P(ThermalTest, DetailAmplifiesFaintStructureWithoutHalos) {
  Settings settings = kIdentity;
  settings.detail = 0.5;
  const Rect faint{20, 20, 4, 4};
  const Picture in = make_counts(
      [&](int x, int y) { return faint.contains(x, y)     ? 12
                                 : kTarget.contains(x, y) ? 5000
                                                          : 0; }, 2);
  const Picture out = equalize(in, settings);
  EXPECT_GT(out.get_sample(0, 21, 21) - 8000, 1.8 * (in.get_sample(0, 21, 21) - 8000));
  EXPECT_LT(compute_rms_error(out, in, {kTarget.x - 6, kTarget.y, 6, kTarget.height}), 2);
}

}  // namespace
}  // namespace cudafilters::test::thermal_test
