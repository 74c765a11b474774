#include "fixture.h"

namespace cudafilters::check {
namespace {

void send_initial_events(GstHarness* harness, const std::string& caps) {
  GstEvent* stream_start = gst_event_new_stream_start("check");
  gst_event_set_group_id(stream_start, gst_util_group_id_next());
  fail_unless(gst_harness_push_event(harness, stream_start));
  gst_harness_set_src_caps_str(harness, caps.c_str());
}

}  // namespace

std::string get_backend() {
  const char* backend = g_getenv("CUDAFILTERS_CHECK_BACKEND");
  return backend != nullptr ? backend : "cpu";
}

Owned<GstElement> create_element(const std::string& description) {
  GstElement* element = gst_parse_launch_full((description + " backend=" + get_backend()).c_str(), nullptr,
                                              GST_PARSE_FLAG_FATAL_ERRORS, nullptr);
  fail_unless(element != nullptr, "Could not create %s", description.c_str());
  return Owned<GstElement>(GST_ELEMENT(gst_object_ref_sink(element)));
}

std::string make_caps(const char* format, int width, int height, const char* colorimetry) {
  return Owned<gchar>(
             g_strdup_printf("video/x-raw,format=%s,width=%d,height=%d,framerate=25/1,colorimetry=(string)%s",
                             format, width, height, colorimetry))
      .get();
}

Owned<GstBuffer> make_frame(int frame_index, const std::string& caps) {
  GstVideoInfo info;
  fail_unless(gst_video_info_from_caps(&info, Owned<GstCaps>(gst_caps_from_string(caps.c_str())).get()));
  std::vector<uint8_t> bytes(info.size, 128);
  for (int y = 0; y < info.height; ++y) {
    for (int x = 0; x < info.stride[0]; ++x) {
      const bool is_in_square = x / 16 == 3 && y / 16 == 1;
      bytes[y * info.stride[0] + x] = (is_in_square ? 170 : 60) + (x * 7 + y * y) % 31 + 4 * frame_index;
    }
  }
  Owned<GstBuffer> buffer(gst_buffer_new_memdup(bytes.data(), bytes.size()));
  GST_BUFFER_PTS(buffer.get()) = frame_index * kFrameDuration;
  GST_BUFFER_DURATION(buffer.get()) = kFrameDuration;
  return buffer;
}

std::vector<uint8_t> get_bytes(GstBuffer* buffer) {
  std::vector<uint8_t> bytes(gst_buffer_get_size(buffer));
  gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  return bytes;
}

Harness::Harness(const std::string& description, const std::string& caps) {
  const Owned<GstElement> element = create_element(description);
  gst_element_set_bus(element.get(), bus_.get());
  harness_ = gst_harness_new_with_element(element.get(), "sink", "src");
  if (gst_element_get_pad_template(element.get(), "patch") != nullptr)
    patch_harness_ = gst_harness_new_with_element(element.get(), "patch", nullptr);
  start_stream(caps);
}

Harness::~Harness() {
  gst_bus_set_flushing(bus_.get(), TRUE);  // Queued messages reference the element.
  if (patch_harness_ != nullptr) gst_harness_teardown(patch_harness_);
  gst_harness_teardown(harness_);
}

void Harness::start_stream(const std::string& caps) {
  send_initial_events(harness_, caps);
  if (patch_harness_ == nullptr) return;
  const std::string patch_caps = make_caps("NV12", 32, 32);
  send_initial_events(patch_harness_, patch_caps);
  Owned<GstBuffer> patch = make_frame(0, patch_caps);
  gst_buffer_memset(patch.get(), 12 * 32, 200, 4 * 32);  // A bright horizontal bar
  fail_unless_equals_int(gst_harness_push(patch_harness_, patch.release()), GST_FLOW_OK);
  fail_unless(gst_harness_push_event(patch_harness_, gst_event_new_eos()));
}

Owned<GstBuffer> Harness::push_and_pull(Owned<GstBuffer> input) {
  fail_unless_equals_int(gst_harness_push(harness_, input.release()), GST_FLOW_OK);
  fail_unless_equals_int(gst_harness_buffers_in_queue(harness_), 1);
  return Owned<GstBuffer>(gst_harness_pull(harness_));
}

void Harness::push_event(GstEvent* event) { fail_unless(gst_harness_push_event(harness_, event)); }

Owned<GstEvent> Harness::pull_event(GstEventType type) {
  while (Owned<GstEvent> event{gst_harness_try_pull_event(harness_)}) {
    if (GST_EVENT_TYPE(event.get()) == type) return event;
  }
  return nullptr;
}

void Harness::assert_output_caps(const std::string& expected) const {
  const Owned<GstCaps> actual(gst_pad_get_current_caps(harness_->sinkpad));
  fail_unless(actual != nullptr);
  const Owned<gchar> actual_text(gst_caps_to_string(actual.get()));
  fail_unless(gst_caps_is_subset(actual.get(), Owned<GstCaps>(gst_caps_from_string(expected.c_str())).get()),
              "Expected %s, got %s", expected.c_str(), actual_text.get());
}

std::string Harness::pop_error_text() {
  const Owned<GstMessage> message(gst_bus_pop_filtered(bus_.get(), GST_MESSAGE_ERROR));
  if (!message) return {};
  g_autoptr(GError) error = nullptr;
  gst_message_parse_error(message.get(), &error, nullptr);
  return error->message;
}

}  // namespace cudafilters::check
