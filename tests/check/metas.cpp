#include "fixture.h"

namespace cudafilters::check {
namespace {

// Returns the first region meta of `buffer` that has `label`, or null.
const GstVideoRegionOfInterestMeta* find_region(GstBuffer* buffer, const char* label) {
  gpointer state = nullptr;
  while (GstMeta* meta =
             gst_buffer_iterate_meta_filtered(buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    const auto* region = reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    if (region->roi_type == g_quark_from_string(label)) return region;
  }
  return nullptr;
}

// Even indices push a writable buffer. Odd indices push a shared one, which needs a new output buffer.
GST_START_TEST(test_metadata_is_preserved) {
  Harness harness(kElements[__i__ / 2]);
  Owned<GstBuffer> input = make_frame(3);
  GST_BUFFER_OFFSET(input.get()) = 3;
  GST_BUFFER_FLAG_SET(input.get(), GST_BUFFER_FLAG_MARKER);
  const Owned<GstCaps> reference(gst_caps_from_string("timestamp/x-ntp"));
  gst_buffer_add_reference_timestamp_meta(input.get(), reference.get(), 42, GST_CLOCK_TIME_NONE);
  gst_buffer_add_video_region_of_interest_meta(input.get(), "face", 8, 10, 20, 24);
  const Owned<GstBuffer> extra_reference(__i__ % 2 == 1 ? gst_buffer_ref(input.get()) : nullptr);

  const Owned<GstBuffer> output = harness.push_and_pull(std::move(input));
  fail_unless_equals_uint64(GST_BUFFER_PTS(output.get()), 3 * kFrameDuration);
  fail_unless_equals_uint64(GST_BUFFER_DURATION(output.get()), kFrameDuration);
  fail_unless_equals_uint64(GST_BUFFER_OFFSET(output.get()), 3);
  fail_unless(GST_BUFFER_FLAG_IS_SET(output.get(), GST_BUFFER_FLAG_MARKER));
  const GstReferenceTimestampMeta* timestamp =
      gst_buffer_get_reference_timestamp_meta(output.get(), reference.get());
  fail_unless(timestamp != nullptr && timestamp->timestamp == 42);
  const GstVideoRegionOfInterestMeta* face = find_region(output.get(), "face");
  fail_unless(face != nullptr && face->x == 8 && face->y == 10 && face->w == 20 && face->h == 24);
}
GST_END_TEST

GST_START_TEST(test_crop_meta_is_copied_once) {
  Harness harness(kElements[__i__]);
  const Owned<GstBuffer> input = make_frame();
  GstVideoCropMeta* input_crop = gst_buffer_add_video_crop_meta(input.get());
  input_crop->x = 4;
  input_crop->y = 6;
  input_crop->width = 40;
  input_crop->height = 30;
  const Owned<GstBuffer> output = harness.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(input.get())));
  fail_unless_equals_int(gst_buffer_get_n_meta(output.get(), GST_VIDEO_CROP_META_API_TYPE), 1);
  const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(output.get());
  fail_unless(crop->x == 4 && crop->y == 6 && crop->width == 40 && crop->height == 30);
}
GST_END_TEST

GST_START_TEST(test_saliency_adds_regions_to_the_output_only) {
  Harness harness("cudasaliency output=passthrough max-regions=1");
  const Owned<GstBuffer> input = make_frame();
  const Owned<GstBuffer> output = harness.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(input.get())));
  fail_unless(find_region(input.get(), "salient") == nullptr);
  const GstVideoRegionOfInterestMeta* region = find_region(output.get(), "salient");
  fail_unless(region != nullptr);
  // The bright square of make_frame() is centred on (56, 24).
  fail_unless(region->x <= 56 && region->x + region->w > 56 && region->y <= 24 && region->y + region->h > 24);
}
GST_END_TEST

GST_START_TEST(test_blur_fills_only_selected_regions) {
  Harness harness("cudablur method=fill roi-types=face roi-margin=0");
  Owned<GstBuffer> input = make_frame();
  gst_buffer_add_video_region_of_interest_meta(input.get(), "face", 8, 10, 20, 24);
  gst_buffer_add_video_region_of_interest_meta(input.get(), "dog", 60, 10, 20, 24);
  std::vector<uint8_t> expected = get_bytes(input.get());
  constexpr uint8_t kLimitedRangeBlack = 16;
  for (int y = 10; y < 34; ++y) {
    for (int x = 8; x < 28; ++x) expected[y * kWidth + x] = kLimitedRangeBlack;
  }
  fail_unless(get_bytes(harness.push_and_pull(std::move(input)).get()) == expected);
}
GST_END_TEST

}  // namespace

void add_meta_tests(TCase* test_case) {
  tcase_add_loop_test(test_case, test_metadata_is_preserved, 0, 2 * kElementCount);
  tcase_add_loop_test(test_case, test_crop_meta_is_copied_once, 0, kElementCount);
  tcase_add_test(test_case, test_saliency_adds_regions_to_the_output_only);
  tcase_add_test(test_case, test_blur_fills_only_selected_regions);
}

}  // namespace cudafilters::check
