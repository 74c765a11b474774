#include "reference/facedetect.h"

#include <gmock/gmock.h>

#include "ops/facedetect/suppression.h"
#include "ops/fixture.h"
#include "support/face_model.h"

namespace cudafilters::test::facedetect_test {
namespace {

using Candidate = FaceDetect::Candidate;
using Face = FaceDetect::Face;

class FaceDetectTest : public OperationTest<FaceDetect> {
 protected:
  void load_model(const std::string& bytes) {
    graph_ = onnx::parse_graph(bytes);
    network_ = std::make_shared<facedetect::Network>(facedetect::import_network(bytes));
  }
  void load_random_model(int seed = 0) { load_model(serialize_graph(make_random_face_graph(seed))); }

  // Returns the candidates in the order of their anchors.
  std::vector<Candidate> detect(const Picture& in, const Settings& settings) {
    DevicePicture device_input(executor(), in);
    operation().process(device_input.view(), network_, settings);
    executor().synchronize();
    std::vector<Candidate> candidates(operation().get_candidates().begin(),
                                      operation().get_candidates().end());
    std::ranges::sort(candidates, {}, &Candidate::anchor_index);
    return candidates;
  }

  // Compares the score and the box of every anchor. By default, the frame is enlarged by 14/9.
  void expect_reference_result(const Picture& in, Settings settings = {.min_face_size = 9}) {
    settings.threshold = 0;
    const std::vector<Candidate> expected = reference::detect_face_candidates(in, graph_, settings);
    const std::vector<Candidate> actual = detect(in, settings);
    ASSERT_EQ(actual.size(), expected.size());
    float max_score_error = 0;
    float max_box_error = 0;  // Relative to the box's size
    for (size_t i = 0; i < actual.size(); ++i) {
      max_score_error = max(max_score_error, std::abs(actual[i].score - expected[i].score));
      for (const auto field : {&Candidate::x, &Candidate::y, &Candidate::width, &Candidate::height})
        max_box_error = max(max_box_error, std::abs(actual[i].*field - expected[i].*field) /
                                               max(expected[i].width, expected[i].height));
    }
    // The other executors compute in half precision, and HDR is linearised with a table.
    const float tolerance = GetParam() != Backend::kCpu ? 1e-2F : in.color().is_hdr() ? 2e-3F : 1e-4F;
    EXPECT_LT(max_score_error, tolerance);
    EXPECT_LT(max_box_error, tolerance);
  }

 private:
  onnx::Graph graph_;
  std::shared_ptr<const facedetect::Network> network_;
};
CF_INSTANTIATE_FOR_EXECUTORS(FaceDetectTest);

TEST_P(FaceDetectTest, MatchesTheReferenceInEveryFormat) {
  load_random_model();
  for (const PixelFormat& format : get_pixel_formats()) {
    SCOPED_TRACE(format.name);
    expect_reference_result(Picture(format.name, 37, 19, 3).fill_rgb(make_textured_pattern()));
  }
}

TEST_P(FaceDetectTest, MatchesTheReferenceAtAnySize) {
  int seed = 0;
  for (const Size size : {Size{1, 1}, {3, 37}, {64, 64}, {1500, 9}, {181, 175}}) {
    SCOPED_TRACE(testing::Message() << size.width << 'x' << size.height);
    load_random_model(++seed);
    expect_reference_result(Picture("NV12", size.width, size.height).fill_rgb(make_textured_pattern(seed)),
                            {.min_face_size = size.width > 640 ? 20 : 9});
  }
}

TEST_P(FaceDetectTest, MatchesTheReferenceInEveryOrientation) {
  load_random_model();
  for (int bits = 1; bits < 8; ++bits) {
    SCOPED_TRACE(bits);
    expect_reference_result(Picture("I420", 50, 19).fill_rgb(make_textured_pattern()),
                            {.orientation = {(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0}});
  }
}

TEST_P(FaceDetectTest, MatchesTheReferenceForHdrInterlacedAndAnamorphicFrames) {
  load_random_model();
  for (const TransferFunction transfer : {TransferFunction::kPq, TransferFunction::kHlg}) {
    expect_reference_result(Picture("P010_10LE", 60, 40, get_hdr_colorimetry("P010_10LE", transfer))
                                .fill_rgb(make_textured_pattern()));
  }
  for (const int height : {1, 6, 41}) {
    Picture in = Picture("NV12", 40, height).fill_rgb(make_textured_pattern());
    in.set_interlaced();
    expect_reference_result(in, {.pixel_aspect_ratio = 64.0 / 45});
  }
}

TEST_P(FaceDetectTest, MatchesTheReferenceInDarkNoise) {
  load_random_model();
  // The level and the noise rise from left to right, so that the gain and the smoothing cover their ranges.
  expect_reference_result(Picture("RGB", 200, 40).fill_rgb([](int x, int y) {
    return make_gray(std::pow(x / 220.0, 2) + 0.04 * hash_noise(x / 2, y / 2));
  }));
}

TEST_P(FaceDetectTest, MatchesTheReferenceWhereColorFadesToGray) {
  load_random_model();
  const Picture in = Picture("RGB", 180, 172).fill_rgb([](int x, int y) {
    const double level = make_textured_pattern(0, 0.3, 1.2)(x, y)[0];
    return Rgb{level, level, level - x / 2000.0};
  });
  expect_reference_result(in, {.min_face_size = 9});
}

TEST_P(FaceDetectTest, MatchesTheReferenceWithTheRealModel) {
  CF_REQUIRE_SAMPLES();
  load_model(onnx::read_file(get_sample_path(kFaceModelSample)));
  const Picture frame = load_sample("faces/occlusion.mp4", "I420");
  const Picture face = Picture("I420", 106, 106).fill_rgb([&](int x, int y) {
    return reference::get_pixel_rgb(frame, x + 106, y + 53);
  });
  expect_reference_result(face, {});
  detect(face, {});
  const std::vector<Face> faces = operation().get_faces();
  ASSERT_EQ(faces.size(), 1U);
  EXPECT_TRUE(faces[0].area.inflate(-20).contains(53, 53));
}

TEST_P(FaceDetectTest, ThresholdSelectsTheCandidatesWithThatScore) {
  load_random_model();
  const Picture in = Picture("NV12", 64, 48).fill_rgb(make_textured_pattern());
  std::vector<Candidate> all = detect(in, {.threshold = 0});
  std::ranges::sort(all, std::greater(), &Candidate::score);
  EXPECT_EQ(detect(in, {.threshold = all[9].score}).size(), 10U);
  EXPECT_EQ(detect(in, {.threshold = 1}).size(), 0U);
}

TEST_P(FaceDetectTest, OverflowingWeightsGiveOnlyBoxesWithinTheFrame) {
  onnx::Graph graph = make_random_face_graph();
  for (auto& [name, tensor] : graph.constants) {
    if (tensor.shape.size() == 4)
      std::ranges::transform(tensor.values, tensor.values.begin(), [](float value) { return 3 * value; });
  }
  load_model(serialize_graph(graph));
  const std::vector<Candidate> candidates =
      detect(Picture("NV12", 40, 40).fill_rgb(make_textured_pattern()), {.threshold = 0});
  EXPECT_LT(candidates.size(), 4U * 21) << "No anchor overflowed";
  for (const Face& face : operation().get_faces()) EXPECT_EQ(face.area.intersect({0, 0, 40, 40}), face.area);
}

TEST_P(FaceDetectTest, RejectsAnExcessiveScaleBeforeItAllocates) {
  load_random_model();
  FrameView frame = Picture("NV12", 2, 2).get_layout();
  frame.width = frame.height = kMaxFrameSide;
  EXPECT_THAT([&] { operation().process(frame, nullptr, {}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr(
                  "min-face-size=20 is too small for frames of 16384x16384; it must be at least 40")));
}

std::vector<Face> select_faces(const std::vector<Candidate>& candidates,
                               const FaceDetect::Settings& settings = {}) {
  const Size upright_size = settings.orientation.is_transposed ? Size{512, 1024} : Size{1024, 512};
  return facedetect::select_faces(candidates, upright_size, {2048, 1024}, settings);
}

TEST(FaceSuppression, KeepsTheBestOfOverlappingBoxesAndTheirNeighbors) {
  EXPECT_THAT(select_faces({{12, 10, 40, 40, 0.75F}, {10, 10, 40, 40, 0.875F}, {40, 10, 40, 40, 0.5F}}),
              testing::ElementsAre(Face{{20, 20, 80, 80}, 0.875F}, Face{{80, 20, 80, 80}, 0.5F}));
}

TEST(FaceSuppression, PrefersTheCoarserLevelForALargeFace) {
  const Candidate oversized{50, 50, 300, 300, 0.875F, 0, true};
  EXPECT_THAT(select_faces({oversized, {0, 0, 400, 400, 0.5F}}),
              testing::ElementsAre(Face{{0, 0, 800, 800}, 0.5F}));
  EXPECT_EQ(select_faces({oversized}).size(), 1U);
}

TEST(FaceSuppression, ClipsBoxesAndDiscardsInvisibleAndTinyOnes) {
  EXPECT_THAT(select_faces({{-10, 500, 30.25F, 30, 1}, {1030, 0, 40, 40, 1}, {100, 100, 4, 4, 1}}),
              testing::ElementsAre(Face{{0, 1000, 41, 24}, 1}));
}

TEST(FaceSuppression, MapsBoxesBackToTheFrame) {
  // The top left of a frame that is turned clockwise for display is its bottom left as stored.
  EXPECT_THAT(select_faces({{0, 10, 20, 30, 1}}, {.orientation = {true, true, false}}),
              testing::ElementsAre(Face{{20, 984, 60, 40}, 1}));
}

}  // namespace
}  // namespace cudafilters::test::facedetect_test
