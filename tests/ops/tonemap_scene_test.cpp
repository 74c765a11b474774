// How the tone curve adapts to the scene.
#include "ops/tonemap_fixture.h"

namespace cudafilters::test::tonemap_test {
namespace {

class ToneMapSceneTest : public ToneMapTest {};
CF_INSTANTIATE_FOR_EXECUTORS(ToneMapSceneTest);

double get_scene_nits(int x, int y, double peak) {
  return peak * std::pow(make_textured_pattern(2)(x, y)[1] / 0.9, 4);
}

TEST_P(ToneMapSceneTest, StripsMatchTheWholeFrame) {
  const auto make_frame = [](double peak) {
    return make_picture_from_nits(96, 90,
                                  [=](int x, int y) { return get_scene_nits(x, y, peak) * (1 + y) / 90; });
  };
  const Picture frames[] = {make_frame(1000), make_frame(1100), make_frame(900)};
  std::vector<Picture> expected;
  for (const Picture& in : frames)
    expected.push_back(run_tonemap(in, {}, "NV12", expected.empty() ? kFirstFrame : kNextFrame));
  for (size_t i = 0; i < expected.size(); ++i) {
    const DevicePicture in(executor(), frames[i]);
    DevicePicture out(executor(), Picture("NV12", 96, 90));
    for (const IndexRange rows : {IndexRange{0, 32}, {32, 58}}) {
      const Strip strip{.frame = in.view(), .is_first = rows.first == 0};
      operation().process(in.view().crop_rows(rows), out.view().crop_rows(rows), {},
                          i == 0 ? kFirstFrame : kNextFrame, &strip);
    }
    EXPECT_TRUE(samples_equal(out.download(), expected[i])) << i;
  }
}

TEST_P(ToneMapSceneTest, SharedChromaMatchesTheReferenceForRandomColors) {
  for (int seed = 0; seed < 8; ++seed) {
    const double min_level = seed / 2 % 2 == 0 ? -0.02 : 0.3;
    const Picture in = make_hdr_picture(
        "P010_10LE", 128, 64,
        [&](int x, int y) {
          const auto get_level = [&](int c) {
            return min_level + 0.6 * hash_noise(x / 2, y / 2, 4 * seed + c) * hash_noise(x / 8, y / 8, seed) +
                   0.15 * hash_noise(x, y, seed) * hash_noise(x / 4, y / 4, seed);
          };
          return Rgb{get_level(1), get_level(2), get_level(3)};
        },
        seed % 2 == 0 ? TransferFunction::kPq : TransferFunction::kHlg);
    EXPECT_LE(
        compute_errors(in, {.target_peak = seed < 4 ? 203.0 : 100, .exposure = seed < 4 ? 0.0 : 2}).max_error,
        1)
        << seed;
  }
}

TEST_P(ToneMapSceneTest, SharedChromaIsCloseToPerPixelMappingOnARealFrame) {
  CF_REQUIRE_SAMPLES();
  if (GetParam() == Backend::kChecked) GTEST_SKIP() << "The frame is too large";
  Picture in("I420_10LE", 1950, 816, get_hdr_colorimetry("I420_10LE"));
  in.set_samples(load_sample("hdr/pq_hdr10plus_tos_s07.h265", "I420_10LE").get_samples());
  const Picture per_pixel = run_tonemap(in, {.saturation = 1.0001, .dither = false});
  EXPECT_LT(compute_error_stats(run_tonemap(in, {.dither = false}), per_pixel.get_samples()).mean_error, 0.5);
}

TEST_P(ToneMapSceneTest, ALogoOnOnePercentChangesTheRestByUnderThreePercent) {
  constexpr Size kSize{200, 120};
  const Rect logo{20, 100, 40, 6};
  const auto get_mean_above_logo = [&](const Picture& out) {
    return Channel::generate(kSize.width, logo.y, [&](int x, int y) { return out.get_sample(0, x, y) - 16; })
        .get_mean();
  };
  // An antialiased logo has partial coverage in every third column.
  struct Case {
    double scene_peak, logo_nits;
    bool is_antialiased;
  };
  for (const Case& test_case :
       {Case{200, 4000, false}, {700, 1000, false}, {300, 2000, true}, {900, 1000, false}}) {
    const auto make_frame = [&](bool has_logo) {
      return make_picture_from_nits(kSize.width, kSize.height, [&](int x, int y) {
        if (!has_logo || !logo.contains(x, y)) return get_scene_nits(x, y, test_case.scene_peak);
        const double coverage = test_case.is_antialiased && x % 3 == 0 ? hash_noise(x, y) : 1;
        return reference::pq_to_nits(coverage * nits_to_pq(test_case.logo_nits));
      });
    };
    const Picture frames[] = {make_frame(false), make_frame(true)};
    for (int index = 0; index <= static_cast<int>(Method::kSpline); ++index) {
      const Settings settings{.method = static_cast<Method>(index)};
      EXPECT_NEAR(get_mean_above_logo(run_tonemap(frames[1], settings)) /
                      get_mean_above_logo(run_tonemap(frames[0], settings)),
                  1, 0.03)
          << "method " << index << ", scene peak " << test_case.scene_peak;
    }
  }
}

// A fade in light or in codes, in either direction, and then a still.
TEST_P(ToneMapSceneTest, AFadeDoesNotOvershoot) {
  constexpr int kFadeFrameCount = 15;
  for (const bool is_code_fade : {false, true}) {
    for (const int direction : {1, -1}) {
      double previous_mean = direction > 0 ? 0 : 255;
      for (int frame = 0; frame < 2 * kFadeFrameCount; ++frame) {
        const double progress = min(1.0 * frame / kFadeFrameCount, 1.0);
        const double gain = direction > 0 ? 0.6 + 0.4 * progress : 1 - 0.4 * progress;
        const Picture in = make_picture_from_nits(96, 48, [&](int x, int y) {
          const double nits = get_scene_nits(x, y, 3000);
          return is_code_fade ? reference::pq_to_nits(gain * nits_to_pq(nits)) : std::pow(gain, 6) * nits;
        });
        const double mean =
            run_tonemap(in, {}, "NV12", frame == 0 ? kFirstFrame : kNextFrame).get_channel(0).get_mean();
        EXPECT_GT(direction * (mean - previous_mean), -0.1)
            << is_code_fade << ' ' << direction << ' ' << frame;
        previous_mean = mean;
      }
    }
  }
}

TEST_P(ToneMapSceneTest, LetterboxBarsDoNotMoveThePivot) {
  const auto get_picture_mean = [&](int height) {
    const Picture out =
        run_tonemap(make_picture_from_nits(
                        128, height, [](int x, int y) { return y < 64 ? get_scene_nits(x, y, 2000) : 0; }),
                    {});
    return Channel::generate(128, 64, [&](int x, int y) { return out.get_sample(0, x, y); }).get_mean();
  };
  EXPECT_NEAR(get_picture_mean(96), get_picture_mean(64), 0.5);
}

TEST_P(ToneMapSceneTest, HlgSuperWhitesStayDistinct) {
  const Picture in = make_hdr_picture(
      "P010_10LE", 64, 16, [](int x, int /*y*/) { return make_gray(x < 32   ? 0.6
                                                                   : x < 48 ? 1
                                                                            : 1.08); },
      TransferFunction::kHlg);
  const Picture out = run_tonemap(in, {});
  EXPECT_GT(out.get_sample(0, 56, 0), out.get_sample(0, 40, 0) + 8);
}

}  // namespace
}  // namespace cudafilters::test::tonemap_test
