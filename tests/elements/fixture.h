// The fixture that runs an element's tests on each backend, in a GstHarness or a pipeline.
#pragma once

#include <gmock/gmock.h>
#include <gst/check/gstharness.h>
#include <gst/controller/controller.h>
#include <gtest/gtest.h>

#include <optional>

#include "reference/reference.h"
#include "support/gpu.h"
#include "support/media.h"
#include "support/patterns.h"

namespace cudafilters::test {

constexpr GstClockTime kFrameDuration = GST_SECOND / 30;

constexpr const char* kElements[] = {"cudatonemap",  "cudahisteq", "cudablur",   "cudafacedetect threshold=1",
                                     "cudasaliency", "cudablend",  "cudadenoise"};
// Each element with properties that make it modify SDR frames, independently of earlier frames.
constexpr const char* kStatelessElements[] = {
    "cudatonemap method=ward smoothing-time=0", "cudahisteq smoothing-time=0", "cudablur",
    "cudasaliency output=overlay smoothing-time=0 flicker-weight=0 motion-weight=0",
    "cudablend xpos=-2 ypos=-2"};

// Returns a frame of blocks and noise in every component. It is much faster than Picture::fill_rgb().
inline Picture make_noise_frame(const char* format, Point size, int seed = 0) {
  Picture picture(format, size.x, size.y);
  const FrameView view = picture.view();
  for (int i = 0; i < view.format.get_plane_count(); ++i) {
    const Rect extent = view.get_byte_rect(i, view.get_bounds());
    for (int y = 0; y < extent.height; ++y) {
      for (int x = 0; x < extent.width; ++x)
        *view.plane[i].at(x, y) =
            static_cast<uint8_t>(x / 40 * 37 + y / 30 * 59 + (x * 7 + y * 13 + seed) % 23);
    }
  }
  return picture;
}

// Returns the CUDA context that all tests share, since creating one takes longer than most tests. Returns
// null without a GPU.
inline GstContext* get_shared_context() {
  static GstContext* const context = [] {
    const Owned<GstElement> element(
        GST_ELEMENT(gst_object_ref_sink(gst_element_factory_make("cudablur", nullptr))));
    const Owned<GstBus> bus(gst_bus_new());
    gst_element_set_bus(element.get(), bus.get());
    gst_element_set_state(element.get(), GST_STATE_PAUSED);
    const Owned<GstMessage> message(gst_bus_pop_filtered(bus.get(), GST_MESSAGE_HAVE_CONTEXT));
    GstContext* result = nullptr;
    if (message) gst_message_parse_have_context(message.get(), &result);
    gst_element_set_state(element.get(), GST_STATE_NULL);
    gst_bus_set_flushing(bus.get(), TRUE);
    return result;
  }();
  return context;
}

// A GstHarness around one element, with a bus.
class Harness {
 public:
  // `description` is an element with its properties, as in a launch line.
  explicit Harness(const std::string& description, GstContext* context = get_shared_context())
      : bus_(gst_bus_new()) {
    element_.reset(gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, nullptr));
    if (!element_) throw Error("Could not create the element " + description);
    gst_object_ref_sink(element_.get());
    gst_element_set_bus(element_.get(), bus_.get());
    if (context != nullptr) gst_element_set_context(element_.get(), context);
    harness_.reset(gst_harness_new_with_element(element_.get(), "sink", "src"));
    gst_harness_set_live(harness_.get(), FALSE);
    set_sink_caps("video/x-raw");
  }

  // Pushes one 24x24 frame and EOS to the `patch` pad, if the element has one.
  Harness& push_still_patch(const char* format = "RGBA") {
    if (!Owned<GstPad>(gst_element_get_static_pad(element(), "patch"))) return *this;
    const Picture patch = Picture(format, 24, 24).fill_rgb(make_textured_pattern(7));
    patch_.reset(gst_harness_new_with_element(element(), "patch", nullptr));
    gst_harness_set_src_caps_str(patch_.get(), make_caps_string(patch).c_str());
    gst_harness_push(patch_.get(), to_buffer(patch).release());
    gst_harness_push_event(patch_.get(), gst_event_new_eos());
    return *this;
  }

  // Binds a control source that ramps `property` from `start_value` at frame 0 to `end_value` at frame
  // `frame_count`.
  void add_property_ramp(const char* property, double start_value, double end_value, int frame_count) const {
    const Owned<GstControlSource> source(gst_interpolation_control_source_new());
    g_object_set(source.get(), "mode", GST_INTERPOLATION_MODE_LINEAR, nullptr);
    gst_timed_value_control_source_set(GST_TIMED_VALUE_CONTROL_SOURCE(source.get()), 0, start_value);
    gst_timed_value_control_source_set(GST_TIMED_VALUE_CONTROL_SOURCE(source.get()),
                                       frame_count * kFrameDuration, end_value);
    gst_object_add_control_binding(GST_OBJECT(element()), gst_direct_control_binding_new_absolute(
                                                              GST_OBJECT(element()), property, source.get()));
  }

  void flush(double rate = 1) const {
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    segment.rate = rate;
    segment.stop = 1000000 * GST_SECOND;
    for (GstEvent* event :
         {gst_event_new_flush_start(), gst_event_new_flush_stop(TRUE), gst_event_new_segment(&segment)})
      gst_harness_push_event(get(), event);
  }

  GstHarness* get() const { return harness_.get(); }
  GstElement* element() const { return element_.get(); }
  void set_property(const char* property, const char* value) const {
    gst_util_set_object_arg(G_OBJECT(element()), property, value);
  }
  void set_sink_caps(const std::string& caps) const { gst_harness_set_sink_caps_str(get(), caps.c_str()); }

  void set_src_caps(const std::string& caps) {
    if (caps != src_caps_) gst_harness_set_src_caps_str(get(), caps.c_str());
    src_caps_ = caps;
  }

  // Sets the PTS from the frame count, unless `buffer` has one.
  GstFlowReturn push(Owned<GstBuffer> buffer) {
    if (!GST_BUFFER_PTS_IS_VALID(buffer.get())) GST_BUFFER_PTS(buffer.get()) = frame_count_ * kFrameDuration;
    ++frame_count_;
    return gst_harness_push(get(), buffer.release());
  }

  Owned<GstBuffer> push_and_pull(Owned<GstBuffer> buffer) {
    if (push(std::move(buffer)) != GST_FLOW_OK)
      throw Error("gst_harness_push failed:  " + pop_message_text(GST_MESSAGE_ERROR));
    return Owned<GstBuffer>(gst_harness_pull(get()));
  }

  Owned<GstCaps> get_output_caps() const { return Owned<GstCaps>(gst_pad_get_current_caps(get()->sinkpad)); }
  std::string get_output_field(const char* name) const {
    const GValue* value = gst_structure_get_value(gst_caps_get_structure(get_output_caps().get(), 0), name);
    return value == nullptr              ? ""
           : G_VALUE_HOLDS_STRING(value) ? g_value_get_string(value)
                                         : Owned<gchar>(gst_value_serialize(value)).get();
  }

  Picture process(Owned<GstBuffer> buffer) {
    const Owned<GstBuffer> out = push_and_pull(std::move(buffer));
    return to_picture(out.get(), get_output_caps().get());
  }

  Picture process(const Picture& in, const std::string& extra_fields = "") {
    set_src_caps(make_caps_string(in, extra_fields));
    return process(to_buffer(in));
  }

  Owned<GstMessage> pop_message(GstMessageType type) const {
    return Owned<GstMessage>(gst_bus_pop_filtered(bus_.get(), type));
  }
  std::string pop_message_text(GstMessageType type) const {
    return get_message_text(pop_message(type).get());
  }

 private:
  struct Teardown {
    void operator()(GstHarness* harness) const {
      gst_element_set_bus(harness->element, nullptr);
      gst_harness_teardown(harness);
    }
  };

  Owned<GstBus> bus_;
  Owned<GstElement> element_;
  std::unique_ptr<GstHarness, Teardown> harness_, patch_;
  std::string src_caps_;
  uint64_t frame_count_ = 0;
};

class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") CF_REQUIRE_GPU();
  }

  static std::string append_backend(const std::string& element) {
    return element + " backend=" + GetParam() + " ";
  }
};

inline std::vector<Picture> run_pipeline(const std::string& launch_line) {
  std::vector<Picture> pictures;
  for_each_sample(
      launch_line,
      [&](GstSample* sample) {
        pictures.push_back(to_picture(sample));
        return true;
      },
      get_shared_context());
  return pictures;
}

// Returns the minimum buffer count in the element's answer to an allocation query for the harness's caps.
inline guint query_min_buffer_count(GstHarness* harness) {
  const Owned<GstQuery> query(
      gst_query_new_allocation(Owned<GstCaps>(gst_pad_get_current_caps(harness->srcpad)).get(), TRUE));
  guint min_buffer_count = 0;
  if (gst_pad_peer_query(harness->srcpad, query.get()))
    gst_query_parse_nth_allocation_pool(query.get(), 0, nullptr, nullptr, &min_buffer_count, nullptr);
  return min_buffer_count;
}

inline std::vector<Rect> get_regions(GstBuffer* buffer, const char* label) {
  std::vector<Rect> regions;
  gpointer iterator = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &iterator,
                                                          GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    const auto& region = *reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    if (region.roi_type != g_quark_from_string(label)) continue;
    regions.push_back({static_cast<int>(region.x), static_cast<int>(region.y), static_cast<int>(region.w),
                       static_cast<int>(region.h)});
  }
  return regions;
}

inline Owned<GstBuffer> add_region(Owned<GstBuffer> buffer, const char* label, const Rect& rect) {
  gst_buffer_add_video_region_of_interest_meta(buffer.get(), label, rect.x, rect.y, rect.width, rect.height);
  return buffer;
}

// Runs `launch_line` and returns the text of its error message, or an empty string.
inline std::string get_pipeline_error(const std::string& launch_line) {
  try {
    run_pipeline(launch_line);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace cudafilters::test

#define CF_INSTANTIATE_FOR_BACKENDS(Suite)                            \
  using Suite = BackendTest; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "cuda"),   \
                           [](const auto& info) { return info.param; })
