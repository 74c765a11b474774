// cudablur's mask pad, its ellipses, and its check for lost detections.
#include "elements/fixture.h"

namespace cudafilters::test::blur_mask_test {
namespace {

Picture make_white_frame() { return Picture("NV12", 64, 48).fill_rgb(make_solid_pattern(make_gray(1))); }

// Returns a mask, of half the frame's size, that selects its left or its right half.
Picture make_half_mask(bool is_left) {
  return Picture("RGB", 32, 24).fill_rgb([=](int x, int /*y*/) {
    return make_gray((x < 16) == is_left ? 1 : 0);
  });
}

// Returns a letter for each half of `frame`: B for black, and W for white.
std::string describe_halves(const Picture& frame) {
  return {frame.get_sample(0, 10, 24) == 16 ? 'B' : 'W', frame.get_sample(0, 54, 24) == 16 ? 'B' : 'W'};
}

// Requests the element's mask pad, and releases it on destruction.
class MaskSource {
 public:
  explicit MaskSource(const Harness& main)
      : harness_(gst_harness_new_with_element(main.element(), "mask", nullptr)) {
    gst_harness_set_src_caps_str(harness_.get(), make_caps_string(make_half_mask(true)).c_str());
  }

  void push_frame(bool is_left, int frame_index) const {
    Owned<GstBuffer> buffer = to_buffer(make_half_mask(is_left));
    GST_BUFFER_PTS(buffer.get()) = frame_index * kFrameDuration;
    GST_BUFFER_DURATION(buffer.get()) = kFrameDuration;
    ASSERT_EQ(gst_harness_push(harness_.get(), buffer.release()), GST_FLOW_OK);
  }
  void push_eos() const { gst_harness_push_event(harness_.get(), gst_event_new_eos()); }

 private:
  std::unique_ptr<GstHarness, decltype([](GstHarness* harness) { gst_harness_teardown(harness); })> harness_;
};

CF_INSTANTIATE_FOR_BACKENDS(BlurMask);

TEST_P(BlurMask, StillAppliesUntilThePadIsReleased) {
  Harness harness(append_backend("cudablur method=fill region-mode=inside"));
  for (const bool is_left : {true, false}) {
    {
      const MaskSource mask(harness);
      mask.push_frame(is_left, 0);
      mask.push_eos();
      for (int frame = 0; frame < 3; ++frame)
        EXPECT_EQ(describe_halves(harness.process(make_white_frame())), is_left ? "BW" : "WB");
    }
    EXPECT_EQ(describe_halves(harness.process(make_white_frame())), "WW");
  }
}

TEST_P(BlurMask, LiveFrameWithoutItsMaskIsCoveredWhole) {
  for (const auto& [properties, with_left_mask] : {std::pair{"", "BW"}, {"region-mode=outside", "WB"}}) {
    Harness harness(append_backend("cudablur method=fill") + properties);
    gst_harness_set_live(harness.get(), TRUE);
    const MaskSource mask(harness);
    EXPECT_EQ(describe_halves(harness.process(make_white_frame())), "BB");
    mask.push_frame(true, 1);
    EXPECT_EQ(describe_halves(harness.process(make_white_frame())), with_left_mask);
    EXPECT_EQ(describe_halves(harness.process(make_white_frame())), "BB");
    mask.push_frame(true, 3);
    EXPECT_EQ(describe_halves(harness.process(make_white_frame())), with_left_mask);
  }
}

// The mask branch has no queue, so it would block the source if the pad held fewer frames than the
// look-ahead.
TEST_P(BlurMask, VideoFromTheSameSourceAppliesFrameByFrameWithLookAhead) {
  const std::string source =
      "videotestsrc pattern=ball num-buffers=40 ! video/x-raw,format=RGB,width=64,height=48 ! ";
  const std::vector<Picture> inputs = run_pipeline(source + "appsink name=out");
  const std::vector<Picture> outputs = run_pipeline(
      source + "tee name=t ! blur.mask t. ! " +
      append_backend("cudablur name=blur method=fill look-ahead=500000000") + "! appsink name=out");
  ASSERT_EQ(outputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_EQ(inputs[i].get_channel(0).get_max(), 255);
    // White × (1 - weight) peaks at a quarter, on the ball's edge.
    EXPECT_LE(outputs[i].get_channel(0).get_max(), 64) << i;
  }
}

TEST_P(BlurMask, DelayedLinkAppliesFromTheFirstFrame) {
  const std::vector<Picture> frames = run_pipeline(
      "videotestsrc pattern=white num-buffers=3 ! video/x-raw,format=NV12,width=64,height=48 ! " +
      append_backend("cudablur name=blur method=fill roi-types=face") +
      "! appsink name=out videotestsrc pattern=white num-buffers=1 ! pngenc ! identity sleep-time=100000 ! "
      "decodebin ! blur.mask");
  ASSERT_EQ(frames.size(), 3U);
  for (const Picture& frame : frames) EXPECT_EQ(describe_halves(frame), "BB");
}

TEST_P(BlurMask, EllipseAppliesToDetectionsButNotToFixedRegions) {
  Harness harness(append_backend("cudablur method=fill shape=ellipse roi-margin=0 regions=<<44,4,16,16>>"));
  harness.set_src_caps(make_caps_string(make_white_frame()));
  const Picture out = harness.process(add_region(to_buffer(make_white_frame()), "face", {4, 4, 32, 40}));
  for (const Point covered : {Point{20, 24}, {4, 24}, {35, 24}, {20, 4}, {20, 43}, {44, 4}})
    EXPECT_EQ(out.get_sample(0, covered.x, covered.y), 16) << covered.x << ' ' << covered.y;
  for (const Point corner : {Point{5, 5}, {34, 5}, {5, 42}, {34, 42}})
    EXPECT_EQ(out.get_sample(0, corner.x, corner.y), 235) << corner.x << ' ' << corner.y;
}

TEST_P(BlurMask, AnnouncedDetectorWithoutItsMarkerIsAnErrorIfItsLabelIsSelected) {
  for (const auto& [properties, is_error] : {std::pair{"roi-types=face", true},
                                             {"region-mode=outside look-ahead=100000000", true},
                                             {"roi-types=plate", false},
                                             {"sigma=2", false}}) {
    Harness harness(append_backend("cudablur") + properties);
    harness.set_src_caps(make_caps_string(make_white_frame()));
    gst_harness_push_event(harness.get(),
                           gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY,
                                                gst_structure_new_empty("cudafilters-detector/face")));
    EXPECT_EQ(harness.push(to_buffer(make_white_frame())), is_error ? GST_FLOW_ERROR : GST_FLOW_OK)
        << properties;
    EXPECT_EQ(harness.pop_message_text(GST_MESSAGE_ERROR).contains("face detections of a frame were lost"),
              is_error);
    EXPECT_EQ(gst_harness_buffers_received(harness.get()), is_error ? 0U : 1U);
  }
}

}  // namespace
}  // namespace cudafilters::test::blur_mask_test
