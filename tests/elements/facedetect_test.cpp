#include <filesystem>
#include <fstream>

#include "elements/fixture.h"
#include "support/face_model.h"

#ifdef CF_HAVE_GST_ANALYTICS
#include <gst/analytics/analytics.h>
#endif

namespace cudafilters::test::facedetect_test {
namespace {

using testing::HasSubstr;

CF_INSTANTIATE_FOR_BACKENDS(FaceDetectElement);

// Without model-location, the element has the random model of DefaultFaceModel.
constexpr const char* kRandomDetector = "cudafacedetect threshold=0.3";

std::string get_real_detector() {
  return "cudafacedetect model-location=" + get_sample_path(kFaceModelSample);
}

Picture make_textured_frame(int seed) {
  return Picture("NV12", 64, 48).fill_rgb(make_textured_pattern(seed));
}

std::vector<Rect> detect_faces(Harness& harness, const Picture& in, const std::string& extra_fields = "") {
  harness.set_src_caps(make_caps_string(in, extra_fields));
  return get_regions(harness.push_and_pull(to_buffer(in)).get(), "face");
}

double get_first_score(GstBuffer* buffer) {
  double score = 0;
  gst_structure_get_double(gst_video_region_of_interest_meta_get_param(
                               gst_buffer_get_video_region_of_interest_meta(buffer), "face"),
                           "score", &score);
  return score;
}

void push_tag(const Harness& harness, const char* name, const char* value) {
  gst_harness_push_event(harness.get(), gst_event_new_tag(gst_tag_list_new(name, value, nullptr)));
}

// Returns a frame of a sample clip, mapped so that one of its faces fills `area`, on a grey background.
Pattern make_face_pattern(const Rect& area) {
  static const Picture frame = load_sample("faces/two_people.mp4", "I420");
  constexpr Rect kSourceFace{141, 100, 92, 126};
  const int step = ceil_div(kSourceFace.height, area.height);
  return [=](int x, int y) {
    const Point source{
        static_cast<int>(kSourceFace.x + 1.0 * (x - area.x) * kSourceFace.width / area.width),
        static_cast<int>(kSourceFace.y + 1.0 * (y - area.y) * kSourceFace.height / area.height)};
    if (!Rect{0, 0, frame.width() / 2, frame.height() - step}.contains(source.x, source.y))
      return make_gray(0.5);
    Rgb mean{};
    for (int i = 0; i < step * step; ++i) {
      const Rgb rgb = reference::get_pixel_rgb(frame, source.x + i % step, source.y + i / step);
      for (int c = 0; c < 3; ++c) mean[c] += clamp(rgb[c], 0.0, 1.0) / (step * step);
    }
    return mean;
  };
}

MATCHER_P(is_near, expected, "") {
  const Rect shared = arg.intersect(expected);
  const double shared_area = 1.0 * shared.width * shared.height;
  *result_listener << arg.x << ',' << arg.y << ' ' << arg.width << 'x' << arg.height;
  return shared_area > 0.55 * (arg.width * arg.height + expected.width * expected.height - shared_area);
}

TEST_P(FaceDetectElement, LeavesThePixelsOfEveryFormatUnchanged) {
  Harness harness(append_backend(kRandomDetector));
  for (const PixelFormat& format : get_gstreamer_formats()) {
    const Picture in = Picture(format.name, 34, 17).fill_rgb(make_textured_pattern());
    EXPECT_THAT(detect_faces(harness, in), testing::Not(testing::IsEmpty())) << format.name;
    EXPECT_TRUE(samples_equal(harness.process(in), in)) << format.name;
  }
}

TEST_P(FaceDetectElement, MetasAndMessagesReportTheSameFaces) {
  Harness harness(append_backend(kRandomDetector) + "post-messages=true");
  const Picture in = make_textured_frame(0);
  harness.set_src_caps(make_caps_string(in));
  const Owned<GstBuffer> input = to_buffer(in);
  const Owned<GstBuffer> out = harness.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(input.get())));
  EXPECT_THAT(get_regions(input.get(), "face"), testing::IsEmpty());
  const std::vector<Rect> faces = get_regions(out.get(), "face");
  ASSERT_FALSE(faces.empty());

  const Owned<GstMessage> message = harness.pop_message(GST_MESSAGE_ELEMENT);
  ASSERT_TRUE(message && gst_message_has_name(message.get(), "cudafacedetect"));
  const GValue* regions = gst_structure_get_value(gst_message_get_structure(message.get()), "regions");
  ASSERT_EQ(gst_value_array_get_size(regions), faces.size());
  Rect area{};
  double score = 0;
  ASSERT_TRUE(gst_structure_get(gst_value_get_structure(gst_value_array_get_value(regions, 0)), "x",
                                G_TYPE_INT, &area.x, "y", G_TYPE_INT, &area.y, "width", G_TYPE_INT,
                                &area.width, "height", G_TYPE_INT, &area.height, "score", G_TYPE_DOUBLE,
                                &score, nullptr));
  EXPECT_EQ(area, faces[0]);
  EXPECT_GT(score, 0.3);
  EXPECT_EQ(get_first_score(out.get()), score);
#ifdef CF_HAVE_GST_ANALYTICS
  EXPECT_EQ(gst_analytics_relation_get_length(gst_buffer_get_analytics_relation_meta(out.get())),
            faces.size());
#endif

  harness.set_property("threshold", "1");
  harness.set_property("post-messages", "false");
  EXPECT_THAT(detect_faces(harness, in), testing::IsEmpty());
  EXPECT_FALSE(harness.pop_message(GST_MESSAGE_ELEMENT));
}

TEST_P(FaceDetectElement, IntervalRepeatsTheLastResultUntilASeekOrACapsChange) {
  Harness every_frame(append_backend(kRandomDetector));
  const auto get_expected = [&](int seed) { return detect_faces(every_frame, make_textured_frame(seed)); };
  ASSERT_NE(get_expected(0), get_expected(1));
  Harness harness(append_backend(kRandomDetector) + "interval=3");
  for (int frame = 0; frame < 7; ++frame)
    EXPECT_EQ(detect_faces(harness, make_textured_frame(frame)), get_expected(frame / 3 * 3)) << frame;
  harness.flush();
  EXPECT_EQ(detect_faces(harness, make_textured_frame(1)), get_expected(1));
  const Picture smaller = Picture("NV12", 32, 32).fill_rgb(make_textured_pattern());
  EXPECT_EQ(detect_faces(harness, smaller), detect_faces(every_frame, smaller));
}

TEST_P(FaceDetectElement, BlurStopsIfAnElementBetweenThemDropsTheFaces) {
  const auto run_through = [&](const std::string& element) {
    return get_pipeline_error("videotestsrc num-buffers=4 ! video/x-raw,format=NV12,width=64,height=48 ! " +
                              append_backend("cudafacedetect threshold=1 interval=2") + "! " + element +
                              " ! " + append_backend("cudablur roi-types=face") + "! appsink name=out");
  };
  EXPECT_EQ(run_through("queue"), "");
  if (!gst_registry_check_feature_version(gst_registry_get(), "deinterlace", 1, 0, 0))
    GTEST_SKIP() << "deinterlace is not installed";
  EXPECT_THAT(run_through("deinterlace mode=interlaced"), HasSubstr("lost"));
}

TEST_P(FaceDetectElement, ReportsAMissingOrCorruptModel) {
  const auto run_with = [&](const std::string& location) {
    return get_pipeline_error("videotestsrc num-buffers=1 ! " + append_backend("cudafacedetect") +
                              "model-location=" + location + " ! appsink name=out");
  };
  const std::string path = std::string(g_get_user_data_dir()) + "/truncated.onnx";
  std::filesystem::remove(path);
  EXPECT_THAT(run_with(path), testing::AllOf(HasSubstr(path), HasSubstr("Run cudafilters-download-model")));
  std::ofstream(path) << serialize_graph(make_random_face_graph()).substr(0, 5000);
  EXPECT_THAT(run_with(path), HasSubstr(path + ": It is truncated"));
}

TEST_P(FaceDetectElement, FindsFacesOf20To900PixelsIn1080p) {
  CF_REQUIRE_SAMPLES();
  Harness harness(append_backend(get_real_detector()));
  for (const Rect area : {Rect{1501, 803, 15, 20}, {600, 100, 660, 900}}) {
    EXPECT_THAT(detect_faces(harness, Picture("RGB", 1920, 1080).fill_rgb(make_face_pattern(area))),
                testing::Contains(is_near(area)));
  }
}

constexpr Rect kFace{30, 20, 36, 48};

TEST_P(FaceDetectElement, FindsFacesInDarkNoiseAndInHdr) {
  CF_REQUIRE_SAMPLES();
  Harness harness(append_backend(get_real_detector()));
  const Pattern face = make_face_pattern(kFace);
  // Without the exposure correction, the network gives this face a score below 0.1.
  const Picture dark = Picture("RGB", 160, 96).fill_rgb([&](int x, int y) {
    return reference::transform_channels(face(x, y),
                                         [&](double level) { return level / 16 + 0.02 * hash_noise(x, y); });
  });
  EXPECT_THAT(detect_faces(harness, dark), testing::Contains(is_near(kFace)));
  for (const TransferFunction transfer : {TransferFunction::kPq, TransferFunction::kHlg}) {
    const Colorimetry color = get_hdr_colorimetry("P010_10LE", transfer);
    const Picture hdr = Picture("P010_10LE", 160, 96, color).fill_rgb([&](int x, int y) {
      return reference::convert_rgb(Colorimetry(), color, face(x, y));
    });
    EXPECT_THAT(detect_faces(harness, hdr), testing::ElementsAre(is_near(kFace)));
  }
}

TEST_P(FaceDetectElement, FindsAFaceInAnamorphicFrames) {
  CF_REQUIRE_SAMPLES();
  Harness harness(append_backend(get_real_detector()));
  const Rect area{30, 20, 18, 96};
  EXPECT_THAT(detect_faces(harness, Picture("GRAY8", 80, 160).fill_rgb(make_face_pattern(area)),
                           ",pixel-aspect-ratio=4/1"),
              testing::ElementsAre(is_near(area)));
}

// videoflip defines the tags: the element must see the stored frame as videoflip would show it.
TEST_P(FaceDetectElement, FollowsTheOrientationTag) {
  const Picture stored = Picture("GRAY8", 64, 48).fill_rgb(make_textured_pattern());
  const auto get_best_score = [](Harness& harness, const Picture& in) {
    harness.set_src_caps(make_caps_string(in));
    return get_first_score(harness.push_and_pull(to_buffer(in)).get());
  };
  Harness untagged(append_backend(kRandomDetector));
  const double stored_score = get_best_score(untagged, stored);
  const double tolerance = GetParam() == "cpu" ? 1e-5 : 1e-3;
  for (const char* tag : {"rotate-90", "rotate-180", "rotate-270", "flip-rotate-0", "flip-rotate-90",
                          "flip-rotate-180", "flip-rotate-270"}) {
    SCOPED_TRACE(tag);
    Harness flip("videoflip video-direction=auto");
    Harness tagged(append_backend(kRandomDetector));
    for (Harness* harness : {&flip, &tagged}) {
      harness->set_src_caps(make_caps_string(stored));
      push_tag(*harness, GST_TAG_IMAGE_ORIENTATION, tag);
    }
    push_tag(tagged, GST_TAG_TITLE, "A later tag keeps the orientation");
    const double expected = get_best_score(untagged, flip.process(stored));
    EXPECT_NEAR(get_best_score(tagged, stored), expected, tolerance);
    gst_harness_push_event(tagged.get(), gst_event_new_stream_start("next"));
    tagged.flush();
    EXPECT_EQ(get_best_score(tagged, stored), stored_score);
  }
}

TEST_P(FaceDetectElement, IgnoresAnOrientationTagThatVideoflipHasApplied) {
  const auto detect_after = [&](const std::string& elements) {
    std::vector<Rect> faces;
    for_each_sample(
        "videotestsrc num-buffers=1 ! video/x-raw,format=GRAY8,width=48,height=48 ! " + elements + " ! " +
            append_backend(kRandomDetector) + "! appsink name=out",
        [&](GstSample* sample) {
          faces = get_regions(gst_sample_get_buffer(sample), "face");
          return true;
        },
        get_shared_context());
    return faces;
  };
  const std::string tag = "taginject tags=image-orientation=rotate-90";
  const std::vector<Rect> expected = detect_after("videoflip video-direction=90r");
  EXPECT_NE(detect_after("videoflip video-direction=identity ! " + tag), detect_after("identity"));
  for (const char* direction : {"auto", "90r"})
    EXPECT_EQ(detect_after(tag + " ! videoflip video-direction=" + direction + " ! queue"), expected)
        << direction;
}

}  // namespace
}  // namespace cudafilters::test::facedetect_test
