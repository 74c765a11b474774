// The base class's look-ahead, and cudablur's use of it.
#include <random>

#include "elements/fixture.h"
#include "support/pools.h"

namespace cudafilters::test::look_ahead_test {
namespace {

// Nine frames of look-ahead.
constexpr const char* kRedactor = "cudablur method=fill roi-types=face look-ahead=300000000";

const Picture& get_white_frame() {
  static const Picture frame = Picture("NV12", 400, 64).fill_rgb(make_solid_pattern(make_gray(1)));
  return frame;
}

void push_frames(Harness& harness, int frame_count) {
  harness.set_src_caps(make_caps_string(get_white_frame()));
  for (int i = 0; i < frame_count; ++i) ASSERT_EQ(harness.push(to_buffer(get_white_frame())), GST_FLOW_OK);
}

// Pushes one frame per entry of `faces`, with a detection unless it is empty, and returns the output frames.
std::vector<Picture> redact_sequence(Harness& harness, const std::vector<Rect>& faces) {
  harness.set_src_caps(make_caps_string(get_white_frame()));
  for (const Rect& face : faces)
    harness.push(face.empty() ? to_buffer(get_white_frame())
                              : add_region(to_buffer(get_white_frame()), "face", face));
  gst_harness_push_event(harness.get(), gst_event_new_eos());
  std::vector<Picture> frames;
  while (const Owned<GstBuffer> buffer{gst_harness_try_pull(harness.get())})
    frames.push_back(to_picture(buffer.get(), harness.get_output_caps().get()));
  return frames;
}

int count_black_pixels(const Picture& frame, const Rect& area = {0, 0, 400, 64}) {
  int count = 0;
  for (int i = 0; i < area.width * area.height; ++i)
    count += frame.get_sample(0, area.x + i % area.width, area.y + i / area.width) == 16 ? 1 : 0;
  return count;
}

CF_INSTANTIATE_FOR_BACKENDS(LookAhead);

TEST_P(LookAhead, ReportsItsLatencyAndHeldBuffers) {
  Harness immediate(append_backend("cudablur roi-types=face"));
  Harness delayed(append_backend(kRedactor));
  push_frames(immediate, 12);
  push_frames(delayed, 12);
  EXPECT_EQ(gst_harness_buffers_received(delayed.get()), 3U);
  EXPECT_EQ(gst_harness_query_latency(immediate.get()), 0U);
  EXPECT_NEAR(gst_harness_query_latency(delayed.get()), 300 * GST_MSECOND, 10);
  EXPECT_EQ(query_min_buffer_count(delayed.get()), query_min_buffer_count(immediate.get()) + 9);
}

TEST_P(LookAhead, DrainsAtTheEndOfASequence) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  const Owned<GstCaps> caps(gst_caps_from_string(make_caps_string(Picture("I420", 32, 32)).c_str()));
  for (GstEvent* event : {gst_event_new_eos(), gst_event_new_segment_done(GST_FORMAT_TIME, 0),
                          gst_event_new_gap(GST_SECOND, GST_SECOND), gst_event_new_segment(&segment),
                          gst_event_new_caps(caps.get()), gst_event_new_stream_start("next")}) {
    SCOPED_TRACE(GST_EVENT_TYPE_NAME(event));
    Harness harness(append_backend(kRedactor));
    push_frames(harness, 5);
    EXPECT_EQ(gst_harness_buffers_received(harness.get()), 0U);
    gst_harness_push_event(harness.get(), event);
    ASSERT_EQ(gst_harness_buffers_received(harness.get()), 5U);
    for (int i = 0; i < 5; ++i)
      EXPECT_EQ(GST_BUFFER_PTS(Owned<GstBuffer>(gst_harness_pull(harness.get())).get()), i * kFrameDuration);
  }
  Harness harness(append_backend(kRedactor));
  push_frames(harness, 5);
  gst_pad_peer_query(harness.get()->srcpad, Owned<GstQuery>(gst_query_new_drain()).get());
  EXPECT_EQ(gst_harness_buffers_received(harness.get()), 5U);
}

TEST_P(LookAhead, EventsKeepTheirOrderAndAFlushDiscardsOnlyFrames) {
  Harness harness(append_backend(kRedactor));
  const auto push_title = [&](const char* title) {
    gst_harness_push_event(harness.get(), gst_event_new_tag(gst_tag_list_new(GST_TAG_TITLE, title, nullptr)));
  };
  const auto get_title = [&]() -> std::string {
    const Owned<GstEvent> event(gst_pad_get_sticky_event(harness.get()->sinkpad, GST_EVENT_TAG, 0));
    GstTagList* tags = nullptr;
    const gchar* title = "";
    if (event) gst_event_parse_tag(event.get(), &tags);
    if (event) gst_tag_list_peek_string_index(tags, GST_TAG_TITLE, 0, &title);
    return title;
  };
  push_frames(harness, 2);
  push_title("first");
  push_frames(harness, 8);
  EXPECT_EQ(get_title(), "");
  push_frames(harness, 1);
  EXPECT_EQ(get_title(), "first");
  push_title("second");
  harness.flush();
  push_frames(harness, 10);
  EXPECT_EQ(gst_harness_buffers_received(harness.get()), 3U);
  EXPECT_EQ(get_title(), "second");
}

TEST_P(LookAhead, DoesNotExhaustASmallUpstreamPool) {
  Harness harness(append_backend(kRedactor));
  harness.set_src_caps(make_caps_string(get_white_frame()));
  GstBufferPool* inactive_pool = gst_buffer_pool_new();
  GstStructure* config = gst_buffer_pool_get_config(inactive_pool);
  gst_buffer_pool_config_set_params(config, nullptr, 400 * 64 * 3 / 2, 3, 3);
  gst_buffer_pool_set_config(inactive_pool, config);
  const Owned<GstBufferPool> pool = activate_pool(inactive_pool);
  for (int i = 0; i < 20; ++i) {
    GstBufferPoolAcquireParams params{};
    params.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
    GstBuffer* buffer = nullptr;
    ASSERT_EQ(gst_buffer_pool_acquire_buffer(pool.get(), &buffer, &params), GST_FLOW_OK) << i;
    harness.push(fill_buffer(Owned<GstBuffer>(buffer), get_white_frame()));
  }
  EXPECT_EQ(gst_harness_buffers_received(harness.get()), 11U);
  gst_buffer_pool_set_active(pool.get(), FALSE);
}

TEST_P(LookAhead, PropertiesApplyToTheFramesThatArriveAfterThem) {
  Harness harness(append_backend(kRedactor));
  push_frames(harness, 3);
  harness.set_property("regions", "<<0,0,10,10>>");
  const std::vector<Picture> frames = redact_sequence(harness, {{}, {}});
  ASSERT_EQ(frames.size(), 5U);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(count_black_pixels(frames[i]), i < 3 ? 0 : 100) << i;
}

TEST_P(LookAhead, FaceIsCoveredBeforeItsFirstDetection) {
  for (const int detected_frame_count : {1, 6}) {
    const auto get_face = [](int frame) { return Rect{100 + 4 * frame, 16, 32, 32}; };
    std::vector<Rect> faces(20);
    for (int frame = 12; frame < 12 + detected_frame_count; ++frame) faces[frame] = get_face(frame);
    Harness harness(append_backend(kRedactor));
    const std::vector<Picture> frames = redact_sequence(harness, faces);
    ASSERT_EQ(frames.size(), faces.size());
    for (int frame = 0; frame < 20; ++frame)
      EXPECT_EQ(count_black_pixels(frames[frame], get_face(frame)), frame < 3 ? 0 : 32 * 32) << frame;
  }
}

TEST_P(LookAhead, GapIsInterpolatedWithoutAHoldTime) {
  std::vector<Rect> faces(10);
  faces.front() = {100, 16, 32, 32};
  faces.back() = {136, 16, 32, 32};
  Harness harness(append_backend(kRedactor) + "hold-time=0 roi-margin=0");
  const std::vector<Picture> frames = redact_sequence(harness, faces);
  for (int frame = 0; frame < 10; ++frame) {
    EXPECT_EQ(count_black_pixels(frames.at(frame), {100 + 4 * frame, 16, 32, 32}), 32 * 32) << frame;
    // Extrapolation from a single detection would cover more.
    if (faces[frame].empty()) EXPECT_LE(count_black_pixels(frames.at(frame)), 80 * 44) << frame;
  }
}

TEST_P(LookAhead, SteadyFaceStaysCoveredThroughRandomMisses) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): the test is reproducible
  for (int trial = 0; trial < 6; ++trial) {
    const int step = std::uniform_int_distribution(-3, 3)(random);
    const auto get_face = [&](int frame) { return Rect{180 + step * frame, 16, 32, 32}; };
    std::vector<Rect> faces(50);
    for (int frame = 5; frame < 50; frame += std::uniform_int_distribution(1, 10)(random))
      faces[frame] = get_face(frame);
    Harness harness(append_backend(kRedactor));
    const std::vector<Picture> frames = redact_sequence(harness, faces);
    for (int frame = 0; frame < 50; ++frame)
      EXPECT_EQ(count_black_pixels(frames.at(frame), get_face(frame)), 32 * 32) << trial << ' ' << frame;
  }
}

TEST_P(LookAhead, ContinuousTrackCoversOnlyItsDetection) {
  for (const int acceleration : {0, 1}) {
    std::vector<Rect> faces;
    for (int frame = 0; frame < 20; ++frame)
      faces.push_back({4 * frame + acceleration * (frame * frame / 6) * 2, 16, 32, 32});
    Harness harness(append_backend(kRedactor) + "roi-margin=0");
    for (const Picture& frame : redact_sequence(harness, faces))
      EXPECT_EQ(count_black_pixels(frame), 32 * 32) << acceleration;
  }
}

}  // namespace
}  // namespace cudafilters::test::look_ahead_test
