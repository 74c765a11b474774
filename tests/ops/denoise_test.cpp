#include "ops/fixture.h"
#include "support/noise.h"

namespace cudafilters::test::denoise_test {
namespace {

// Smooth shading and hard-edged blocks, in codes from 40 to 200.
double get_scene_code(int x, int y, int seed = 0) {
  return 100 + 20 * std::sin(x * 0.07 + seed) * std::cos(y * 0.05) + 80 * hash_noise(x / 19, y / 13, seed) -
         40;
}

Picture make_frame(const std::function<double(int, int)>& get_code) {
  return make_gray_picture("GRAY8", 160, 96, get_code);
}

Picture make_static_frame(int /*frame_index*/) {
  return make_frame([](int x, int y) { return get_scene_code(x, y); });
}

class DenoiseTest : public OperationTest<Denoise> {
 protected:
  static constexpr int kFrameCount = 12;

  Picture denoise(const Picture& in, const Settings& settings = {}, FrameTime time = kFirstFrame) {
    return run_operation(in, make_blank_like(in), Denoise::get_access_region(in.get_layout(), settings),
                         [&](const FrameView& in_view, const FrameView& out_view) {
                           operation().process(in_view, out_view, settings, time);
                         });
  }

  // Adds noise to kFrameCount frames, and returns the last output.
  Picture denoise_clip(const std::function<Picture(int)>& make_clean_frame, double noise_deviation,
                       const Settings& settings = {}) {
    for (int i = 0; i + 1 < kFrameCount; ++i)
      denoise(add_noise(make_clean_frame(i), noise_deviation, i), settings,
              i == 0 ? kFirstFrame : kNextFrame);
    return denoise(add_noise(make_clean_frame(kFrameCount - 1), noise_deviation, kFrameCount), settings,
                   kNextFrame);
  }

  // Returns the last frame's error in `area`, over its error without history.
  double measure_history_effect(const std::function<Picture(int)>& make_clean_frame, const Rect& area) {
    const Picture clean = make_clean_frame(kFrameCount - 1);
    const double error = compute_rms_error(denoise_clip(make_clean_frame, 10), clean, area);
    return error / compute_rms_error(denoise(add_noise(clean, 10, kFrameCount)), clean, area);
  }
};
CF_INSTANTIATE_FOR_EXECUTORS(DenoiseTest);

TEST_P(DenoiseTest, MatchesTheReferenceInEveryFormat) {
  for_each_format_and_size([&](const char* format, int width, int height, int padding_samples) {
    if (width == 160) return;  // The odd size covers it
    const Picture in =
        Picture(format, width, height, padding_samples)
            .fill_rgb(make_textured_pattern(1, -0.2, 1.2), [](int x, int y) { return hash_noise(x, y); });
    const Picture out = denoise(in, {.noise = 6});
    EXPECT_LE(compute_error_stats(out, reference::denoise({&in, 1}, {.noise = 6})).max_error, 1);
    if (in.format().components == 4) EXPECT_EQ(out.get_channel(3).values, in.get_channel(3).values);
  });
}

TEST_P(DenoiseTest, RecursiveAverageMatchesTheReference) {
  // The noise is below the setting, so no block searches for a vector. Blinking dots reject the history.
  const Settings settings{.noise = 8};
  for (const auto& [format, size] : {std::pair{"NV12", Size{333, 37}}, {"GBR_10LE", Size{35, 35}}}) {
    std::vector<Picture> frames;
    for (int i = 0; i < 4; ++i) {
      const Picture clean = Picture(format, size.width, size.height).fill_rgb([&](int x, int y) {
        return make_gray((get_scene_code(x, y) + (x % 31 < 2 && y % 17 < 2 ? i % 2 * 40 : 0)) / 255);
      });
      frames.push_back(add_noise(clean, 4 << (clean.format().depth - 8), i));
      const Picture out = denoise(frames.back(), settings, i == 0 ? kFirstFrame : kNextFrame);
      EXPECT_LE(compute_error_stats(out, reference::denoise(frames, settings)).max_error, 1)
          << format << ' ' << i;
    }
  }
}

TEST_P(DenoiseTest, ConstantAndTinyFramesAreUnchanged) {
  for (const char* format : {"NV12", "YUY2", "RGB", "ABGR", "P010_10LE", "GRAY16_BE"}) {
    for (const Size size : {Size{1, 1}, Size{2, 19}, Size{37, 21}}) {
      for (const Rgb& color : {Rgb{}, Rgb{1, 1, 1}, Rgb{0.6, 0.3, 0.2}}) {
        const Picture in = Picture(format, size.width, size.height).fill_rgb(make_solid_pattern(color));
        for (const FrameTime time : {kFirstFrame, kNextFrame})
          EXPECT_TRUE(samples_equal(denoise(in, {}, time), in)) << format << ' ' << size.width;
      }
    }
  }
}

TEST_P(DenoiseTest, EstimatedNoiseIsAsGoodAsTheTrueValue) {
  const Picture clean = make_static_frame(0);
  for (const double deviation : {3, 10, 20}) {
    const double error = compute_rms_error(denoise_clip(make_static_frame, deviation), clean);
    EXPECT_LT(error, deviation / 3);
    EXPECT_LT(error, 1.15 * compute_rms_error(
                                denoise_clip(make_static_frame, deviation, {.noise = deviation}), clean));
  }
}

TEST_P(DenoiseTest, LetterboxingDoesNotHideTheNoise) {
  const Rect picture_area{0, 30, 160, 36};
  const Picture clean = make_static_frame(0);
  const Picture noisy = add_noise(clean, 10, 0);
  const Picture in =
      make_frame([&](int x, int y) { return picture_area.contains(x, y) ? noisy.get_sample(0, x, y) : 0; });
  EXPECT_LT(compute_rms_error(denoise(in), clean, picture_area.inflate(-4)),
            1.1 * compute_rms_error(denoise(in, {.noise = 10}), clean, picture_area.inflate(-4)));
}

TEST_P(DenoiseTest, RemovesCorrelatedNoise) {
  const auto make_noisy_frame = [](int i) {
    return make_frame([=](int x, int y) {
      return get_scene_code(x, y) + 3 * (hash_gaussian(x, y, i) + hash_gaussian(x + 1, y, i) +
                                         hash_gaussian(x, y + 1, i) + hash_gaussian(x + 1, y + 1, i));
    });
  };
  EXPECT_LT(compute_rms_error(denoise_clip(make_noisy_frame, 0), make_static_frame(0)), 2.5);  // From 6
}

TEST_P(DenoiseTest, KeepsThePrecisionOfThermalCounts) {
  const auto make_counts = [](int /*frame_index*/) {
    return make_gray_picture("GRAY16_LE", 160, 96, [](int x, int y) { return 60000 + get_scene_code(x, y); });
  };
  EXPECT_LT(compute_rms_error(denoise_clip(make_counts, 4), make_counts(0)), 4.0 / 3);
}

TEST_P(DenoiseTest, ClippedNoiseDoesNotLiftBlack) {
  const auto make_dark_frame = [](int /*frame_index*/) {
    return make_frame([](int /*x*/, int /*y*/) { return 0; });
  };
  EXPECT_LT(denoise_clip(make_dark_frame, 10).get_channel(0).get_mean(), 1.5);  // The input's is 4
}

TEST_P(DenoiseTest, CleanTextureIsNearlyUnchanged) {
  for (const int speed : {0, 3}) {
    const auto make_textured_frame = [=](int i) {
      return make_frame([=](int x, int y) { return 255 * make_textured_pattern()(x + speed * i, y)[0]; });
    };
    EXPECT_LT(compute_rms_error(denoise_clip(make_textured_frame, 0), make_textured_frame(kFrameCount - 1)),
              0.5)
        << speed;
  }
}

TEST_P(DenoiseTest, PanIsAveragedAlongItsMotion) {
  for (const Point velocity : {Point{2, 1}, Point{-11, 4}}) {
    const auto make_panned_frame = [=](int i) {
      return make_frame(
          [=](int x, int y) { return get_scene_code(200 + x + velocity.x * i, y + velocity.y * i); });
    };
    EXPECT_LT(measure_history_effect(make_panned_frame, {48, 0, 96, 80}), 0.8) << velocity.x;
  }
}

TEST_P(DenoiseTest, MovingSubjectLeavesNoTrail) {
  for (const int contrast : {15, 60}) {
    // The subject rests, and then moves further than any vector reaches.
    const auto make_subject_frame = [=](int i) {
      const Rect subject{i + 1 < kFrameCount ? 0 : 80, 0, 64, 96};
      return make_frame([=](int x, int y) { return 100 + (subject.contains(x, y) ? contrast : 0); });
    };
    const Picture out = denoise_clip(make_subject_frame, 10);
    const Channel uncovered =
        Channel::generate(64, 96, [&](int x, int y) { return out.get_sample(0, x, y); });
    EXPECT_NEAR(uncovered.get_mean(), 100, 2) << contrast;
  }
}

TEST_P(DenoiseTest, CutLeavesNoTrail) {
  const auto make_cut_frame = [](int i) {
    return make_frame([=](int x, int y) {
      return i + 1 < kFrameCount ? get_scene_code(x + 7, y + 5, 3) : get_scene_code(x, y);
    });
  };
  EXPECT_LT(measure_history_effect(make_cut_frame, {0, 0, 160, 96}), 1.05);
}

TEST_P(DenoiseTest, InterlacedFieldsStaySeparate) {
  const auto make_interlaced_frame = [](int i) {
    Picture frame("I420", 96, 66);
    frame.set_interlaced();
    return frame.fill_rgb([=](int x, int y) {
      return (x + 8 * i + 4 * (y % 2)) / 24 % 2 == 0 ? Rgb{0.7, 0.2, 0.2} : Rgb{0.3, 0.7, 0.8};
    });
  };
  const Picture out = denoise_clip(make_interlaced_frame, 5);
  EXPECT_LT(compute_error_stats(out, make_interlaced_frame(kFrameCount - 1).get_samples()).mean_error, 1.5);
}

}  // namespace
}  // namespace cudafilters::test::denoise_test
