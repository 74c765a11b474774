#include "fixture.h"

namespace cudafilters::check {
namespace {

std::string get_enum_nick(GstElement* element, const char* property) {
  GValue value = G_VALUE_INIT;
  g_object_get_property(G_OBJECT(element), property, &value);
  const Owned<gchar> nick(gst_value_serialize(&value));
  g_value_unset(&value);
  return nick.get();
}

void set_state(GstElement* element, GstState state) {
  fail_unless_equals_int(gst_element_set_state(element, state), GST_STATE_CHANGE_SUCCESS);
}

GST_START_TEST(test_backend_is_active_from_paused) {
  const Owned<GstElement> element = create_element(kElements[__i__]);
  for (const GstState state :
       {GST_STATE_READY, GST_STATE_PAUSED, GST_STATE_PLAYING, GST_STATE_PAUSED, GST_STATE_READY,
        GST_STATE_PLAYING, GST_STATE_NULL, GST_STATE_PLAYING, GST_STATE_NULL}) {
    set_state(element.get(), state);
    const std::string expected = state >= GST_STATE_PAUSED ? get_backend() : "auto";
    const std::string actual = get_enum_nick(element.get(), "active-backend");
    fail_unless_equals_string(actual.c_str(), expected.c_str());
  }
  fail_unless_equals_int(GST_OBJECT_REFCOUNT_VALUE(element.get()), 1);
}
GST_END_TEST

GST_START_TEST(test_backend_is_writable_only_when_stopped) {
  const Owned<GstElement> element = create_element(kElements[__i__]);
  set_state(element.get(), GST_STATE_PAUSED);
  gst_util_set_object_arg(G_OBJECT(element.get()), "backend", "auto");
  fail_unless(get_enum_nick(element.get(), "backend") == get_backend());
  set_state(element.get(), GST_STATE_READY);
  gst_util_set_object_arg(G_OBJECT(element.get()), "backend", "auto");
  fail_unless(get_enum_nick(element.get(), "backend") == "auto");
  set_state(element.get(), GST_STATE_NULL);
}
GST_END_TEST

GST_START_TEST(test_restart_reproduces_first_output) {
  Harness harness(kElements[__i__]);
  const std::vector<uint8_t> expected = get_bytes(harness.push_and_pull(make_frame(0)).get());
  fail_if(expected == get_bytes(make_frame(0).get()), "The element did not modify the frame");
  harness.push_and_pull(make_frame(1));
  for (const GstState state : {GST_STATE_READY, GST_STATE_NULL}) {
    set_state(harness.get_element(), state);
    fail_unless_equals_int(gst_harness_push(harness.get(), make_frame(2).release()), GST_FLOW_FLUSHING);
    set_state(harness.get_element(), GST_STATE_PLAYING);
    harness.start_stream();
    fail_unless(get_bytes(harness.push_and_pull(make_frame(0)).get()) == expected);
  }
}
GST_END_TEST

}  // namespace

void add_state_tests(TCase* test_case) {
  tcase_add_loop_test(test_case, test_backend_is_active_from_paused, 0, kElementCount);
  tcase_add_loop_test(test_case, test_backend_is_writable_only_when_stopped, 0, kElementCount);
  tcase_add_loop_test(test_case, test_restart_reproduces_first_output, kFirstModifyingIndex, kElementCount);
}

}  // namespace cudafilters::check
