#include "support/opencv.h"

#include "ops/fixture.h"

namespace cudafilters::test {
namespace {

class OpenCvComparison : public OperationTest<HistEq> {
 protected:
  // Returns the maximum difference from `run_opencv`, over dark and bright frames whose sizes are and are not
  // multiples of the tile count.
  double get_max_error(const Settings& settings,
                       const std::function<void(const cv::Mat&, cv::Mat)>& run_opencv) {
    double max_error = 0;
    for (const Point size : {Point{640, 480}, {641, 513}, {648, 301}, {37, 29}}) {
      for (const double max_level : {0.1, 1.0}) {
        Picture in =
            Picture("GRAY8", size.x, size.y).fill_rgb(make_textured_pattern(size.x, 0.02, max_level));
        Picture expected = in;
        run_opencv(to_mat(in.view()), to_mat(expected.view()));
        const Picture out =
            run_operation(in, make_blank_like(in), AccessRegion::make_whole(in.get_layout(), false),
                          [&](const FrameView& in_view, const FrameView& out_view) {
                            operation().process(in_view, out_view, settings, kFirstFrame);
                          });
        max_error = max(max_error, compute_error_stats(out, expected.get_samples()).max_error);
      }
    }
    return max_error;
  }
};

TEST_P(OpenCvComparison, GlobalEqualsEqualizeHist) {
  EXPECT_EQ(get_max_error({.method = HistEq::Method::kGlobal},
                          [](const cv::Mat& in, cv::Mat out) { cv::equalizeHist(in, out); }),
            0);
}

TEST_P(OpenCvComparison, ClaheIsWithinOneCode) {
  for (const Settings& settings :
       {Settings{}, Settings{.clip_limit = 40, .tiles_x = 3, .tiles_y = 5}, Settings{.clip_limit = 0}}) {
    EXPECT_LE(
        get_max_error(
            settings,
            [&](const cv::Mat& in, cv::Mat out) {
              cv::createCLAHE(settings.clip_limit, {settings.tiles_x, settings.tiles_y})->apply(in, out);
            }),
        1);
  }
}

CF_INSTANTIATE_FOR_EXECUTORS(OpenCvComparison);

}  // namespace
}  // namespace cudafilters::test
