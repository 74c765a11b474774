#include "fixture.h"

namespace cudafilters::check {
namespace {

// For cudablend, this also shows that the patch's events, including its EOS, are not forwarded.
GST_START_TEST(test_downstream_events_keep_their_order) {
  Harness harness(kElements[__i__]);
  harness.push_and_pull(make_frame());
  harness.push_event(gst_event_new_gap(kFrameDuration, kFrameDuration));
  harness.push_event(gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty("custom")));
  harness.push_event(gst_event_new_eos());

  std::string names;
  while (const Owned<GstEvent> event{gst_harness_try_pull_event(harness.get())})
    names += std::string(GST_EVENT_TYPE_NAME(event.get())) + " ";
  fail_unless_equals_string(names.c_str(), "stream-start caps segment gap custom-downstream eos ");
  fail_unless_equals_int(gst_harness_push(harness.get(), make_frame(2).release()), GST_FLOW_EOS);
}
GST_END_TEST

GST_START_TEST(test_flush_resets_history) {
  Harness harness(kElements[__i__]);
  const std::vector<uint8_t> expected = get_bytes(harness.push_and_pull(make_frame(0)).get());
  harness.push_and_pull(make_frame(1));

  harness.push_event(gst_event_new_flush_start());
  fail_unless_equals_int(gst_harness_push(harness.get(), make_frame(2).release()), GST_FLOW_FLUSHING);
  harness.push_event(gst_event_new_flush_stop(TRUE));
  fail_unless(harness.pull_event(GST_EVENT_FLUSH_START) != nullptr);
  fail_unless(harness.pull_event(GST_EVENT_FLUSH_STOP) != nullptr);

  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  harness.push_event(gst_event_new_segment(&segment));
  fail_unless(get_bytes(harness.push_and_pull(make_frame(0)).get()) == expected);
}
GST_END_TEST

GST_START_TEST(test_seek_is_forwarded_upstream_once) {
  const Harness harness(kElements[__i__]);
  GstEvent* seek = gst_event_new_seek(1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SEEK_TYPE_SET, GST_SECOND,
                                      GST_SEEK_TYPE_NONE, -1);
  const guint32 seqnum = gst_event_get_seqnum(seek);
  fail_unless(gst_harness_push_upstream_event(harness.get(), seek));
  int seek_count = 0;
  while (const Owned<GstEvent> event{gst_harness_try_pull_upstream_event(harness.get())}) {
    if (GST_EVENT_TYPE(event.get()) != GST_EVENT_SEEK) continue;
    fail_unless_equals_uint64(gst_event_get_seqnum(event.get()), seqnum);
    ++seek_count;
  }
  fail_unless_equals_int(seek_count, 1);
}
GST_END_TEST

GST_START_TEST(test_qos_drops_late_buffers) {
  Harness harness(kElements[__i__]);
  harness.push_and_pull(make_frame(0));
  fail_unless(gst_harness_push_upstream_event(
      harness.get(), gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 2, 2 * kFrameDuration, 0)));
  fail_unless_equals_int(gst_harness_push(harness.get(), make_frame(1).release()), GST_FLOW_OK);
  fail_unless_equals_int(gst_harness_buffers_in_queue(harness.get()), 0);
  const Owned<GstBuffer> output = harness.push_and_pull(make_frame(9));
  fail_unless(GST_BUFFER_IS_DISCONT(output.get()));
}
GST_END_TEST

GST_START_TEST(test_no_latency_is_added) {
  const Harness harness(kElements[__i__]);
  gst_harness_set_upstream_latency(harness.get(), 7 * GST_MSECOND);
  fail_unless_equals_uint64(gst_harness_query_latency(harness.get()), 7 * GST_MSECOND);
}
GST_END_TEST

GST_START_TEST(test_only_redaction_removes_image_tags) {
  const bool is_redacting = __i__ == kElementCount;
  Harness harness(is_redacting ? "cudablur method=fill" : kElements[__i__]);
  const Owned<GstSample> image(gst_sample_new(make_frame().get(), nullptr, nullptr, nullptr));
  harness.push_event(
      gst_event_new_tag(gst_tag_list_new(GST_TAG_TITLE, "title", GST_TAG_IMAGE, image.get(), nullptr)));
  const Owned<GstEvent> event = harness.pull_event(GST_EVENT_TAG);
  fail_unless(event != nullptr);
  GstTagList* tags = nullptr;
  gst_event_parse_tag(event.get(), &tags);
  fail_unless_equals_int(gst_tag_list_get_tag_size(tags, GST_TAG_TITLE), 1);
  fail_unless_equals_int(gst_tag_list_get_tag_size(tags, GST_TAG_IMAGE), is_redacting ? 0 : 1);
}
GST_END_TEST

}  // namespace

void add_event_tests(TCase* test_case) {
  tcase_add_loop_test(test_case, test_downstream_events_keep_their_order, kFirstModifyingIndex,
                      kElementCount);
  tcase_add_loop_test(test_case, test_flush_resets_history, 0, kElementCount);
  tcase_add_loop_test(test_case, test_seek_is_forwarded_upstream_once, 0, kElementCount);
  tcase_add_loop_test(test_case, test_qos_drops_late_buffers, 0, kElementCount);
  tcase_add_loop_test(test_case, test_no_latency_is_added, 0, kElementCount);
  tcase_add_loop_test(test_case, test_only_redaction_removes_image_tags, 0, kElementCount + 1);
}

}  // namespace cudafilters::check
