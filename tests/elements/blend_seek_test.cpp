// Seeks through cudablend, with real demuxers and parsers on both inputs.
#include <gst/app/gstappsink.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "elements/fixture.h"

namespace cudafilters::test::blend_seek_test {
namespace {

constexpr int kFrameRate = 10;
constexpr GstClockTime kTimeout = 20 * GST_SECOND;
constexpr GstClockTime kFramePeriod = GST_SECOND / kFrameRate;
constexpr int kStillCode = 255;

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& name)
      : path_(testing::TempDir() + std::to_string(getpid()) + name) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::remove(path_.c_str()); }

  const std::string& get_path() const { return path_; }

 private:
  std::string path_;
};

class Pipeline {
 public:
  explicit Pipeline(const std::string& launch_line)
      : pipeline_(GST_ELEMENT(gst_object_ref_sink(gst_parse_launch(launch_line.c_str(), nullptr)))) {
    if (get_shared_context() != nullptr) gst_element_set_context(get(), get_shared_context());
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { gst_element_set_state(get(), GST_STATE_NULL); }

  GstElement* get() const { return pipeline_.get(); }

  bool change_state(GstState state) const {
    gst_element_set_state(get(), state);
    return gst_element_get_state(get(), nullptr, nullptr, kTimeout) == GST_STATE_CHANGE_SUCCESS;
  }

  bool wait_for_message(GstMessageType type) const {
    return Owned<GstMessage>(gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(get()), kTimeout, type)) != nullptr;
  }

  bool seek(int flags, int first_frame, int end_frame, double rate = 1) const {
    return gst_element_seek(get(), rate, GST_FORMAT_TIME, static_cast<GstSeekFlags>(flags), GST_SEEK_TYPE_SET,
                            first_frame * kFramePeriod, GST_SEEK_TYPE_SET, end_frame * kFramePeriod);
  }

  // Returns the patch's code in each frame that has reached the appsink.
  std::vector<int> pull_patch_codes() const {
    const Owned<GstElement> sink(gst_bin_get_by_name(GST_BIN(get()), "out"));
    std::vector<int> codes;
    while (const Owned<GstSample> sample{gst_app_sink_try_pull_sample(GST_APP_SINK(sink.get()), 0)})
      codes.push_back(to_picture(sample.get()).get_sample(0, 2, 2));
    return codes;
  }

 private:
  Owned<GstElement> pipeline_;
};

// A raw file and a Matroska file whose frame i has the code `first_code` + i.
class Clip {
 public:
  Clip(const std::string& name, int frame_count, int first_code)
      : raw_file_(name + ".raw"), file_(name + ".mkv") {
    {
      std::ofstream stream(raw_file_.get_path());
      for (int i = 0; i < frame_count; ++i)
        stream << std::string(size_t{16} * 16, static_cast<char>(first_code + i));
    }
    const Pipeline muxer(describe_raw_source() +
                         "jpegenc quality=100 ! matroskamux ! filesink location=" + file_.get_path());
    EXPECT_TRUE(muxer.change_state(GST_STATE_PLAYING) && muxer.wait_for_message(GST_MESSAGE_EOS));
  }

  std::string describe_source() const {
    return "filesrc location=" + file_.get_path() + " ! matroskademux ! queue ! jpegdec ! ";
  }
  std::string describe_raw_source() const {
    return "filesrc location=" + raw_file_.get_path() +
           " ! rawvideoparse format=gray8 width=16 height=16 framerate=10/1 ! ";
  }

 private:
  TemporaryFile raw_file_, file_;
};

class BlendSeek : public BackendTest {
 protected:
  static constexpr int kFirstPatchCode = 100;

  static std::string describe_blend() {
    return append_backend("cudablend name=b color-preservation=1") +
           "! appsink name=out sync=false wait-on-eos=false ";
  }
  std::string describe_pipeline(const std::string& patch_source) const {
    return describe_blend() + background_.describe_source() + "b.sink " + patch_source + "b.patch";
  }

  // For a patch of `patch_frame_count` frames, or a still if that is 0.
  static std::vector<int> get_expected_codes(int patch_frame_count, int first_frame, int end_frame) {
    std::vector<int> codes;
    for (int frame = first_frame; frame < end_frame; ++frame)
      codes.push_back(patch_frame_count == 0 ? kStillCode
                                             : kFirstPatchCode + min(frame, patch_frame_count - 1));
    return codes;
  }

  static void expect_loops(const std::string& launch_line, int patch_frame_count) {
    SCOPED_TRACE(launch_line);
    const Pipeline pipeline(launch_line);
    ASSERT_TRUE(pipeline.change_state(GST_STATE_PAUSED));
    int flags = GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_SEGMENT | GST_SEEK_FLAG_ACCURATE;
    for (const auto& [first_frame, end_frame] : {std::pair{0, 30}, {0, 30}, {5, 20}, {25, 30}}) {
      ASSERT_TRUE(pipeline.seek(flags, first_frame, end_frame));
      flags &= ~GST_SEEK_FLAG_FLUSH;
      ASSERT_TRUE(pipeline.change_state(GST_STATE_PLAYING));
      ASSERT_TRUE(pipeline.wait_for_message(GST_MESSAGE_SEGMENT_DONE));
      // The demuxer posts SEGMENT_DONE while the queue still holds frames.
      const std::vector<int> expected = get_expected_codes(patch_frame_count, first_frame, end_frame);
      std::vector<int> codes;
      for (int attempt = 0; attempt < 2000 && codes.size() < expected.size(); ++attempt, g_usleep(5000))
        std::ranges::copy(pipeline.pull_patch_codes(), std::back_inserter(codes));
      EXPECT_EQ(codes, expected) << first_frame;
    }
  }

  Clip background_{"background", 30, 0};
};
INSTANTIATE_TEST_SUITE_P(, BlendSeek, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

TEST_P(BlendSeek, SegmentSeeksLoopWithAStillPatch) {
  const TemporaryFile png("still.png");
  const Pipeline encoder(
      "videotestsrc pattern=white num-buffers=1 ! video/x-raw,format=RGB,width=8,height=8 ! pngenc ! "
      "filesink location=" +
      png.get_path());
  ASSERT_TRUE(encoder.change_state(GST_STATE_PLAYING) && encoder.wait_for_message(GST_MESSAGE_EOS));
  for (const char* decoder : {"decodebin ! ", "pngdec ! ", "decodebin ! imagefreeze ! "})
    expect_loops(describe_pipeline("filesrc location=" + png.get_path() + " ! " + decoder), 0);
}

TEST_P(BlendSeek, SegmentSeeksLoopWithAShorterOrALongerPatch) {
  for (const int frame_count : {12, 90}) {
    const Clip patch("patch", frame_count, kFirstPatchCode);
    expect_loops(describe_pipeline(patch.describe_source()), frame_count);
  }
}

TEST_P(BlendSeek, SegmentSeeksLoopWithBothInputsFromOneSource) {
  const Clip clip("patch", 30, kFirstPatchCode);
  expect_loops(describe_blend() + clip.describe_source() + "tee name=t ! queue ! b.sink t. ! queue ! b.patch",
               30);
}

TEST_P(BlendSeek, SeekPastThePatchEndUsesItsLastFrame) {
  const Clip patch("patch", 15, kFirstPatchCode);
  for (const std::string& source : {patch.describe_source(), patch.describe_raw_source()}) {
    const Pipeline pipeline(describe_pipeline(source));
    ASSERT_TRUE(pipeline.change_state(GST_STATE_PAUSED));
    ASSERT_TRUE(pipeline.seek(GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE, 25, 30));
    ASSERT_TRUE(pipeline.change_state(GST_STATE_PLAYING) && pipeline.wait_for_message(GST_MESSAGE_EOS));
    EXPECT_EQ(pipeline.pull_patch_codes(), get_expected_codes(15, 25, 30)) << source;
  }
}

TEST_P(BlendSeek, RateChangeKeepsInputsSynchronized) {
  const Clip patch("patch", 15, kFirstPatchCode);
  const Pipeline pipeline(describe_pipeline(patch.describe_source()));
  ASSERT_TRUE(pipeline.change_state(GST_STATE_PAUSED));
  ASSERT_TRUE(pipeline.seek(GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE, 5, 20, 2));
  ASSERT_TRUE(pipeline.change_state(GST_STATE_PLAYING) && pipeline.wait_for_message(GST_MESSAGE_EOS));
  EXPECT_EQ(pipeline.pull_patch_codes(), get_expected_codes(15, 5, 20));
}

}  // namespace
}  // namespace cudafilters::test::blend_seek_test
