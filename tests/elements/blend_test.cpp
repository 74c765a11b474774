#include <unistd.h>

#include <algorithm>
#include <future>

#include "elements/fixture.h"

namespace cudafilters::test::blend_test {
namespace {

// With color-preservation=1, the output under a constant patch equals `code`, which identifies the patch
// frame.
Picture make_constant_picture(int code, int size = 8) {
  return Picture("GRAY8", size, size).set_samples({Channel(size, size, code)});
}

Picture make_mask_picture(int size, const Rect& white_area) {
  return Picture("GRAY8", size, size).set_samples({Channel::generate(size, size, [&](int x, int y) {
    return white_area.contains(x, y) ? 255 : 0;
  })});
}

class BlendHarness {
 public:
  explicit BlendHarness(const std::string& description)
      : background(description),
        patch_(gst_harness_new_with_element(background.element(), "patch", nullptr)) {
    gst_harness_set_live(get_patch_harness(), FALSE);
    background.set_src_caps(make_caps_string(make_constant_picture(0, 16)));
  }

  GstHarness* get_patch_harness() const { return patch_.get(); }

  GstFlowReturn push_patch(const Picture& picture, GstClockTime start,
                           GstClockTime duration = GST_CLOCK_TIME_NONE) const {
    return push_picture(get_patch_harness(), picture, start, duration);
  }

  void push_still_patch(const Picture& picture, const std::string& extra_fields = "") const {
    push_picture(get_patch_harness(), picture, 0, GST_CLOCK_TIME_NONE, extra_fields);
    gst_harness_push_event(get_patch_harness(), gst_event_new_eos());
  }

  // Requests the mask pad, and pushes one picture per background frame and then EOS.
  void push_masks(std::initializer_list<Picture> masks) {
    request_mask_pad();
    GstClockTime start = 0;
    for (const Picture& mask : masks)
      push_picture(mask_.get(), mask, std::exchange(start, start + kFrameDuration), kFrameDuration);
    gst_harness_push_event(mask_.get(), gst_event_new_eos());
  }
  GstHarness* request_mask_pad() {
    if (!mask_) mask_.reset(gst_harness_new_with_element(background.element(), "mask", nullptr));
    gst_harness_set_live(mask_.get(), FALSE);
    return mask_.get();
  }
  void release_mask_pad() { mask_.reset(); }

  // Returns the bounding box of the samples that are not 0, in a black frame with `regions` labelled `label`.
  Rect process_and_get_patch_bounds(const char* label = "", std::initializer_list<Rect> regions = {},
                                    const std::string& extra_fields = "") {
    const Picture in = make_constant_picture(0, 200);
    background.set_src_caps(make_caps_string(in, extra_fields));
    Owned<GstBuffer> buffer = to_buffer(in);
    for (const Rect& region : regions) buffer = add_region(std::move(buffer), label, region);
    const std::vector<double> codes = background.process(std::move(buffer)).get_channel(0).values;
    const auto is_set = [](double code) { return code > 0; };
    const auto first = static_cast<int>(std::ranges::find_if(codes, is_set) - codes.begin());
    const auto last = static_cast<int>(codes.rend() - std::find_if(codes.rbegin(), codes.rend(), is_set)) - 1;
    if (last < 0) return {};
    return {first % 200, first / 200, last % 200 - first % 200 + 1, last / 200 - first / 200 + 1};
  }

  int process_and_get_patch_code() {
    return background.process(make_constant_picture(0, 16)).get_sample(0, 2, 2);
  }

  Harness background;

 private:
  static GstFlowReturn push_picture(GstHarness* harness, const Picture& picture, GstClockTime start,
                                    GstClockTime duration, const std::string& extra_fields = "") {
    gst_harness_set_src_caps_str(harness, make_caps_string(picture, extra_fields).c_str());
    GstBuffer* buffer = to_buffer(picture).release();
    GST_BUFFER_PTS(buffer) = start;
    GST_BUFFER_DURATION(buffer) = duration;
    return gst_harness_push(harness, buffer);
  }

  std::unique_ptr<GstHarness, decltype([](GstHarness* harness) { gst_harness_teardown(harness); })> patch_,
      mask_;
};

std::string describe_source(const std::string& properties, int rate, int size) {
  return "videotestsrc " + properties + " ! video/x-raw,format=GRAY8,framerate=" + std::to_string(rate) +
         "/1,width=" + std::to_string(size) + ",height=" + std::to_string(size) + " ! ";
}

std::string describe_blend() {
  return "cudablend name=b color-preservation=1 backend=" + BackendTest::GetParam();
}

CF_INSTANTIATE_FOR_BACKENDS(BlendElement);

TEST_P(BlendElement, StillPatchOfAnotherFormatAppliesToEveryFrame) {
  const Picture patch = Picture("RGBA", 50, 50).fill_rgb(make_textured_pattern(4), [](int x, int y) {
    return is_in_disc(x, y, 25, 25, 24);
  });
  BlendHarness harness(append_backend("cudablend xpos=21 ypos=10 width=70"));
  ASSERT_EQ(harness.push_patch(patch, 0), GST_FLOW_OK);
  gst_harness_push_event(harness.get_patch_harness(), gst_event_new_eos());
  for (int seed = 0; seed < 3; ++seed) {
    const Picture in = Picture("NV12", 128, 72).fill_rgb(make_textured_pattern(seed));
    EXPECT_LE(compute_error_stats(harness.background.process(in),
                                  reference::blend(in, patch, {.xpos = 21, .ypos = 10, .width = 70}))
                  .max_error,
              1);
  }
}

TEST_P(BlendElement, UsesTheLatestPatchAtOrBeforeEachFrame) {
  BlendHarness harness(describe_blend());
  // The patch has twice the background's frame rate, starts later, and changes size.
  for (int i = 1; i <= 7; ++i)
    harness.push_patch(make_constant_picture(10 * i, 4 + i), i * kFrameDuration / 2, kFrameDuration / 2);
  gst_harness_push_event(harness.get_patch_harness(), gst_event_new_eos());
  for (const int expected : {0, 20, 40, 60, 70, 70})
    EXPECT_EQ(harness.process_and_get_patch_code(), expected);
}

TEST_P(BlendElement, NonLiveInputWaitsForAPatchOrAGap) {
  BlendHarness harness(describe_blend());
  // Without the wait, a frame finishes within a few milliseconds.
  constexpr std::chrono::milliseconds kTimeout{200};
  auto frame = std::async(std::launch::async, [&] { return harness.process_and_get_patch_code(); });
  EXPECT_EQ(frame.wait_for(kTimeout), std::future_status::timeout);
  harness.push_patch(make_constant_picture(50), 0, kFrameDuration);
  EXPECT_EQ(frame.get(), 50);
  frame = std::async(std::launch::async, [&] { return harness.process_and_get_patch_code(); });
  EXPECT_EQ(frame.wait_for(kTimeout), std::future_status::timeout);
  gst_harness_push_event(harness.get_patch_harness(), gst_event_new_gap(kFrameDuration, GST_SECOND));
  EXPECT_EQ(frame.get(), 50);
}

TEST_P(BlendElement, UnlinkingThePatchPadClearsThePatch) {
  BlendHarness harness(describe_blend());
  harness.push_patch(make_constant_picture(50), 0);
  gst_harness_push_event(harness.get_patch_harness(), gst_event_new_eos());
  EXPECT_EQ(harness.process_and_get_patch_code(), 50);
  const Owned<GstPad> pad(gst_pad_get_peer(harness.get_patch_harness()->srcpad));
  gst_pad_unlink(harness.get_patch_harness()->srcpad, pad.get());
  EXPECT_EQ(harness.process_and_get_patch_code(), 0);
}

TEST_P(BlendElement, PatchPadHoldsItsDeclaredMinimumBufferCount) {
  BlendHarness harness(describe_blend());
  gst_harness_set_live(harness.get_patch_harness(), TRUE);
  std::vector<Owned<GstBuffer>> buffers;
  gst_harness_set_src_caps_str(harness.get_patch_harness(),
                               make_caps_string(make_constant_picture(0)).c_str());
  for (int i = 0; i < 10; ++i) {
    GstBuffer* buffer = buffers.emplace_back(to_buffer(make_constant_picture(50))).get();
    GST_BUFFER_PTS(buffer) = i < 2 ? 0 : i * GST_SECOND;
    ASSERT_EQ(gst_harness_push(harness.get_patch_harness(), gst_buffer_ref(buffer)), GST_FLOW_OK);
    if (i == 0) harness.process_and_get_patch_code();
  }
  const auto held_count = std::ranges::count_if(
      buffers, [](const auto& buffer) { return !gst_buffer_is_writable(buffer.get()); });
  EXPECT_EQ(query_min_buffer_count(harness.get_patch_harness()), held_count);
}

TEST_P(BlendElement, PatchPrimariesAndCropMetaAreApplied) {
  const Picture patch =
      Picture("RGB", 12, 12).fill_rgb([](int x, int /*y*/) { return x < 4 ? Rgb{} : Rgb{0.4, 0.6, 0.4}; });
  BlendHarness harness(describe_blend());
  gst_harness_set_src_caps_str(
      harness.get_patch_harness(),
      "video/x-raw,format=RGB,width=12,height=12,framerate=0/1,colorimetry=(string)1:1:12:8");
  GstBuffer* buffer = to_buffer(patch).release();
  GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(buffer);
  std::tie(crop->x, crop->y, crop->width, crop->height) = std::tuple(4, 0, 8, 12);
  gst_harness_push(harness.get_patch_harness(), buffer);
  gst_harness_push_event(harness.get_patch_harness(), gst_event_new_eos());
  const Picture out =
      harness.background.process(Picture("RGB", 16, 16).fill_rgb(make_solid_pattern(make_gray(1))));
  // Adobe RGB (102, 153, 102) is sRGB (68, 154, 99).
  EXPECT_NEAR(out.get_sample(0, 1, 4), 68, 1);
  EXPECT_NEAR(out.get_sample(1, 1, 4), 154, 1);
  EXPECT_NEAR(out.get_sample(2, 1, 4), 99, 1);
  EXPECT_EQ(out.get_sample(0, 9, 4), 255);
}

// For a constant patch on a constant background, the exact solution is the background.
TEST_P(BlendElement, SolutionDoesNotDriftWithSparseHolesDuringAFade) {
  for (const auto& [spacing, border] : {std::pair{128, 0}, {512, 0}, {128, -1}, {2048, -1}}) {
    const Picture patch = Picture("RGBA", 1280 - 2 * border, 720 - 2 * border)
                              .fill_rgb(make_solid_pattern(make_gray(0.5)),
                                        [&](int x, int y) { return x % spacing != 63 || y % spacing != 63; });
    BlendHarness harness(append_backend("cudablend") + "xpos=" + std::to_string(border) +
                         " ypos=" + std::to_string(border));
    harness.push_patch(patch, 0);
    gst_harness_push_event(harness.get_patch_harness(), gst_event_new_eos());
    double max_error = 0;
    for (int code = 128; code > 112; --code) {
      const ComponentSamples expected{Channel(1280, 720, code)};
      max_error =
          max(max_error,
              compute_error_stats(
                  harness.background.process(Picture("GRAY8", 1280, 720).set_samples(expected)), expected)
                  .max_error);
    }
    EXPECT_EQ(max_error, 0) << spacing << ' ' << border;
  }
}

TEST_P(BlendElement, DoesNotWaitIfEitherInputIsLive) {
  for (const bool patch_is_live : {true, false}) {
    BlendHarness harness(describe_blend());
    gst_harness_set_live(patch_is_live ? harness.get_patch_harness() : harness.background.get(), TRUE);
    EXPECT_EQ(harness.process_and_get_patch_code(), 0);
    harness.push_patch(make_constant_picture(50), 0, kFrameDuration);
    for (int frame = 0; frame < 5; ++frame) EXPECT_EQ(harness.process_and_get_patch_code(), 50);
  }
}

TEST_P(BlendElement, FlushAndBackgroundEosUnblockWaitingThreads) {
  BlendHarness harness(describe_blend());
  auto frame = std::async(std::launch::async,
                          [&] { return harness.background.push(to_buffer(make_constant_picture(0, 16))); });
  gst_harness_push_event(harness.background.get(), gst_event_new_flush_start());
  EXPECT_EQ(frame.get(), GST_FLOW_FLUSHING);
  gst_harness_push_event(harness.background.get(), gst_event_new_flush_stop(TRUE));
  auto patch_flow = std::async(std::launch::async, [&] {
    GstFlowReturn flow = GST_FLOW_OK;
    for (int i = 1; flow == GST_FLOW_OK; ++i)
      flow = harness.push_patch(make_constant_picture(9), i * kFrameDuration);
    return flow;
  });
  gst_harness_push_event(harness.background.get(), gst_event_new_eos());
  EXPECT_EQ(patch_flow.get(), GST_FLOW_EOS);
}

TEST_P(BlendElement, BackgroundDeterminesFrameCountAndTimestamps) {
  const std::string white = "pattern=white ";
  const std::pair<std::string, int> patches[] = {
      {describe_source(white + "num-buffers=1", 1, 8) +
           "videoconvert ! video/x-raw,format=RGB ! pngenc ! pngdec ! b.patch ",
       255},
      {describe_source(white + "num-buffers=1", 1, 8) +
           "videoconvert ! video/x-raw,format=RGB ! pngenc ! decodebin ! b.patch ",
       255},
      {describe_source(white + "num-buffers=1", 1, 8) + "imagefreeze ! b.patch ", 255},
      {describe_source(white, 60, 8) + "b.patch ", 255},
      {"", 0}};
  for (const auto& [patch, expected] : patches) {
    uint64_t frame_count = 0;
    for_each_sample(
        describe_source("pattern=black num-buffers=20 timestamp-offset=1000000000", 25, 16) + "b.sink " +
            patch + describe_blend() + " ! appsink name=out",
        [&, &patch = patch, &expected = expected](GstSample* sample) {
          EXPECT_EQ(GST_BUFFER_PTS(gst_sample_get_buffer(sample)),
                    GST_SECOND + frame_count++ * GST_SECOND / 25);
          EXPECT_NEAR(to_picture(sample).get_sample(0, 2, 2), expected, 20) << patch;
          return true;
        },
        get_shared_context());
    EXPECT_EQ(frame_count, 20U) << patch;
  }
}

TEST_P(BlendElement, ControlSourceMovesThePatchAcrossTheFrame) {
  const Picture patch = Picture("RGBA", 30, 30).fill_rgb(make_textured_pattern(4));
  const Picture in = Picture("NV12", 64, 48).fill_rgb(make_textured_pattern());
  BlendHarness harness(append_backend("cudablend ypos=5"));
  harness.push_patch(patch, 0);
  gst_harness_push_event(harness.get_patch_harness(), gst_event_new_eos());
  harness.background.add_property_ramp("xpos", -40, 80, 24);
  for (int frame = 0; frame <= 24; ++frame) {
    EXPECT_LE(compute_error_stats(harness.background.process(in),
                                  reference::blend(in, patch, {.xpos = 5 * frame - 40, .ypos = 5}))
                  .max_error,
              1)
        << frame;
  }
}

TEST_P(BlendElement, OmittedSideRespectsBothPixelAspectRatios) {
  const std::tuple<const char*, const char*, const char*, Size> cases[] = {
      {" width=30", "1/1", "1/1", {30, 60}}, {" height=30", "1/1", "1/1", {15, 30}},
      {" width=30", "2/1", "1/1", {30, 30}}, {" width=30", "1/1", "3/2", {30, 90}},
      {"", "2/1", "1/2", {80, 40}},          {" width=30 height=7", "2/1", "1/1", {30, 7}}};
  for (const auto& [properties, patch_ratio, frame_ratio, size] : cases) {
    BlendHarness harness(describe_blend() + properties);
    const std::string field = ",pixel-aspect-ratio=";
    harness.push_still_patch(Picture("GRAY8", 20, 40).set_samples({Channel(20, 40, 99)}),
                             field + patch_ratio);
    EXPECT_EQ(harness.process_and_get_patch_bounds("", {}, field + frame_ratio),
              (Rect{0, 0, size.width, size.height}))
        << properties << ' ' << patch_ratio << ' ' << frame_ratio;
  }
}

TEST_P(BlendElement, MaskVideoAppliesFrameByFrameUntilItsPadIsReleased) {
  BlendHarness harness(describe_blend() + " xpos=10");
  harness.push_still_patch(make_constant_picture(99, 40));
  const Rect first{4, 6, 20, 10}, second{10, 2, 8, 30};
  harness.push_masks({make_mask_picture(40, first), make_mask_picture(40, second)});
  for (const Rect& area : {first, second, second})
    EXPECT_EQ(harness.process_and_get_patch_bounds(), (Rect{area.x + 10, area.y, area.width, area.height}));
  harness.release_mask_pad();
  EXPECT_EQ(harness.process_and_get_patch_bounds(), (Rect{10, 0, 40, 40}));
}

TEST_P(BlendElement, PatchIsHiddenUntilALiveMaskArrives) {
  BlendHarness harness(describe_blend());
  harness.push_still_patch(make_constant_picture(99));
  gst_harness_set_live(harness.request_mask_pad(), TRUE);
  EXPECT_EQ(harness.process_and_get_patch_code(), 0);
  harness.push_masks({make_constant_picture(255)});
  EXPECT_EQ(harness.process_and_get_patch_code(), 99);
}

TEST_P(BlendElement, InpaintingFillsRegionsSelectedDetectionsAndTheMask) {
  const Picture in = Picture("NV12", 96, 96).fill_rgb(make_textured_pattern(3));
  const Rect fixed{3, 5, 20, 11}, masked{60, 70, 30, 9}, detection{40, 20, 20, 10};
  BlendHarness harness(append_backend("cudablend mode=inpaint roi-types=logo regions=<<3,5,20,11>>"));
  harness.push_still_patch(make_constant_picture(99));
  harness.push_masks({make_mask_picture(96, masked)});
  harness.background.set_src_caps(make_caps_string(in));
  const ComponentSamples expected = reference::inpaint(in, [&](int x, int y) {
    return fixed.contains(x, y) || masked.contains(x, y) || Rect{38, 19, 24, 12}.contains(x, y);
  });
  const Picture out = harness.background.process(
      add_region(add_region(to_buffer(in), "logo", detection), "face", {5, 50, 20, 20}));
  EXPECT_LE(compute_error_stats(out, expected).max_error, 1);
}

TEST_P(BlendElement, PatchFollowsOneTrackWhileItLasts) {
  BlendHarness harness(describe_blend() + " follow=face hold-time=0");
  harness.push_still_patch(make_constant_picture(99));
  EXPECT_EQ(harness.process_and_get_patch_bounds("dog", {{10, 10, 30, 30}}), Rect{});
  EXPECT_THAT(harness.background.pop_message_text(GST_MESSAGE_WARNING),
              testing::HasSubstr("follow=face matches none"));
  const Rect large{120, 120, 70, 70};
  for (int frame = 0; frame < 5; ++frame) {
    const Rect face{10 + 6 * frame, 20, 40, 50};
    EXPECT_EQ(harness.process_and_get_patch_bounds("face", {frame == 0 ? Rect{150, 5, 9, 9} : large, face}),
              face)
        << frame;
  }
  EXPECT_EQ(harness.process_and_get_patch_bounds("face", {large}), large);
  harness.background.set_property("width", "20");
  harness.background.set_property("ypos", "-100");
  EXPECT_EQ(harness.process_and_get_patch_bounds("face", {large}), (Rect{145, 45, 20, 20}));
  EXPECT_EQ(harness.process_and_get_patch_bounds(), Rect{});
}

TEST_P(BlendElement, FollowedPatchIgnoresJitterAndMissedDetections) {
  BlendHarness harness(describe_blend() + " follow=face");
  harness.push_still_patch(make_constant_picture(99));
  const Rect face{40, 40, 100, 100};
  for (int frame = 0; frame < 12; ++frame) {
    const int jitter = frame == 0 ? 0 : frame % 2 * 2 - 1;
    EXPECT_EQ(harness.process_and_get_patch_bounds("face", {{40 + jitter, 40, 100, 100 + 2 * jitter}}), face)
        << frame;
  }
  EXPECT_EQ(harness.process_and_get_patch_bounds().width, face.width);
}

// A temporary raw file with 5 s of a videotestsrc pattern.
class Clip {
 public:
  Clip(const std::string& pattern, int rate, int size)
      : path_(testing::TempDir() + pattern + std::to_string(getpid()) + ".raw"),
        parser_properties_("format=gray8 width=" + std::to_string(size) + " height=" + std::to_string(size) +
                           " framerate=" + std::to_string(rate) + "/1") {
    const std::string launch_line =
        describe_source("pattern=" + pattern + " num-buffers=" + std::to_string(5 * rate), rate, size) +
        "filesink location=" + path_;
    const Owned<GstElement> pipeline(
        GST_ELEMENT(gst_object_ref_sink(gst_parse_launch(launch_line.c_str(), nullptr))));
    gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
    const Owned<GstMessage> eos_message(
        gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline.get()), 30 * GST_SECOND, GST_MESSAGE_EOS));
    EXPECT_TRUE(eos_message);
    gst_element_set_state(pipeline.get(), GST_STATE_NULL);
  }
  Clip(const Clip&) = delete;
  Clip& operator=(const Clip&) = delete;
  ~Clip() { std::remove(path_.c_str()); }

  std::string describe_playback() const {
    return "filesrc location=" + path_ + " ! rawvideoparse " + parser_properties_ + " ! ";
  }

 private:
  std::string path_, parser_properties_;
};

// The `blink` pattern is black on even frames and white on odd frames.
TEST_P(BlendElement, SeeksAndStateChangesKeepInputsSynchronized) {
  const Clip background("black", 30, 16);
  const Clip patch("blink", 10, 8);
  const Owned<GstElement> pipeline(
      gst_parse_launch((background.describe_playback() + "b.sink " + patch.describe_playback() + "b.patch " +
                        describe_blend() + " ! fakesink name=out")
                           .c_str(),
                       nullptr));
  gst_object_ref_sink(pipeline.get());
  const Owned<GstElement> sink(gst_bin_get_by_name(GST_BIN(pipeline.get()), "out"));
  const auto wait_for_preroll = [&] {
    return gst_element_get_state(pipeline.get(), nullptr, nullptr, 30 * GST_SECOND) ==
           GST_STATE_CHANGE_SUCCESS;
  };
  for (int iteration = 0; iteration < 1000; ++iteration) {
    // Does not wait for the state changes, so that they race with both streaming threads.
    if (iteration % 4 == 0) {
      for (const GstState state : {GST_STATE_READY, GST_STATE_PAUSED, GST_STATE_READY, GST_STATE_PAUSED})
        gst_element_set_state(pipeline.get(), state);
    }
    ASSERT_TRUE(wait_for_preroll());
    const int patch_frame_index = static_cast<int>(50 * hash_noise(iteration, 0));
    ASSERT_TRUE(gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                        patch_frame_index * GST_SECOND / 10));
    ASSERT_TRUE(wait_for_preroll());
    GstSample* last_sample = nullptr;
    g_object_get(sink.get(), "last-sample", &last_sample, nullptr);
    const Owned<GstSample> sample(last_sample);
    ASSERT_EQ(to_picture(last_sample).get_sample(0, 2, 2) > 128, patch_frame_index % 2 == 1) << iteration;
  }
  gst_element_set_state(pipeline.get(), GST_STATE_NULL);
}

}  // namespace
}  // namespace cudafilters::test::blend_test
