// Shared helpers of the gst-check suite.
#pragma once

#include <gst/check/gstharness.h>
#include <gst/video/video.h>

#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "base/handles.h"

// gstcheck.h defines its own debug category, and a fail() macro that conflicts with std::ios::fail().
#undef GST_CAT_DEFAULT
#include <gst/check/gstcheck.h>
#undef fail

namespace cudafilters::check {

// Loop tests use `__i__` as an index into this array. With these properties, each element keeps the caps of
// SDR frames, and all but the detector modify them.
constexpr const char* kElements[] = {"cudafacedetect threshold=1",
                                     "cudatonemap method=histogram",
                                     "cudahisteq",
                                     "cudadenoise noise=10",
                                     "cudablur",
                                     "cudasaliency output=overlay",
                                     "cudablend"};
constexpr int kFirstModifyingIndex = 1;
constexpr int kElementCount = std::size(kElements);

constexpr int kWidth = 96, kHeight = 64;
constexpr GstClockTime kFrameDuration = 40 * GST_MSECOND;

// Returns $CUDAFILTERS_CHECK_BACKEND, or "cpu" if that is unset.
std::string get_backend();

// Creates the element in the gst-launch `description`, with the backend that get_backend() returns.
Owned<GstElement> create_element(const std::string& description);

std::string make_caps(const char* format = "NV12", int width = kWidth, int height = kHeight,
                      const char* colorimetry = "bt709");

// Returns a textured frame of `caps`. Its timestamp and brightness increase with `frame_index`.
Owned<GstBuffer> make_frame(int frame_index = 0, const std::string& caps = make_caps());

std::vector<uint8_t> get_bytes(GstBuffer* buffer);

// A playing element in a GstHarness, with a bus. A "patch" pad receives one 32x32 frame and EOS.
class Harness {
 public:
  explicit Harness(const std::string& description, const std::string& caps = make_caps());
  Harness(const Harness&) = delete;
  Harness& operator=(const Harness&) = delete;
  ~Harness();

  GstHarness* get() const { return harness_; }
  GstElement* get_element() const { return harness_->element; }

  // Sends the stream-start, caps and segment events, and the patch.
  void start_stream(const std::string& caps = make_caps());
  // Fails the test unless `input` produces exactly one output buffer.
  Owned<GstBuffer> push_and_pull(Owned<GstBuffer> input);
  void push_event(GstEvent* event);
  // Returns the next downstream event of `type`, discarding those before it. Returns null if there is none.
  Owned<GstEvent> pull_event(GstEventType type);
  // Fails the test unless the source pad's caps are a subset of `expected`.
  void assert_output_caps(const std::string& expected) const;
  // Returns the text of the next error message on the bus, or an empty string.
  std::string pop_error_text();

 private:
  Owned<GstBus> bus_{gst_bus_new()};
  GstHarness* harness_;
  GstHarness* patch_harness_ = nullptr;
};

void add_state_tests(TCase* test_case);
void add_caps_tests(TCase* test_case);
void add_event_tests(TCase* test_case);
void add_allocation_tests(TCase* test_case);
void add_meta_tests(TCase* test_case);

}  // namespace cudafilters::check
