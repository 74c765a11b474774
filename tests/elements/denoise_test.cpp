#include "elements/fixture.h"
#include "support/noise.h"

namespace cudafilters::test::denoise_element_test {
namespace {

CF_INSTANTIATE_FOR_BACKENDS(DenoiseElement);

TEST_P(DenoiseElement, PropertiesApplyAndAFlushResetsTheHistory) {
  const Picture clean = Picture("NV12", 96, 64).fill_rgb(make_textured_pattern(1));
  const Picture frames[] = {add_noise(clean, 4, 0), add_noise(clean, 4, 1)};
  const Denoise::Settings settings{.strength = 0.8, .noise = 9};
  Harness harness(append_backend("cudadenoise strength=0.8 noise=9"));
  harness.process(frames[0]);
  EXPECT_LE(compute_error_stats(harness.process(frames[1]), reference::denoise(frames, settings)).max_error,
            1);
  harness.flush();
  EXPECT_LE(
      compute_error_stats(harness.process(frames[0]), reference::denoise({frames, 1}, settings)).max_error,
      1);
  harness.set_property("strength", "0");
  EXPECT_TRUE(samples_equal(harness.process(frames[1]), frames[1]));
}

TEST_P(DenoiseElement, SampleClipReachesItsPsnr) {
  CF_REQUIRE_SAMPLES();
  if (!Owned<GstElementFactory>(gst_element_factory_find("avdec_ffv1")))
    GTEST_SKIP() << "avdec_ffv1 is not installed";
  const std::vector<Picture> clip =
      run_pipeline("filesrc location=" + get_sample_path("denoise/classroom_clean.mkv") +
                   " ! decodebin ! appsink name=out sync=false");
  ASSERT_EQ(clip.size(), 60U);
  for (const auto& [deviation, min_psnr, min_moving_psnr] : {std::tuple{10, 41.0, 31.6}, {20, 36.0, 27.5}}) {
    Harness harness(append_backend("cudadenoise"));
    // Of all pixels, and of those that differ by over 10 from two frames before.
    double squared_errors[2] = {}, pixel_counts[2] = {};
    for (int i = 0; i < 60; ++i) {
      const Picture out = harness.process(add_noise(clip[i], deviation, i));
      for (int y = 0; i >= 10 && y < out.height(); ++y) {
        for (int x = 0; x < out.width(); ++x) {
          const int code = clip[i].get_sample(0, x, y);
          for (int k = 0; k <= (std::abs(code - clip[i - 2].get_sample(0, x, y)) > 10 ? 1 : 0); ++k) {
            squared_errors[k] += std::pow(out.get_sample(0, x, y) - code, 2);
            ++pixel_counts[k];
          }
        }
      }
    }
    EXPECT_GE(10 * std::log10(255 * 255 * pixel_counts[0] / squared_errors[0]), min_psnr);
    EXPECT_GE(10 * std::log10(255 * 255 * pixel_counts[1] / squared_errors[1]), min_moving_psnr);
  }
}

}  // namespace
}  // namespace cudafilters::test::denoise_element_test
