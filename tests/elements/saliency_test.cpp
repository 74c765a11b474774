#include "elements/fixture.h"

namespace cudafilters::test::saliency_test {
namespace {

Picture make_red_disc_frame(int center_x, const char* format = "NV12") {
  return Picture(format, 640, 360).fill_rgb([=](int x, int y) {
    return is_in_disc(x, y, center_x, 180, 22) ? Rgb{0.9, 0.1, 0.1}
                                               : make_gray(0.45 + 0.03 * hash_noise(x, y));
  });
}

Rect parse_rect(const GstStructure* structure) {
  Rect area{};
  gst_structure_get(structure, "x", G_TYPE_INT, &area.x, "y", G_TYPE_INT, &area.y, "width", G_TYPE_INT,
                    &area.width, "height", G_TYPE_INT, &area.height, nullptr);
  return area;
}

Rect pop_crop_rect(const Harness& harness) {
  const Owned<GstMessage> message = harness.pop_message(GST_MESSAGE_ELEMENT);
  return parse_rect(
      gst_value_get_structure(gst_structure_get_value(gst_message_get_structure(message.get()), "crop")));
}

CF_INSTANTIATE_FOR_BACKENDS(SaliencyElement);

TEST_P(SaliencyElement, MapIsGrayInTheInputFormatOrGray8) {
  const Picture in = make_red_disc_frame(400);
  const Channel map = reference::saliency(in, nullptr, {});
  for (const char* sink_caps : {"video/x-raw", "video/x-raw,format=GRAY8"}) {
    Harness harness(append_backend("cudasaliency"));
    harness.set_sink_caps(sink_caps);
    const Picture out = harness.process(in);
    EXPECT_EQ(harness.get_output_field("format"), sink_caps == std::string("video/x-raw") ? "NV12" : "GRAY8");
    EXPECT_LE(compute_error_stats(
                  out, reference::encode(
                           out.get_layout(), [&](int x, int y) { return make_gray(map.at(x, y)); }, nullptr))
                  .max_error,
              1);
  }
}

TEST_P(SaliencyElement, PassthroughAttachesAndPostsTheRegions) {
  const Picture in = make_red_disc_frame(200);
  Harness harness(append_backend("cudasaliency output=passthrough post-messages=true"));
  harness.set_src_caps(make_caps_string(in));
  const Owned<GstBuffer> out = harness.push_and_pull(to_buffer(in));
  EXPECT_TRUE(samples_equal(to_picture(out.get(), harness.get_output_caps().get()), in));
  const std::vector<Rect> regions = get_regions(out.get(), "salient");
  ASSERT_EQ(regions.size(), 1U);
  EXPECT_TRUE(regions[0].contains(200, 180));
  const Owned<GstMessage> message = harness.pop_message(GST_MESSAGE_ELEMENT);
  ASSERT_TRUE(message && gst_message_has_name(message.get(), "cudasaliency"));
  const GValue* posted_regions = gst_structure_get_value(gst_message_get_structure(message.get()), "regions");
  ASSERT_EQ(gst_value_array_get_size(posted_regions), 1U);
  EXPECT_EQ(parse_rect(gst_value_get_structure(gst_value_array_get_value(posted_regions, 0))), regions[0]);
}

TEST_P(SaliencyElement, CropOutputsItsWindowAndTransformsRegionMetas) {
  const Picture in = make_red_disc_frame(480);
  Harness harness(append_backend("cudasaliency output=crop post-messages=true"));
  harness.set_src_caps(make_caps_string(in));
  const Owned<GstBuffer> out = harness.push_and_pull(
      add_region(add_region(to_buffer(in), "logo", {300, 10, 200, 20}), "logo", {0, 0, 50, 50}));
  const Rect crop = pop_crop_rect(harness);
  EXPECT_EQ((Rect{0, 0, 202, 360}), (Rect{0, crop.y, crop.width, crop.height}));
  EXPECT_NEAR(crop.x + 101, 480, 12);
  const Picture cropped = to_picture(out.get(), harness.get_output_caps().get());
  for (int c = 0; c < 3; ++c) {
    const int shift = min(c, 1);
    EXPECT_EQ(cropped.get_channel(c).values, Channel::generate(202 >> shift, 360 >> shift, [&](int x, int y) {
                                               return in.get_sample(c, x + (crop.x >> shift), y);
                                             }).values);
  }
  EXPECT_EQ(get_regions(out.get(), "logo"), (std::vector<Rect>{{0, 10, 500 - crop.x, 20}}));
  EXPECT_TRUE(get_regions(out.get(), "salient").at(0).contains(101, 180));
}

TEST_P(SaliencyElement, BlurOutsideSalientRegionsPreservesTheSubject) {
  const Picture in = make_red_disc_frame(320);
  Harness saliency(append_backend("cudasaliency output=passthrough"));
  Harness blur(append_backend("cudablur region-mode=outside"));
  saliency.set_src_caps(make_caps_string(in));
  blur.set_src_caps(make_caps_string(in));
  const Picture out = blur.process(saliency.push_and_pull(to_buffer(in)));
  const auto extract_window = [](const Picture& picture, int left) {
    return Channel::generate(44, 44, [&](int x, int y) { return picture.get_sample(0, left + x, 158 + y); });
  };
  EXPECT_EQ(extract_window(out, 298).values, extract_window(in, 298).values);
  EXPECT_LE(extract_window(out, 40).get_max() - extract_window(out, 40).get_min(), 1);
}

// The first frame shows the empty room, so pixels that differ from it belong to a person.
TEST_P(SaliencyElement, CropTracksAWalkingPersonWithoutJitter) {
  CF_REQUIRE_SAMPLES();
  Harness harness(append_backend("cudasaliency output=crop post-messages=true"));
  std::optional<Picture> empty_room;
  std::vector<int> crop_positions;
  int walking_frame_count = 0;
  int tracked_frame_count = 0;
  for_each_sample("filesrc location=" + get_sample_path("video/indoor_people_768x432.mp4") +
                      " ! decodebin ! video/x-raw ! appsink name=out",
                  [&](GstSample* sample) {
                    harness.set_src_caps(Owned<gchar>(gst_caps_to_string(gst_sample_get_caps(sample))).get());
                    harness.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(gst_sample_get_buffer(sample))));
                    const Rect crop = pop_crop_rect(harness);
                    crop_positions.push_back(crop.x);
                    const Picture frame = to_picture(sample);
                    if (!empty_room) empty_room = frame;
                    std::vector<int> changed_columns;
                    for (int x = 0; x < 768; x += 4) {
                      for (int y = 0; y < 432; y += 4) {
                        if (std::abs(frame.get_sample(0, x, y) - empty_room->get_sample(0, x, y)) > 50)
                          changed_columns.push_back(x);
                      }
                    }
                    // Skips frames with the person near the table at x = 450, which the initial crop
                    // contains.
                    if (changed_columns.size() > 600 &&
                        std::abs(changed_columns[changed_columns.size() / 2] - 450) > 60) {
                      ++walking_frame_count;
                      tracked_frame_count +=
                          crop.contains(changed_columns[changed_columns.size() / 2], 0) ? 1 : 0;
                    }
                    return true;
                  });
  int reversal_count = 0;
  size_t last_cut_index = 0;
  for (size_t i = 2; i < crop_positions.size(); ++i) {
    // A step beyond max-pan-speed is a cut, and those are min-shot-time apart.
    if (std::abs(crop_positions[i] - crop_positions[i - 1]) > 768 / 10 + 2) {
      EXPECT_GE(i - last_cut_index, 20U) << i;
      last_cut_index = i;
    }
    const int step_product =
        (crop_positions[i] - crop_positions[i - 1]) * (crop_positions[i - 1] - crop_positions[i - 2]);
    reversal_count += i > last_cut_index + 1 && step_product < -4 ? 1 : 0;
  }
  EXPECT_LE(reversal_count, 4);
  EXPECT_GT(walking_frame_count, 30);
  EXPECT_GT(tracked_frame_count, 0.7 * walking_frame_count) << walking_frame_count;
}

}  // namespace
}  // namespace cudafilters::test::saliency_test
