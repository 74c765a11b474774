#include "fixture.h"

namespace cudafilters::check {
namespace {

bool is_accepted(const Harness& harness, const std::string& caps) {
  return gst_pad_peer_query_accept_caps(harness.get()->srcpad,
                                        Owned<GstCaps>(gst_caps_from_string(caps.c_str())).get());
}

GST_START_TEST(test_accept_caps) {
  const Harness harness(kElements[__i__]);
  for (const char* format : {"NV12", "I420", "YUY2", "P010_10LE"})
    fail_unless(is_accepted(harness, make_caps(format)), "%s was rejected", format);
  fail_unless(is_accepted(harness, make_caps("NV12", 1, 1)));
  fail_unless(is_accepted(harness, make_caps("NV12", 16384, 16384)));
  fail_if(is_accepted(harness, make_caps("NV12", 16385, 16)));
  fail_if(is_accepted(harness, make_caps("RGB8P")));
  fail_if(is_accepted(harness, "audio/x-raw"));
}
GST_END_TEST

GST_START_TEST(test_caps_query_applies_filter) {
  const Harness harness(kElements[__i__]);
  const Owned<GstCaps> filter(gst_caps_from_string("video/x-raw,format=I420,width=320"));
  const Owned<GstCaps> result(gst_pad_peer_query_caps(harness.get()->srcpad, filter.get()));
  fail_if(gst_caps_is_empty(result.get()));
  fail_unless(gst_caps_is_subset(result.get(), filter.get()));
}
GST_END_TEST

GST_START_TEST(test_renegotiation) {
  Harness harness(kElements[__i__]);
  int frame_index = 0;
  for (const std::string& caps : {make_caps(), make_caps("I420", 131, 75), make_caps("YUY2", 48, 40)}) {
    gst_harness_set_src_caps_str(harness.get(), caps.c_str());
    const Owned<GstBuffer> output = harness.push_and_pull(make_frame(frame_index++, caps));
    harness.assert_output_caps(caps);
    fail_unless_equals_uint64(gst_buffer_get_size(output.get()),
                              gst_buffer_get_size(make_frame(0, caps).get()));
  }
}
GST_END_TEST

GST_START_TEST(test_buffer_smaller_than_caps_is_an_error) {
  Harness harness(kElements[__i__]);
  fail_unless_equals_int(gst_harness_push(harness.get(), make_frame(0, make_caps("NV12", 16, 16)).release()),
                         GST_FLOW_ERROR);
  fail_unless(harness.pop_error_text().contains("too short"));
  fail_unless_equals_int(gst_harness_buffers_received(harness.get()), 0);
}
GST_END_TEST

GST_START_TEST(test_tonemap_outputs_8bit_sdr) {
  const std::string caps = make_caps("P010_10LE", kWidth, kHeight, "bt2100-pq");
  Harness harness("cudatonemap", caps);
  harness.push_and_pull(make_frame(0, caps));
  harness.assert_output_caps(make_caps());
}
GST_END_TEST

GST_START_TEST(test_histeq_converts_gray16_on_request) {
  const std::string caps = make_caps("GRAY16_LE", kWidth, kHeight, "1:4:0:0");
  Harness harness("cudahisteq", caps);
  gst_harness_set_sink_caps_str(harness.get(), "video/x-raw,format=GRAY8");
  const Owned<GstBuffer> output = harness.push_and_pull(make_frame(0, caps));
  harness.assert_output_caps("video/x-raw,format=GRAY8");
  fail_unless_equals_uint64(gst_buffer_get_size(output.get()), kWidth * kHeight);
}
GST_END_TEST

GST_START_TEST(test_saliency_crop_size_follows_aspect_ratio) {
  Harness harness("cudasaliency output=crop aspect-ratio=1/2");
  harness.push_and_pull(make_frame());
  harness.assert_output_caps(make_caps("NV12", kHeight / 2, kHeight));
}
GST_END_TEST

}  // namespace

void add_caps_tests(TCase* test_case) {
  tcase_add_loop_test(test_case, test_accept_caps, 0, kElementCount);
  tcase_add_loop_test(test_case, test_caps_query_applies_filter, 0, kElementCount);
  tcase_add_loop_test(test_case, test_renegotiation, 0, kElementCount);
  tcase_add_loop_test(test_case, test_buffer_smaller_than_caps_is_an_error, 0, kElementCount);
  tcase_add_test(test_case, test_tonemap_outputs_8bit_sdr);
  tcase_add_test(test_case, test_histeq_converts_gray16_on_request);
  tcase_add_test(test_case, test_saliency_crop_size_follows_aspect_ratio);
}

}  // namespace cudafilters::check
