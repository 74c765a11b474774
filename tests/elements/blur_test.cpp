#include <algorithm>

#include "elements/fixture.h"

#ifdef CF_HAVE_GST_ANALYTICS
#include <gst/analytics/analytics.h>
#endif

namespace cudafilters::test::blur_test {
namespace {

const Picture& get_test_picture() {
  static const Picture picture = Picture("NV12", 160, 120).fill_rgb(make_textured_pattern(1, 0.3, 1));
  return picture;
}

bool is_filled(const Picture& out, const std::vector<Rect>& regions) {
  return compute_error_stats(
             out, reference::blur(get_test_picture(),
                                  {.method = Blur::Method::kFill, .region_mode = Blur::RegionMode::kInside},
                                  regions))
             .max_error == 0;
}

bool is_black(const Picture& out, const Rect& area) {
  return Channel::generate(area.width, area.height, [&](int x, int y) {
           return out.get_sample(0, area.x + x, area.y + y);
         }).get_max() == 16;
}

Picture make_white_frame(int width = 640, int height = 120) {
  return Picture("NV12", width, height).fill_rgb(make_solid_pattern(make_gray(1)));
}

CF_INSTANTIATE_FOR_BACKENDS(BlurElement);

TEST_P(BlurElement, FixedAndDetectedRegionsAreCombined) {
  Harness harness(
      append_backend("cudablur method=fill region-mode=inside hold-time=0 roi-types=\"plate, face\" "
                     "regions=\"<<2,4,10,10>, <-5,100,15,900>>\""));
  harness.set_src_caps(make_caps_string(get_test_picture()));
  Owned<GstBuffer> buffer = add_region(add_region(to_buffer(get_test_picture()), "face", {60, 40, 40, 20}),
                                       "dog", {120, 10, 20, 20});
  EXPECT_TRUE(is_filled(harness.process(add_region(std::move(buffer), "plate", {140, -10, 20, 20})),
                        {{2, 4, 10, 10}, {0, 100, 10, 20}, {56, 38, 48, 24}, {138, 0, 22, 12}}));
}

#ifdef CF_HAVE_GST_ANALYTICS
TEST_P(BlurElement, AnalyticsDetectionsAreUsedAsRegions) {
  Harness harness(append_backend("cudablur method=fill region-mode=inside roi-margin=0 roi-types=face"));
  harness.set_src_caps(make_caps_string(get_test_picture()));
  Owned<GstBuffer> buffer = to_buffer(get_test_picture());
  GstAnalyticsRelationMeta* meta = gst_buffer_add_analytics_relation_meta(buffer.get());
  GstAnalyticsODMtd entry;
  gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string("face"), 20, 30, 40, 50, 1, &entry);
  gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string("dog"), 100, 30, 40, 50, 1, &entry);
  EXPECT_TRUE(is_filled(harness.process(std::move(buffer)), {{20, 30, 40, 50}}));
}

// The input stays referenced, so each element pushes another buffer.
TEST_P(BlurElement, AnalyticsDetectionsAreUsedAfterAnotherElement) {
  for (const char* element : {"cudahisteq", "cudadenoise", "cudasaliency output=passthrough"}) {
    Harness upstream(append_backend(element));
    Harness harness(append_backend("cudablur method=fill roi-margin=0 roi-types=face"));
    for (Harness* each : {&upstream, &harness}) each->set_src_caps(make_caps_string(get_test_picture()));
    const Owned<GstBuffer> buffer = to_buffer(get_test_picture());
    GST_BUFFER_PTS(buffer.get()) = 0;
    GstAnalyticsODMtd entry;
    gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(buffer.get()),
                                           g_quark_from_string("face"), 20, 30, 40, 50, 1, &entry);
    EXPECT_TRUE(
        is_black(harness.process(upstream.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(buffer.get())))),
                 {20, 30, 40, 50}))
        << element;
  }
}
#endif

TEST_P(BlurElement, MissedDetectionStaysCoveredForTheHoldTime) {
  Harness harness(append_backend("cudablur method=fill region-mode=inside roi-margin=0"));
  harness.set_src_caps(make_caps_string(get_test_picture()));
  const Rect face{20, 30, 40, 50};
  EXPECT_TRUE(is_filled(harness.process(add_region(to_buffer(get_test_picture()), "face", face)), {face}));
  for (int frame = 1; frame <= 9; ++frame)
    EXPECT_TRUE(is_black(harness.process(get_test_picture()), face)) << frame;
  EXPECT_TRUE(samples_equal(harness.process(get_test_picture()), get_test_picture()));
  harness.set_property("on-missing", "blur-frame");
  EXPECT_EQ(harness.process(get_test_picture()).get_channel(0).get_max(), 16);
}

TEST_P(BlurElement, BlurFrameTreatsTheFrameAsTheRegion) {
  for (const char* properties : {"", "sigma=0", "sharpen=2", "method=exponential"}) {
    Harness harness(append_backend("cudablur region-mode=inside on-missing=blur-frame") + properties);
    EXPECT_LE(compute_error_stats(harness.process(get_test_picture()),
                                  reference::blur(get_test_picture(), {.sigma = 30}))
                  .max_error,
              1)
        << properties;
  }
}

TEST_P(BlurElement, MovingRegionStaysCoveredForTheHoldTime) {
  const Picture in = make_white_frame();
  for (const auto& [step, detected_frame_count] :
       {std::pair{6, 1}, {6, 2}, {6, 5}, {-6, 5}, {25, 2}, {25, 4}}) {
    Harness harness(append_backend("cudablur method=fill region-mode=inside"));
    harness.set_src_caps(make_caps_string(in));
    for (int frame = 0; frame < detected_frame_count + 9; ++frame) {
      const Rect face{200 + step * frame, 40, 40, 40};
      const Picture out = harness.process(
          frame < detected_frame_count ? add_region(to_buffer(in), "face", face) : to_buffer(in));
      EXPECT_TRUE(is_black(out, face)) << step << ' ' << detected_frame_count << ' ' << frame;
      EXPECT_EQ(out.get_sample(0, 20, 60), 235);
    }
  }
}

TEST_P(BlurElement, TrackedRegionReleasesItsPreviousPosition) {
  const Picture in = make_white_frame();
  Harness harness(
      append_backend("cudablur method=fill region-mode=inside roi-margin=0 hold-time=2000000000"));
  harness.set_src_caps(make_caps_string(in));
  for (int frame = 0; frame < 20; ++frame) {
    const Picture out = harness.process(add_region(to_buffer(in), "face", {20 + 6 * frame, 40, 40, 40}));
    EXPECT_EQ(std::ranges::count(out.get_channel(0).values, 16), 40 * 40) << frame;
  }
}

TEST_P(BlurElement, ShrinkingDetectionKeepsItsRecentSize) {
  const Picture in = make_white_frame();
  Harness harness(append_backend("cudablur method=fill region-mode=inside roi-margin=0"));
  harness.set_src_caps(make_caps_string(in));
  const Rect face{200, 30, 60, 60};
  const auto process = [&](int inset) {
    return harness.process(add_region(to_buffer(in), "face", face.inflate(-inset)));
  };
  for (int inset = 0; inset <= 10; inset += 2)
    EXPECT_TRUE(is_black(process(inset), face.inflate(-1))) << inset;
  for (int frame = 0; frame < 130; ++frame) process(10);
  EXPECT_EQ(std::ranges::count(process(10).get_channel(0).values, 16), 40 * 40);
  harness.set_property("hold-time", "0");
  EXPECT_EQ(std::ranges::count(process(12).get_channel(0).values, 16), 36 * 36);
}

TEST_P(BlurElement, AdjacentDetectionDoesNotReplaceAMissedRegion) {
  const Picture in = make_white_frame();
  const Rect face{200, 40, 40, 40};
  Harness harness(append_backend("cudablur method=fill region-mode=inside"));
  harness.set_src_caps(make_caps_string(in));
  for (int frame = 0; frame < 3; ++frame) harness.process(add_region(to_buffer(in), "face", face));
  for (int frame = 0; frame < 9; ++frame)
    EXPECT_TRUE(is_black(harness.process(add_region(to_buffer(in), "face", {230, 40, 40, 40})), face))
        << frame;
}

TEST_P(BlurElement, DetectionsOfAQosDroppedFrameAreTracked) {
  const Rect face{20, 30, 40, 50};
  Harness harness(append_backend("cudablur method=fill region-mode=inside"));
  harness.process(get_test_picture());
  gst_harness_push_upstream_event(harness.get(),
                                  gst_event_new_qos(GST_QOS_TYPE_OVERFLOW, 1, -1, 3 * kFrameDuration / 2));
  ASSERT_EQ(harness.push(add_region(to_buffer(get_test_picture()), "face", face)), GST_FLOW_OK);
  ASSERT_EQ(gst_harness_buffers_in_queue(harness.get()), 0U);
  EXPECT_TRUE(is_black(harness.process(get_test_picture()), face));
}

TEST_P(BlurElement, HeldRegionsPersistAcrossFlushAndCapsChange) {
  const Rect face{20, 30, 40, 50};
  Harness harness(
      append_backend("cudablur method=fill region-mode=inside roi-margin=0 regions=<<600,100,20,10>>"));
  harness.set_src_caps(make_caps_string(make_white_frame()));
  for (int frame = 0; frame < 2; ++frame)
    harness.process(add_region(to_buffer(make_white_frame()), "face", face));
  harness.flush();
  EXPECT_TRUE(is_black(harness.process(make_white_frame()), face));
  EXPECT_TRUE(is_black(harness.process(Picture("NV12", 640, 120, {.primaries = kBt2020Primaries})
                                           .fill_rgb(make_solid_pattern(make_gray(1)))),
                       face));
  const Picture larger = harness.process(make_white_frame(1280, 360));
  EXPECT_TRUE(is_black(larger, {40, 90, 80, 150}));
  EXPECT_TRUE(is_black(larger, {1200, 300, 40, 30}));
  EXPECT_EQ(larger.get_sample(0, 610, 105), 235);
  harness.set_property("regions", "<<600,100,22,10>>");
  EXPECT_TRUE(is_black(harness.process(make_white_frame(1280, 360)), {600, 100, 22, 10}));
}

TEST_P(BlurElement, RegionIsHeldForTwoFramesAtALowFrameRate) {
  const Rect face{20, 30, 40, 50};
  Harness harness(append_backend("cudablur method=fill region-mode=inside"));
  harness.set_src_caps(make_caps_string(get_test_picture()));
  for (int frame = 0; frame < 4; ++frame) {
    Owned<GstBuffer> buffer =
        frame == 0 ? add_region(to_buffer(get_test_picture()), "face", face) : to_buffer(get_test_picture());
    GST_BUFFER_PTS(buffer.get()) = frame * GST_SECOND / 3;
    EXPECT_EQ(is_black(harness.process(std::move(buffer)), face), frame < 3) << frame;
  }
}

TEST_P(BlurElement, LabelsMatchInAnyCaseSpacingAndListSyntax) {
  const Rect face{20, 30, 40, 50};
  Harness harness(append_backend("cudablur method=fill roi-margin=0 hold-time=0 region-mode=inside"));
  harness.set_src_caps(make_caps_string(get_test_picture()));
  for (const char* roi_types :
       {"face", "FACE", "face\n", " person , face,", "<face,person>", "{person, face}", "person\r\nface\r\n",
        R"list(< (string)"traffic\ light", (string)face >)list", R"({"a,b", "face"})"}) {
    harness.set_property("roi-types", roi_types);
    for (const char* label : {"face", "Face", "face\r", " face ", "\ufeffface"}) {
      Owned<GstBuffer> buffer =
          add_region(add_region(to_buffer(get_test_picture()), label, face), "faces\xff", {100, 0, 20, 20});
      EXPECT_TRUE(is_filled(harness.process(std::move(buffer)), {face})) << roi_types << ' ' << label;
    }
  }
  harness.set_property("roi-types", "Traffic Light");
  EXPECT_TRUE(
      is_filled(harness.process(add_region(to_buffer(get_test_picture()), "traffic light", face)), {face}));
}

TEST_P(BlurElement, AmbiguousLabelListsPostAnError) {
  for (const char* text : {"<face", "face}", "<face}", "face;person", "face|person", "[face]", "'face'",
                           "\"face", "\"face,person\"", "<<face>>", "<>", ",", "face\\n"}) {
    Harness harness(append_backend("cudablur"));
    g_object_set(harness.element(), "roi-types", text, nullptr);
    harness.set_src_caps(make_caps_string(get_test_picture()));
    EXPECT_EQ(harness.push(to_buffer(get_test_picture())), GST_FLOW_ERROR) << text;
    EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_ERROR), testing::HasSubstr("roi-types must list"));
    EXPECT_EQ(gst_harness_buffers_received(harness.get()), 0U);
  }
}

TEST_P(BlurElement, UnmatchedLabelsPostOneWarning) {
  Harness harness(append_backend("cudablur region-mode=inside roi-types=faces"));
  harness.process(get_test_picture());
  EXPECT_EQ(harness.pop_message_text(GST_MESSAGE_WARNING), "");
  for (int frame = 0; frame < 3; ++frame)
    harness.process(
        add_region(add_region(to_buffer(get_test_picture()), "face", {0, 0, 9, 9}), "dog", {0, 0, 9, 9}));
  EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_WARNING), testing::HasSubstr("labels: face, dog"));
  EXPECT_EQ(harness.pop_message_text(GST_MESSAGE_WARNING), "");
}

TEST_P(BlurElement, SalientRegionsDoNotDisableOnMissingUnlessListed) {
  const Rect area{20, 30, 40, 50};
  Harness harness(
      append_backend("cudablur method=fill region-mode=inside roi-margin=0 on-missing=blur-frame"));
  harness.set_src_caps(make_caps_string(get_test_picture()));
  EXPECT_TRUE(is_black(harness.process(add_region(to_buffer(get_test_picture()), "salient", area)),
                       get_test_picture().get_layout().get_bounds()));
  harness.set_property("roi-types", "salient");
  EXPECT_TRUE(is_filled(harness.process(add_region(to_buffer(get_test_picture()), "salient", area)), {area}));
}

TEST_P(BlurElement, DefaultRegionModeDependsOnRegionsAndRoiTypes) {
  const Rect face{20, 30, 40, 50};
  const auto process = [&](const char* properties) {
    Harness harness(append_backend("cudablur method=fill roi-margin=0") + properties);
    harness.set_src_caps(make_caps_string(get_test_picture()));
    return harness.process(add_region(to_buffer(get_test_picture()), "face", face));
  };
  EXPECT_TRUE(is_filled(process("regions=<<0,0,8,8>>"), {face, {0, 0, 8, 8}}));
  EXPECT_TRUE(is_filled(process("roi-types=face"), {face}));
  EXPECT_TRUE(is_black(process(""), get_test_picture().get_layout().get_bounds()));
  EXPECT_TRUE(
      is_black(process("roi-types=face region-mode=frame"), get_test_picture().get_layout().get_bounds()));
}

TEST_P(BlurElement, RedactionRemovesImageTags) {
  for (const auto& [properties, keeps_images] : {std::pair{"regions=<<0,0,8,8>>", false},
                                                 {"region-mode=outside", false},
                                                 {"method=pixelate", false},
                                                 {"sharpen=1", true}}) {
    Harness harness(append_backend("cudablur") + properties);
    harness.process(get_test_picture());
    const Owned<GstSample> image(
        gst_sample_new(to_buffer(get_test_picture()).get(), nullptr, nullptr, nullptr));
    GstTagList* tags =
        gst_tag_list_new(GST_TAG_IMAGE, image.get(), GST_TAG_PREVIEW_IMAGE, image.get(), GST_TAG_ATTACHMENT,
                         image.get(), GST_TAG_IMAGE_ORIENTATION, "rotate-90", nullptr);
    gst_tag_list_set_scope(tags, GST_TAG_SCOPE_GLOBAL);
    gst_harness_push_event(harness.get(), gst_event_new_tag(tags));
    const Owned<GstEvent> event(gst_pad_get_sticky_event(harness.get()->sinkpad, GST_EVENT_TAG, 0));
    ASSERT_TRUE(event);
    gst_event_parse_tag(event.get(), &tags);
    EXPECT_EQ(gst_tag_list_n_tags(tags), keeps_images ? 4 : 1) << properties;
    EXPECT_EQ(gst_tag_list_get_tag_size(tags, GST_TAG_IMAGE_ORIENTATION), 1U);
    EXPECT_EQ(gst_tag_list_get_scope(tags), GST_TAG_SCOPE_GLOBAL);
  }
}

#ifndef CF_HAVE_GST_ANALYTICS
TEST_P(BlurElement, UnsupportedAnalyticsMetaPostsAnError) {
  static const GstMetaInfo* const info = [] {
    const char* tags[] = {nullptr};
    return gst_meta_register(
        gst_meta_api_type_register("GstAnalyticsRelationMetaAPI", tags), "MockAnalyticsMeta", sizeof(GstMeta),
        [](GstMeta* /*meta*/, gpointer /*params*/, GstBuffer* /*buffer*/) -> gboolean { return TRUE; },
        nullptr, nullptr);
  }();
  Harness harness(append_backend("cudablur region-mode=inside"));
  harness.set_src_caps(make_caps_string(get_test_picture()));
  Owned<GstBuffer> buffer = to_buffer(get_test_picture());
  gst_buffer_add_meta(buffer.get(), info, nullptr);
  EXPECT_EQ(harness.push(std::move(buffer)), GST_FLOW_ERROR);
  EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_ERROR),
              testing::HasSubstr("built without gstreamer-analytics"));
  EXPECT_EQ(gst_harness_buffers_received(harness.get()), 0U);
}
#endif

TEST_P(BlurElement, SigmaRampMatchesTheReferenceAcrossFilterTypes) {
  Harness harness(append_backend("cudablur"));
  harness.add_property_ramp("sigma", 0, 15, 60);
  const Picture in = Picture("NV12", 96, 64).fill_rgb(make_textured_pattern());
  for (int frame = 0; frame <= 60; ++frame)
    EXPECT_LE(compute_error_stats(harness.process(in), reference::blur(in, {.sigma = frame / 4.0})).max_error,
              1)
        << frame;
}

TEST_P(BlurElement, MalformedRegionsPostAnError) {
  for (const char* text : {"<<1,2,3>>", "<1,2,3,4>", "<<1,2,3,4>", "<<1,2,3,4>>x", "<<1,2,-3,4>>",
                           "<<1.5,2,3,4>>", "face", "<<1,2,3,99999999999>>"}) {
    Harness harness(append_backend("cudablur region-mode=inside"));
    harness.set_property("regions", text);
    harness.set_src_caps(make_caps_string(get_test_picture()));
    EXPECT_EQ(harness.push(to_buffer(get_test_picture())), GST_FLOW_ERROR) << text;
    EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_ERROR), testing::HasSubstr("regions must read"));
    EXPECT_EQ(gst_harness_buffers_received(harness.get()), 0U);
  }
}

TEST_P(BlurElement, InterlacedFieldsAreFilteredSeparately) {
  const Picture stripes =
      Picture("GRAY8", 40, 40).fill_rgb([](int /*x*/, int y) { return make_gray(y % 2); });
  EXPECT_TRUE(samples_equal(
      Harness(append_backend("cudablur")).process(stripes, ",interlace-mode=interleaved"), stripes));
}

}  // namespace
}  // namespace cudafilters::test::blur_test
