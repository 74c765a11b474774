// cudasaliency output=crop: scaling, bars, flashes, look-ahead and metas.
#include "elements/fixture.h"

#ifdef CF_HAVE_GST_ANALYTICS
#include <gst/analytics/analytics.h>
#endif

namespace cudafilters::test::reframe_test {
namespace {

constexpr const char* kCropper = "cudasaliency output=crop post-messages=true";
// Its window is 90 pixels wide, at x = 200.
constexpr Rect kFace{230, 40, 30, 40};

Picture make_frame(const Pattern& pattern = make_textured_pattern(1, 0.2, 0.8)) {
  return Picture("RGBx", 320, 160).fill_rgb(pattern);
}

Rect pop_window(const Harness& harness) {
  const Owned<GstMessage> message = harness.pop_message(GST_MESSAGE_ELEMENT);
  if (!message) throw Error("cudasaliency posted no message");
  Rect area{};
  gst_structure_get(
      gst_value_get_structure(gst_structure_get_value(gst_message_get_structure(message.get()), "crop")), "x",
      G_TYPE_INT, &area.x, "y", G_TYPE_INT, &area.y, "width", G_TYPE_INT, &area.width, "height", G_TYPE_INT,
      &area.height, nullptr);
  return area;
}

// Returns the output for `buffer`, a frame of make_frame(), with the window of kFace scaled by 2.
Owned<GstBuffer> crop_and_scale(const std::string& element, Owned<GstBuffer> buffer) {
  Harness harness(element);
  harness.set_sink_caps("video/x-raw,width=180,height=320");
  harness.set_src_caps(make_caps_string(make_frame()));
  return harness.push_and_pull(add_region(std::move(buffer), "face", kFace));
}

CF_INSTANTIATE_FOR_BACKENDS(Reframe);

TEST_P(Reframe, DownstreamCapsSetTheSizeWithSquarePixels) {
  struct Case {
    const char *input_fields, *output_fields, *expected_size;
    int window_width;
  };
  for (const auto& [input_fields, output_fields, expected_size, window_width] :
       {Case{"", ",width=270,height=480", "270x480", 90},
        {"", ",height=1920", "1080x1920", 90},
        {"", ",width=64,height=64", "64x64", 160},
        {",pixel-aspect-ratio=2/1", ",width=90,height=160", "90x160", 45},
        {",pixel-aspect-ratio=2/1", ",pixel-aspect-ratio=1/1", "90x160", 45}}) {
    SCOPED_TRACE(std::string(input_fields) + output_fields);
    Harness harness(append_backend(kCropper));
    harness.set_sink_caps(std::string("video/x-raw") + output_fields);
    harness.process(make_frame(), input_fields);
    EXPECT_EQ(harness.get_output_field("width") + "x" + harness.get_output_field("height"), expected_size);
    EXPECT_THAT(harness.get_output_field("pixel-aspect-ratio"), testing::AnyOf("1/1", ""));
    EXPECT_EQ(pop_window(harness).width, window_width);
  }
}

// The output's mean level gives the window's position, since the input is a ramp.
TEST_P(Reframe, ScaledPanMovesByFractionsOfAPixel) {
  const Picture ramp =
      Picture("GRAY16_LE", 320, 160).fill_rgb([](int x, int /*y*/) { return make_gray(x / 320.0); });
  Harness harness(append_backend(kCropper));
  harness.set_sink_caps("video/x-raw,width=135,height=240");
  harness.set_src_caps(make_caps_string(ramp));
  int fractional_count = 0;
  for (int frame = 0; frame < 40; ++frame) {
    const Picture out = harness.process(add_region(to_buffer(ramp), "face", {100 + frame, 40, 30, 40}));
    const double left = out.get_channel(0).get_mean() / 65535 * 320 - 44.5;
    EXPECT_NEAR(left, pop_window(harness).x, 0.55);
    fractional_count += std::abs(left - std::round(left)) > 0.1 ? 1 : 0;
  }
  EXPECT_GT(fractional_count, 10);
}

TEST_P(Reframe, BarsStayOutOfTheOutputFromTheFirstFrame) {
  const Picture in = make_frame([](int x, int y) {
    return y >= 20 && y < 140 ? make_textured_pattern(1, 0.4, 0.9)(x, y) : make_gray(0);
  });
  Harness harness(append_backend(kCropper));
  for (int frame = 0; frame < 2; ++frame) {
    const Picture out = harness.process(in);
    EXPECT_EQ((Size{out.width(), out.height()}), (Size{90, 160}));
    EXPECT_GT(out.get_channel(1).get_min(), 90);
    EXPECT_EQ(pop_window(harness).height, 116);
  }
  const Picture map = Harness(append_backend("cudasaliency")).process(in);
  for (int x = 0; x < 320; ++x) ASSERT_EQ(map.get_sample(1, x, 19), 0);
}

TEST_P(Reframe, FlashKeepsTheWindowAndADarkCutMovesIt) {
  const auto make_dark_shot = [](int center_x, int seed) {
    return make_frame([=](int x, int y) {
      return is_in_disc(x, y, center_x, 80, 14) ? Rgb{0.3, 0.1, 0.1}
                                                : make_textured_pattern(seed, 0.02, 0.07)(x, y);
    });
  };
  const Picture first = make_dark_shot(70, 0);
  const Picture white = make_frame(make_solid_pattern(make_gray(1)));
  const Picture black = make_frame(make_solid_pattern(make_gray(0)));
  const Picture second = make_dark_shot(250, 2);
  for (const char* look_ahead : {"look-ahead=0", "look-ahead=100000000"}) {
    Harness harness(append_backend(kCropper) + look_ahead);
    harness.set_src_caps(make_caps_string(first));
    for (const Picture* frame : {&first, &first, &white, &first, &black, &first, &first, &second, &second})
      harness.push(to_buffer(*frame));
    gst_harness_push_event(harness.get(), gst_event_new_eos());
    const Rect initial = pop_window(harness);
    EXPECT_NEAR(initial.x + 45, 70, 8);
    for (int frame = 1; frame < 7; ++frame) EXPECT_EQ(pop_window(harness), initial) << frame;
    EXPECT_NEAR(pop_window(harness).x + 45, 250, 8);
  }
}

TEST_P(Reframe, DroppedAndFlushedFramesDoNotShiftTheWindows) {
  const Picture in = make_frame();
  Harness harness(append_backend(kCropper) + "look-ahead=100000000");
  harness.set_src_caps(make_caps_string(in));
  for (int frame = 0; frame < 3; ++frame) harness.push(add_region(to_buffer(in), "face", {20, 40, 30, 40}));
  harness.flush();
  gst_harness_push_upstream_event(harness.get(),
                                  gst_event_new_qos(GST_QOS_TYPE_OVERFLOW, 1, -1, 9 * kFrameDuration / 2));
  for (int frame = 0; frame < 6; ++frame) harness.push(add_region(to_buffer(in), "face", kFace));
  EXPECT_EQ(gst_harness_buffers_received(harness.get()), 1U);
  EXPECT_EQ(pop_window(harness).x, 200);
}

TEST_P(Reframe, OnlyListedLabelsSteerTheWindow) {
  const Picture in = make_frame(make_solid_pattern(make_gray(0.5)));
  for (const auto& [properties, expected_x] :
       {std::pair{"", 115}, {"roi-types=face,dog", 200}, {"roi-types=dog region-weight=0", 115}}) {
    Harness harness(append_backend(kCropper) + properties);
    harness.set_src_caps(make_caps_string(in));
    harness.process(add_region(to_buffer(in), "dog", kFace));
    EXPECT_EQ(pop_window(harness).x, expected_x) << properties;
  }
}

TEST_P(Reframe, RegionsAndOverlaysFollowTheWindow) {
  Owned<GstBuffer> in =
      add_region(add_region(to_buffer(make_frame()), "logo", {280, 10, 30, 10}), "logo", {0, 0, 20, 20});
  const Owned<GstBuffer> pixels(gst_buffer_new_allocate(nullptr, 4, nullptr));
  gst_buffer_add_video_meta(pixels.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_OVERLAY_COMPOSITION_FORMAT_RGB,
                            1, 1);
  GstVideoOverlayComposition* composition = gst_video_overlay_composition_new(nullptr);
  for (const int x : {10, 190}) {
    GstVideoOverlayRectangle* rectangle =
        gst_video_overlay_rectangle_new_raw(pixels.get(), x, 100, 50, 20, GST_VIDEO_OVERLAY_FORMAT_FLAG_NONE);
    gst_video_overlay_composition_add_rectangle(composition, rectangle);
    gst_video_overlay_rectangle_unref(rectangle);
  }
  gst_buffer_add_video_overlay_composition_meta(in.get(), composition);
  gst_video_overlay_composition_unref(composition);

  const Owned<GstBuffer> out = crop_and_scale(append_backend(kCropper), std::move(in));
  EXPECT_EQ(get_regions(out.get(), "face"), (std::vector<Rect>{{60, 80, 60, 80}}));
  EXPECT_EQ(get_regions(out.get(), "logo"), (std::vector<Rect>{{160, 20, 20, 20}}));
  const GstVideoOverlayCompositionMeta* overlay = gst_buffer_get_video_overlay_composition_meta(out.get());
  ASSERT_EQ(gst_video_overlay_composition_n_rectangles(overlay->overlay), 1U);
  Point origin{};
  guint width = 0;
  guint height = 0;
  gst_video_overlay_rectangle_get_render_rectangle(
      gst_video_overlay_composition_get_rectangle(overlay->overlay, 0), &origin.x, &origin.y, &width,
      &height);
  EXPECT_EQ(std::tuple(origin.x, origin.y, width, height), std::tuple(-20, 200, 100U, 40U));
}

#ifdef CF_HAVE_GST_ANALYTICS
TEST_P(Reframe, AnalyticsDetectionsKeepTheirTracksAndClasses) {
  Owned<GstBuffer> in = to_buffer(make_frame());
  GstAnalyticsRelationMeta* meta = gst_buffer_add_analytics_relation_meta(in.get());
  for (const int x : {10, 210}) {
    GstAnalyticsMtd detection;
    GstAnalyticsMtd track;
    GstAnalyticsMtd classification;
    gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string("dog"), x, 100, 20, 30, 0.5F,
                                           &detection);
    gst_analytics_relation_meta_add_tracking_mtd(meta, x, 7, &track);
    gst_analytics_relation_meta_add_one_cls_mtd(meta, 0.25F, g_quark_from_string("poodle"), &classification);
    for (const guint id : {track.id, classification.id})
      gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, detection.id, id);
  }
  const Owned<GstBuffer> out = crop_and_scale(append_backend(kCropper) + "max-regions=0", std::move(in));
  meta = gst_buffer_get_analytics_relation_meta(out.get());
  ASSERT_EQ(gst_analytics_relation_get_length(meta), 3U);
  GstAnalyticsMtd entry;
  ASSERT_TRUE(gst_analytics_relation_meta_get_od_mtd(meta, 0, &entry));
  Rect area{};
  gst_analytics_od_mtd_get_location(&entry, &area.x, &area.y, &area.width, &area.height, nullptr);
  EXPECT_EQ(area, (Rect{20, 200, 40, 60}));
  const auto find_related = [&](GstAnalyticsMtdType type) {
    return gst_analytics_relation_meta_get_direct_related(meta, 0, GST_ANALYTICS_REL_TYPE_RELATE_TO, type,
                                                          nullptr, &entry);
  };
  ASSERT_TRUE(find_related(gst_analytics_tracking_mtd_get_mtd_type()));
  guint64 track_id = 0;
  gst_analytics_tracking_mtd_get_info(&entry, &track_id, nullptr, nullptr, nullptr);
  EXPECT_EQ(track_id, 210U);
  ASSERT_TRUE(find_related(gst_analytics_cls_mtd_get_mtd_type()));
  EXPECT_EQ(gst_analytics_cls_mtd_get_quark(&entry, 0), g_quark_from_string("poodle"));
}
#endif

#if defined(CF_HAVE_GST_ANALYTICS) && GST_CHECK_VERSION(1, 26, 0)
TEST_P(Reframe, SegmentationKeepsItsMaskAtTheMappedLocation) {
  Owned<GstBuffer> in = to_buffer(make_frame());
  GstBuffer* mask = gst_buffer_new_allocate(nullptr, 16, nullptr);
  gst_buffer_add_video_meta(mask, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8, 4, 4);
  guint region_id = 9;
  GstAnalyticsMtd entry;
  gst_analytics_relation_meta_add_segmentation_mtd(gst_buffer_add_analytics_relation_meta(in.get()), mask,
                                                   GST_SEGMENTATION_TYPE_SEMANTIC, 1, &region_id, 0, 0, 320,
                                                   160, &entry);
  const Owned<GstBuffer> out = crop_and_scale(append_backend(kCropper), std::move(in));
  ASSERT_TRUE(gst_analytics_relation_meta_get_segmentation_mtd(
      gst_buffer_get_analytics_relation_meta(out.get()), 0, &entry));
  Point origin{};
  guint width = 0;
  guint height = 0;
  const Owned<GstBuffer> output_mask(
      gst_analytics_segmentation_mtd_get_mask(&entry, &origin.x, &origin.y, &width, &height));
  EXPECT_EQ(output_mask.get(), mask);
  EXPECT_EQ(GST_MINI_OBJECT_REFCOUNT_VALUE(mask), 2);
  EXPECT_EQ(std::tuple(origin.x, origin.y, width, height), std::tuple(-400, 0, 640U, 320U));
  EXPECT_EQ(gst_analytics_segmentation_mtd_get_region_id(&entry, 0), 9U);
}
#endif

}  // namespace
}  // namespace cudafilters::test::reframe_test
