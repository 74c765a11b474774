// The transfers between system memory and CUDAMemory. These tests require a GPU.
#include <algorithm>
#include <future>
#include <mutex>

#include "elements/fixture.h"
#include "memory/cuda_context.h"
#include "support/pools.h"

#ifdef CF_HAVE_GST_CUDA
#include "memory/gst_cuda.h"
#endif

namespace cudafilters::test::memory_test {
namespace {

// Records the transfers and synchronisations that the elements log, as "element: message".
class MemoryPaths : public testing::Test {
 protected:
  void SetUp() override {
    CF_REQUIRE_GPU();
    if (!kHasCudaMemory) GTEST_SKIP() << "Built without libgstcuda";
    gst_debug_remove_log_function(gst_debug_log_default);
    gst_debug_add_log_function(record_log_message, this, nullptr);
    gst_debug_set_active(TRUE);
    gst_debug_set_threshold_for_name("cudafilters", GST_LEVEL_TRACE);
  }

  void TearDown() override {
    gst_debug_unset_threshold_for_name("cudafilters");
    gst_debug_remove_log_function_by_data(this);
  }

  std::vector<std::string> transfers_, waits_;

 private:
  static void record_log_message(GstDebugCategory* category, GstDebugLevel level, const gchar* /*file*/,
                                 const gchar* /*function*/, gint /*launch_line*/, GObject* object,
                                 GstDebugMessage* message, gpointer data) {
    if (level < GST_LEVEL_LOG || std::string_view(gst_debug_category_get_name(category)) != "cudafilters")
      return;
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    auto& self = *static_cast<MemoryPaths*>(data);
    (level == GST_LEVEL_LOG ? self.transfers_ : self.waits_)
        .push_back(std::string(GST_OBJECT_NAME(object)) + ": " + gst_debug_message_get(message));
  }
};

using LogLines = std::vector<std::string>;

std::string describe_chain(const std::string& backend = "cuda") {
  return "cudatonemap name=first backend=" + backend + " ! cudahisteq backend=" + backend +
         " ! cudablur name=last backend=" + backend;
}

constexpr const char* kHdrSource =
    "videotestsrc num-buffers=1 ! video/x-raw,format=P010_10LE,width=642,height=362,colorimetry=bt2100-pq ! ";
constexpr const char* kSdrSource =
    "videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width=642,height=362 ! ";

TEST_F(MemoryPaths, ChainInSystemMemoryUploadsAndDownloadsOnce) {
  const auto gpu_variant = run_pipeline(kHdrSource + describe_chain() + " ! appsink name=out");
  EXPECT_EQ(transfers_, (LogLines{"first: upload from pinned memory: 2 planes",
                                  "last: download to pinned memory: 2 planes"}));
  EXPECT_LE(compute_error_stats(
                gpu_variant.at(0),
                run_pipeline(kHdrSource + describe_chain("cpu") + " ! appsink name=out").at(0).get_samples())
                .max_error,
            2);
}

TEST_F(MemoryPaths, ChainAfterNvdecStaysInCudaMemory) {
  CF_REQUIRE_SAMPLES();
  const std::string decoder =
      "filesrc location=" + get_sample_path("hdr/pq_hdr10plus_tos_s07.h265") + " ! h265parse ! nvh265dec ! ";
  const auto frames =
      run_pipeline(decoder + describe_chain() + " ! cudadownload ! video/x-raw ! appsink name=out");
  EXPECT_EQ(transfers_, LogLines{});
  const auto system_memory_frames =
      run_pipeline(decoder + "video/x-raw ! " + describe_chain() + " ! appsink name=out");
  ASSERT_EQ(frames.size(), system_memory_frames.size());
  ASSERT_GT(frames.size(), 1U);
  for (size_t i = 0; i < frames.size(); ++i)
    EXPECT_TRUE(samples_equal(frames[i], system_memory_frames[i])) << i;
}

TEST_F(MemoryPaths, OnlyTheLastElementSynchronizesSince124) {
  run_pipeline(kHdrSource +
               std::string("cudatonemap name=a ! cudahisteq name=b ! cudablur name=c ! appsink name=out"));
  const std::string inner_message =
      GST_CHECK_VERSION(1, 24, 0) ? "recorded a completion event" : "synchronized";
  EXPECT_EQ(waits_, (LogLines{"a: " + inner_message, "b: " + inner_message, "c: synchronized"}));
}

bool has_cudaconvert() {
  return Owned<GstElementFactory>(gst_element_factory_find("cudaconvert")) != nullptr;
}

size_t compute_checksum(GstSample* sample) {
  const std::vector<uint8_t> bytes = to_picture(sample).bytes();
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

// Returns a checksum of each frame that reaches the appsink.
std::vector<size_t> compute_pipeline_checksums(const std::string& launch_line) {
  std::vector<size_t> checksums;
  for_each_sample(launch_line, [&](GstSample* sample) {
    checksums.push_back(compute_checksum(sample));
    return true;
  });
  return checksums;
}

// The slow filters keep the GPU behind the streaming threads, so a premature read or reuse changes a
// checksum.
TEST_F(MemoryPaths, FramesAreIntactAcrossQueuesTeesAndNvcodecElements) {
  CF_REQUIRE_SAMPLES();
  const auto run_variant = [&](const std::string& link) {
    const std::string convert =
        has_cudaconvert() ? "cudaupload ! cudaconvert ! video/x-raw(memory:CUDAMemory),format=Y444 ! " : "";
    const std::string download = link == " ! " ? link : " ! cudadownload" + link;
    return compute_pipeline_checksums(
        "filesrc location=" + get_sample_path("hdr/pq_hdr10plus_rooftop_1080p.mp4") +
        " ! qtdemux ! h265parse ! nvh265dec" + link +
        "tee name=a ! queue ! cudahisteq ! cudadownload ! fakesink a. ! queue ! cudatonemap "
        "method=ward detail=1" +
        link + "cudablur method=exponential sigma=9" + link +
        "tee name=b ! queue ! cudahisteq ! cudadownload ! fakesink b. ! queue ! " + convert + "identity" +
        download + "cudahisteq channels=separate" + link + "queue ! cudablur sharpen=1" + link +
        "cudadownload ! video/x-raw ! appsink name=out");
  };
  const std::vector<size_t> expected = run_variant(" ! video/x-raw ! ");
  EXPECT_EQ(expected.size(), 28U);
  for (int iteration = 0; iteration < 2; ++iteration) EXPECT_EQ(run_variant(" ! "), expected);
}

// Enqueues a sleep on the CUDA stream of `buffer`, which must hold CUDAMemory.
void delay_buffer_stream([[maybe_unused]] GstBuffer* buffer, [[maybe_unused]] gulong microseconds) {
#if defined(CF_HAVE_GST_CUDA) && GST_CHECK_VERSION(1, 24, 0)
  GstCudaMemory* memory = GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, 0));
  const auto sleep = [](void* time) { g_usleep(GPOINTER_TO_SIZE(time)); };
  ASSERT_TRUE(gst_cuda_context_push(memory->context));
  EXPECT_EQ(cudaLaunchHostFunc(gst_cuda_stream_get_handle(gst_cuda_memory_get_stream(memory)), sleep,
                               GSIZE_TO_POINTER(microseconds)),
            cudaSuccess);
  gst_cuda_context_pop(nullptr);
#endif
}

constexpr const char* kConvertedCaps = "video/x-raw(memory:CUDAMemory),format=Y444";

TEST_F(MemoryPaths, BufferIsNotOverwrittenBeforeCudaconvertReadsIt) {
  if (!has_cudaconvert()) GTEST_SKIP() << "This GStreamer has no cudaconvert";
  const auto run_variant = [&](const std::string& writers, const std::string& other_branch) {
    // Mapping a frame synchronises its stream, so the checksums are computed after the pipeline ends.
    std::vector<Owned<GstSample>> samples;
    for_each_sample(
        "videotestsrc num-buffers=40 horizontal-speed=7 ! video/x-raw,format=NV12,width=320,height=180 ! " +
            writers + " ! tee name=t ! cudaupload ! cudaconvert ! " + kConvertedCaps +
            " ! appsink name=out t. ! " + other_branch + "cudadownload ! fakesink async=false",
        [&](GstSample* sample) {
          delay_buffer_stream(gst_sample_get_buffer(sample), 5000);
          samples.emplace_back(gst_sample_ref(sample));
          return true;
        },
        get_shared_context());
    std::vector<size_t> checksums;
    for (const Owned<GstSample>& sample : samples) checksums.push_back(compute_checksum(sample.get()));
    return checksums;
  };
  // cudahisteq works in place, so the element upstream of it reuses the buffer.
  for (const std::string writers :
       {"cudablur", "cudablur ! cudahisteq", "cudaupload ! video/x-raw(memory:CUDAMemory) ! cudahisteq"}) {
    const std::vector<size_t> expected = run_variant(writers + " ! video/x-raw", "");
    EXPECT_EQ(expected.size(), 40U);
    const std::string gpu_variant = writers + " ! video/x-raw(memory:CUDAMemory)";
    EXPECT_EQ(run_variant(gpu_variant, ""), expected) << writers;
    EXPECT_EQ(run_variant(gpu_variant, "queue ! cudahisteq ! "), expected) << writers;
  }
}

// An element that changes a buffer's metas or timestamps after a tee makes a shallow copy, which shares the
// GstMemory.
TEST_F(MemoryPaths, BufferIsNotReusedBeforeAShallowCopyIsRead) {
  if (!GST_CHECK_VERSION(1, 24, 0) || !has_cudaconvert()) GTEST_SKIP() << "Needs cudaconvert from 1.24 on";
  const Picture first = make_noise_frame("NV12", {322, 182});
  const Picture later = Picture("NV12", 322, 182).fill_rgb(make_textured_pattern());
  Harness writer("cudablur");
  writer.set_sink_caps("video/x-raw(memory:CUDAMemory)");
  writer.set_src_caps(make_caps_string(first));
  Harness reader("cudaconvert");
  reader.set_sink_caps(kConvertedCaps);
  reader.set_src_caps(to_cuda_memory_caps(make_caps_string(first)));

  Owned<GstBuffer> copy(gst_buffer_copy(writer.push_and_pull(to_buffer(first)).get()));
  // Newer GStreamer keeps the original out of its pool with a GstParentBufferMeta. Other ways of sharing
  // memory add none, so remove it.
  if (GstParentBufferMeta* meta = gst_buffer_get_parent_buffer_meta(copy.get()))
    gst_buffer_remove_meta(copy.get(), &meta->parent);
  const GstMemory* memory = gst_buffer_peek_memory(copy.get(), 0);
  const Owned<GstBuffer> immediate_output =
      reader.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(copy.get())));
  const Picture expected = to_picture(immediate_output.get(), reader.get_output_caps().get());
  reader.push_and_pull(writer.push_and_pull(to_buffer(later)));
  // Drains the pool, so that no synchronisation for another buffer covers the delayed read.
  std::array<Owned<GstBuffer>, 8> held_buffers;
  for (Owned<GstBuffer>& buffer : held_buffers) buffer = writer.push_and_pull(to_buffer(later));

  delay_buffer_stream(immediate_output.get(), 200000);
  const Owned<GstBuffer> delayed_output = reader.push_and_pull(std::move(copy));
  EXPECT_EQ(gst_buffer_peek_memory(writer.push_and_pull(to_buffer(later)).get(), 0), memory);
  EXPECT_TRUE(samples_equal(to_picture(delayed_output.get(), reader.get_output_caps().get()), expected));
}

// A GstHarness offers no pool, so its element allocates as it does upstream of a tee.
TEST_F(MemoryPaths, CudaMemoryFromATeeIsNotModifiedInPlaceSince124) {
  const Picture in = Picture("NV12", 322, 182).fill_rgb(make_textured_pattern());
  Harness equalizer(kStatelessElements[1]);
  equalizer.set_sink_caps("video/x-raw(memory:CUDAMemory)");
  equalizer.set_src_caps(to_cuda_memory_caps(make_caps_string(in)));
  const auto is_changed_in_place = [&](Owned<GstBuffer> buffer) {
    const Owned<GstCaps> caps = equalizer.get_output_caps();
    const Picture expected = Harness(kStatelessElements[1]).process(to_picture(buffer.get(), caps.get()));
    const GstMemory* memory = gst_buffer_peek_memory(buffer.get(), 0);
    const Owned<GstBuffer> out = equalizer.push_and_pull(std::move(buffer));
    EXPECT_TRUE(samples_equal(to_picture(out.get(), caps.get()), expected));
    return gst_buffer_peek_memory(out.get(), 0) == memory;
  };

  const Owned<GstBufferPool> pool = query_proposed_pool(equalizer.get());
  for (int iteration = 0; iteration < 2; ++iteration)
    EXPECT_TRUE(is_changed_in_place(fill_buffer(acquire_buffer(pool.get()), in)));
  gst_buffer_pool_set_active(pool.get(), FALSE);
  for (const char* element : {"cudablur", "cudaupload"}) {
    Harness producer(element);
    producer.set_sink_caps("video/x-raw(memory:CUDAMemory)");
    producer.set_src_caps(make_caps_string(in));
    EXPECT_EQ(is_changed_in_place(producer.push_and_pull(to_buffer(in))), !GST_CHECK_VERSION(1, 24, 0))
        << element;
  }
}

TEST_F(MemoryPaths, AcceptsBuffersFromAnotherCudaContext) {
  const Picture in = Picture("NV12", 322, 182).fill_rgb(make_textured_pattern());
  Harness foreign("cudablur", nullptr);
  foreign.set_src_caps(to_cuda_memory_caps(make_caps_string(in)));
  const Owned<GstBufferPool> pool = query_proposed_pool(foreign.get());
  for (const char* element : kStatelessElements) {
    for (const char* sink_caps : {"video/x-raw", "video/x-raw(memory:CUDAMemory)"}) {
      Harness harness(element);
      harness.set_sink_caps(sink_caps);
      harness.push_still_patch().set_src_caps(to_cuda_memory_caps(make_caps_string(in)));
      transfers_.clear();
      const Picture out = harness.process(fill_buffer(acquire_buffer(pool.get()), in));
      EXPECT_TRUE(std::any_of(transfers_.begin(), transfers_.end(),
                              [](const std::string& entry) { return entry.contains("upload"); }));
      EXPECT_TRUE(samples_equal(out, Harness(element).push_still_patch().process(in))) << element;
    }
  }
  gst_buffer_pool_set_active(pool.get(), FALSE);
}

TEST_F(MemoryPaths, LumaEqualizationDoesNotTransferChroma) {
  run_pipeline(kSdrSource + std::string("cudahisteq name=e ! appsink name=out"));
  EXPECT_EQ(transfers_,
            (LogLines{"e: upload from pinned memory: 1 planes", "e: download to pinned memory: 1 planes"}));
  transfers_.clear();
  run_pipeline(kSdrSource +
               std::string("identity drop-allocation=true ! cudahisteq name=e ! appsink name=out"));
  EXPECT_EQ(transfers_,
            (LogLines{"e: upload from pageable memory: 1 planes", "e: download to pinned memory: 1 planes"}));
}

TEST_F(MemoryPaths, CudaMemoryIsNegotiatedOnlyIfEveryBranchListsIt) {
  const auto has_download = [&](const std::string& downstream) {
    transfers_.clear();
    EXPECT_EQ(
        run_pipeline(kSdrSource + std::string("cudablur name=e ! ") + downstream + " ! appsink name=out")
            .size(),
        1U);
    return std::count(transfers_.begin(), transfers_.end(), "e: download to pinned memory: 2 planes") == 1;
  };
  EXPECT_FALSE(has_download("queue ! cudablur"));
  EXPECT_FALSE(has_download("tee name=t ! queue ! cudablur ! fakesink t. ! queue ! cudahisteq"));
  EXPECT_TRUE(has_download("tee name=t ! queue ! fakesink t. ! queue ! cudahisteq"));
  EXPECT_TRUE(has_download("videocrop left=2"));
  EXPECT_TRUE(has_download("videoconvert"));
  EXPECT_TRUE(has_download("cudablur backend=cpu"));
}

TEST_F(MemoryPaths, EveryFormatOfCudaMemoryMatchesSystemMemory) {
  for (const PixelFormat& pixel_format : get_gstreamer_formats()) {
    const char* format = pixel_format.name;
    const std::string source =
        std::string("videotestsrc num-buffers=1 ! video/x-raw,width=322,height=182,format=") + format + " ! ";
    const auto run_chain = [&](const std::string& link) {
      return run_pipeline(source + "cudahisteq" + link + "cudablur" + link +
                          "cudasaliency output=overlay ! appsink name=out")
          .at(0);
    };
    EXPECT_TRUE(samples_equal(run_chain(" ! "), run_chain(" ! video/x-raw ! "))) << format;
  }
}

TEST_F(MemoryPaths, CudaMemoryCapsIncludeEveryCudauploadFormat) {
  const auto has_cuda_format = [](const char* factory_name, const char* format) {
    const Owned<GstElementFactory> factory(gst_element_factory_find(factory_name));
    const Owned<GstCaps> caps(
        gst_caps_from_string((std::string("video/x-raw(memory:CUDAMemory),format=") + format).c_str()));
    return gst_element_factory_can_src_any_caps(factory.get(), caps.get()) != FALSE;
  };
  ASSERT_TRUE(has_cuda_format("cudaupload", "NV12"));
  for (const PixelFormat& format : get_pixel_formats()) {
    if (has_cuda_format("cudaupload", format.name))
      EXPECT_TRUE(has_cuda_format("cudablur", format.name)) << format.name;
  }
}

TEST_F(MemoryPaths, ChainProcessesOddSizesOfSubsampledFormats) {
  for (const char* format : {"NV12", "NV21", "I420", "P010_10LE"}) {
    const auto run_chain = [&](const std::string& link) {
      return run_pipeline(
                 std::string("videotestsrc num-buffers=1 ! video/x-raw,width=321,height=181,format=") +
                 format + " ! cudahisteq" + link + "cudablur ! appsink name=out")
          .at(0);
    };
    EXPECT_TRUE(samples_equal(run_chain(" ! "), run_chain(" ! video/x-raw ! "))) << format;
  }
}

TEST_F(MemoryPaths, PatchPadAcceptsCudaMemory) {
  const auto run_with_patch = [](const std::string& link) {
    return run_pipeline(kSdrSource +
                        std::string("b.sink videotestsrc num-buffers=1 pattern=circular ! "
                                    "video/x-raw,format=RGBA,width=100,height=80") +
                        link + "b.patch cudablend name=b xpos=31 ypos=17 ! appsink name=out")
        .at(0);
  };
  EXPECT_TRUE(samples_equal(run_with_patch(" ! cudaupload ! video/x-raw(memory:CUDAMemory) ! "),
                            run_with_patch(" ! ")));
}

// An output in CUDAMemory is computed as a whole frame, so it is the reference.
TEST_F(MemoryPaths, StripsMatchTheWholeFrame) {
  struct Case {
    const char *element, *format;
    Point size;
    const char* extra_fields;
    bool is_pinned;
  };
  constexpr const char *kPq = ",colorimetry=bt2100-pq", *kInterlaced = ",interlace-mode=interleaved";
  for (const auto& [element, format, size, extra_fields, is_pinned] :
       {Case{"cudablur", "NV12", {1920, 1080}, "", true},
        {"cudablur sigma=5.9", "NV12", {1922, 1084}, kInterlaced, false},
        {"cudablur sharpen=1", "RGBA", {1365, 767}, "", false},
        {"cudablur method=exponential sigma=3.9", "Y444", {1365, 767}, "", true},
        {"cudatonemap", "P010_10LE", {1920, 1082}, kPq, true},
        {"cudatonemap method=hable", "NV12", {1920, 1080}, kPq, true},
        {"cudatonemap source-peak=1000", "P010_10LE", {1922, 1082}, kPq, false}}) {
    SCOPED_TRACE(element);
    Harness in_strips(element);
    Harness whole(element);
    whole.set_sink_caps("video/x-raw(memory:CUDAMemory)");
    in_strips.set_src_caps(make_caps_string(make_noise_frame(format, size), extra_fields));
    const Owned<GstBufferPool> pool = query_proposed_pool(in_strips.get());
    for (const int seed : {0, 9, 15}) {
      const Picture in = make_noise_frame(format, size, seed);
      transfers_.clear();
      const Picture out =
          in_strips.process(is_pinned ? fill_buffer(acquire_buffer(pool.get()), in) : to_buffer(in));
      EXPECT_THAT(transfers_, testing::ElementsAre(testing::EndsWith(" strips")));
      EXPECT_TRUE(samples_equal(out, whole.process(in, extra_fields))) << seed;
    }
    gst_buffer_pool_set_active(pool.get(), FALSE);
  }
}

// The streams get smaller grids, whose size changes from frame to frame.
TEST_F(MemoryPaths, ConcurrentStreamsMatchOneStreamInEveryElement) {
  for (const char* element : {"cudatonemap method=ward", "cudahisteq", "cudahisteq method=low-light",
                              "cudablur", "cudasaliency", "cudablend width=400 height=300", "cudadenoise"}) {
    const auto run_stream = [&] {
      Harness harness(element);
      harness.push_still_patch().set_src_caps(make_caps_string(make_noise_frame("GRAY8", {1280, 720})));
      std::vector<Owned<GstBuffer>> frames;
      for (int seed = 0; seed < 4; ++seed)
        frames.push_back(to_buffer(make_noise_frame("GRAY8", {1280, 720}, seed)));
      for (int i = 0; i < 200; ++i)
        harness.push_and_pull(Owned<GstBuffer>(gst_buffer_copy(frames[i % 4].get())));
      return harness.process(std::move(frames[0]));
    };
    const Picture expected = run_stream();
    std::vector<std::future<Picture>> streams(12);
    for (std::future<Picture>& stream : streams) stream = std::async(std::launch::async, run_stream);
    for (std::future<Picture>& stream : streams)
      EXPECT_TRUE(samples_equal(stream.get(), expected)) << element;
  }
}

TEST_F(MemoryPaths, SixtyFourConcurrentStreamsMatchOneStream) {
  const std::string stream =
      "videotestsrc num-buffers=10 pattern=ball ! video/x-raw,format=NV12,width=640,height=360 ! cudahisteq "
      "! cudasaliency output=overlay ! ";
  std::string launch_line = "funnel name=all ! appsink name=out ";
  for (int i = 0; i < 64; ++i) launch_line += stream + "all. ";
  const auto single_stream_frames = run_pipeline(stream + "appsink name=out");
  int match_count = 0;
  for_each_sample(launch_line, [&](GstSample* sample) {
    GstBuffer* buffer = gst_sample_get_buffer(sample);
    match_count += to_picture(buffer, gst_sample_get_caps(sample)).bytes() ==
                           single_stream_frames.at(GST_BUFFER_OFFSET(buffer)).bytes()
                       ? 1
                       : 0;
    return true;
  });
  EXPECT_EQ(match_count, 640);
}

}  // namespace
}  // namespace cudafilters::test::memory_test
