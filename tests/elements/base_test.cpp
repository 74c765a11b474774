// Behaviour that all elements share.

#include <algorithm>
#include <deque>

#include "elements/fixture.h"
#include "runtime/buffer.h"
#include "runtime/cpu_executor.h"

namespace cudafilters::test::base_test {
namespace {

// Returns a buffer with one read-only GstMemory per plane, and misaligned offsets and strides.
Owned<GstBuffer> make_multi_memory_buffer(const Picture& picture) {
  Picture padded_input(picture.format().name, picture.width(), picture.height(), picture.color(), 3);
  std::fill(padded_input.bytes().begin(), padded_input.bytes().end(), ~Picture::kPadding);
  FrameView view = padded_input.view();
  view.format = get_pixel_format(view.format.name);
  if (view.format.packing == Packing::kBitFields) {
    const Owned<GstBuffer> packed = to_buffer(picture);
    for (int y = 0; y < view.height; ++y)
      gst_buffer_extract(packed.get(), 4 * view.width * y, view.plane[0].at(0, y), 4 * view.width);
  } else {
    CpuExecutor cpu_executor;
    copy_frame(cpu_executor, Picture(picture).view(), view);
  }
  Owned<GstBuffer> buffer(gst_buffer_new());
  gsize offsets[GST_VIDEO_MAX_PLANES] = {};
  gint strides[GST_VIDEO_MAX_PLANES] = {};
  for (int i = 0; i < view.format.get_plane_count(); ++i) {
    const Rect extent = view.get_byte_rect(i, view.get_bounds());
    const gsize size = view.plane[i].at(extent.width, extent.height - 1) - view.plane[i].data + 2;
    gpointer copy = g_memdup2(view.plane[i].data - 2, size);
    offsets[i] = gst_buffer_get_size(buffer.get()) + 2;
    strides[i] = view.plane[i].stride;
    gst_buffer_append_memory(
        buffer.get(), gst_memory_new_wrapped(GST_MEMORY_FLAG_READONLY, copy, size, 0, size, copy, g_free));
  }
  gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE,
                                 gst_video_format_from_string(view.format.name), view.width, view.height,
                                 view.format.get_plane_count(), offsets, strides);
  return buffer;
}

CF_INSTANTIATE_FOR_BACKENDS(EveryElement);

TEST_P(EveryElement, MatchesTheReferenceInEveryGStreamerFormat) {
  const Picture patch = Picture("RGBA", 24, 24).fill_rgb(make_textured_pattern(7));
  const auto get_saliency_map = [](const Picture& in, const FrameView& out) {
    const Channel map = reference::saliency(in, nullptr, {.flicker_weight = 0, .motion_weight = 0});
    return reference::encode(out, [&](int x, int y) { return make_gray(map.at(x, y)); }, nullptr);
  };
  const std::pair<const char*, std::function<ComponentSamples(const Picture&, const FrameView&)>> cases[] = {
      {"cudatonemap dither=false smoothing-time=0",
       [](const Picture& in, const FrameView& out) { return reference::tonemap(in, out, {}); }},
      {"cudahisteq smoothing-time=0",
       [](const Picture& in, const FrameView& out) { return reference::histeq(in, out, {}); }},
      {"cudablur", [](const Picture& in, const FrameView& /*out*/) { return reference::blur(in, {}); }},
      {"cudasaliency smoothing-time=0 flicker-weight=0 motion-weight=0", get_saliency_map},
      {"cudablend",
       [&](const Picture& in, const FrameView& /*out*/) { return reference::blend(in, patch, {}); }}};
  for (const auto& [element, get_expected] : cases) {
    Harness harness(append_backend(element));
    harness.push_still_patch();
    for (const PixelFormat& format : get_gstreamer_formats()) {
      const bool is_hdr = std::string_view(element).starts_with("cudatonemap");
      const Picture in = Picture(format.name, 67, 45,
                                 is_hdr ? get_hdr_colorimetry(format.name) : get_sdr_colorimetry(format.name))
                             .fill_rgb(make_textured_pattern(0, 0, 0.85));
      const Picture out = harness.process(in);
      EXPECT_LE(compute_error_stats(out, get_expected(in, out.get_layout())).max_error, 1)
          << element << ' ' << format.name;
    }
  }
}

TEST_P(EveryElement, BitFieldsMatchTheReferenceInRegionsPatchesAndCrops) {
  const auto get_two_bit_alpha = [](int x, int y) { return (x / 5 + y / 7) % 4 / 3.0; };
  for (const char* format : {"RGB10A2_LE", "BGR10A2_LE"}) {
    SCOPED_TRACE(format);
    const Picture in = Picture(format, 131, 75).fill_rgb(make_textured_pattern(), get_two_bit_alpha);
    EXPECT_LE(compute_error_stats(Harness(append_backend("cudahisteq")).process(in),
                                  reference::histeq(in, in.get_layout(), {}))
                  .max_error,
              1);

    Harness fill(append_backend("cudablur region-mode=inside method=fill regions=<<33,10,70,21>>"));
    const Blur::Settings settings{.method = Blur::Method::kFill, .region_mode = Blur::RegionMode::kInside};
    EXPECT_EQ(compute_error_stats(fill.process(in),
                                  reference::blur(in, settings, std::vector<Rect>{{33, 10, 70, 21}}))
                  .max_error,
              0);

    const Picture rgba64 = Picture("RGBA64_LE", 131, 75).fill_rgb(make_textured_pattern(), get_two_bit_alpha);
    for (const char* element : {"cudablend xpos=41 ypos=17", "cudasaliency output=crop"}) {
      ComponentSamples expected =
          Harness(append_backend(element)).push_still_patch("RGBA64_LE").process(rgba64).get_samples();
      for (Channel& channel : expected) {
        for (double& code : channel.values) code *= 1023.0 / 65535;
      }
      EXPECT_LE(
          compute_error_stats(Harness(append_backend(element)).push_still_patch(format).process(in), expected)
              .max_error,
          1)
          << element;
    }
  }
}

void expect_layout_independence(const std::string& backend_property, std::initializer_list<Point> sizes) {
  std::deque<Harness> harnesses;
  for (const char* element : kStatelessElements)
    harnesses.emplace_back(element + backend_property).push_still_patch();
  for (const PixelFormat& format : get_gstreamer_formats()) {
    for (const Point size : sizes) {
      const Picture in = make_noise_frame(format.name, size);
      const Owned<GstBuffer> default_input = to_buffer(in);
      const Owned<GstBuffer> padded_input = make_multi_memory_buffer(in);
      for (Harness& harness : harnesses) {
        harness.set_src_caps(make_caps_string(in));
        const auto process_to_bytes = [&](GstBuffer* buffer) {
          return harness.process(Owned<GstBuffer>(gst_buffer_copy(buffer))).bytes();
        };
        EXPECT_TRUE(process_to_bytes(padded_input.get()) == process_to_bytes(default_input.get()))
            << GST_OBJECT_NAME(harness.element()) << ' ' << format.name << ' ' << size.x;
      }
    }
  }
}

TEST_P(EveryElement, OutputIsIndependentOfBufferLayout) {
  expect_layout_independence(append_backend(""), {{1, 1}, {3, 517}, {385, 289}});
}

TEST_P(EveryElement, OutputOfALargeFrameIsIndependentOfBufferLayout) {
  expect_layout_independence(append_backend(""), {{1366, 768}});
}

TEST_P(EveryElement, QosDropsLateFrames) {
  const Picture in("NV12", 16, 16);
  for (const char* element : kElements) {
    Harness harness(append_backend(element));
    harness.process(in);
    gst_harness_push_upstream_event(harness.get(),
                                    gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 2, 3 * kFrameDuration / 2, 0));
    for (int frame = 0; frame < 9; ++frame) EXPECT_EQ(harness.push(to_buffer(in)), GST_FLOW_OK);
    EXPECT_LT(gst_harness_buffers_in_queue(harness.get()), 9U);
    EXPECT_GT(gst_harness_buffers_in_queue(harness.get()), 4U);
    EXPECT_TRUE(harness.pop_message(GST_MESSAGE_QOS));
  }
}

TEST_P(EveryElement, OffersVideoMetaButNoCropMeta) {
  for (const char* element : kElements) {
    SCOPED_TRACE(element);
    Harness harness(append_backend(element));
    harness.process(Picture("NV12", 16, 16));
    const Owned<GstQuery> query(gst_query_new_allocation(harness.get_output_caps().get(), TRUE));
    ASSERT_TRUE(gst_pad_peer_query(harness.get()->srcpad, query.get()));
    EXPECT_TRUE(gst_query_find_allocation_meta(query.get(), GST_VIDEO_META_API_TYPE, nullptr));
    EXPECT_FALSE(gst_query_find_allocation_meta(query.get(), GST_VIDEO_CROP_META_API_TYPE, nullptr));
    EXPECT_FALSE(gst_pad_peer_query(harness.get()->srcpad,
                                    Owned<GstQuery>(gst_query_new_allocation(nullptr, TRUE)).get()));
    EXPECT_EQ(harness.pop_message_text(GST_MESSAGE_ERROR), "");
  }
}

TEST_P(EveryElement, ForwardsTheMinimumBufferCountUpstream) {
  const auto require_17_buffers = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer /*data*/) {
    GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
    if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) return GST_PAD_PROBE_OK;
    gst_query_add_allocation_pool(query, nullptr, 0, 17, 0);
    return GST_PAD_PROBE_HANDLED;
  };
  for (const char* element : kElements) {
    Harness harness(append_backend(element));
    gst_pad_add_probe(harness.get()->sinkpad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, require_17_buffers,
                      nullptr, nullptr);
    harness.process(Picture("NV12", 16, 16));
    EXPECT_EQ(query_min_buffer_count(harness.get()), GetParam() == "cuda" ? 18U : 17U) << element;
  }
}

Owned<GstBuffer> add_crop_meta(Owned<GstBuffer> buffer, const Rect& area) {
  GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(buffer.get());
  std::tie(crop->x, crop->y, crop->width, crop->height) = std::tuple(area.x, area.y, area.width, area.height);
  return buffer;
}

std::optional<Rect> get_crop_meta(GstBuffer* buffer) {
  const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(buffer);
  if (crop == nullptr) return std::nullopt;
  return Rect{static_cast<int>(crop->x), static_cast<int>(crop->y), static_cast<int>(crop->width),
              static_cast<int>(crop->height)};
}

TEST_P(EveryElement, PreservesCropMetaOnSharedAndCopiedBuffers) {
  const Picture in = Picture("NV12", 64, 48).fill_rgb(make_textured_pattern());
  const Rect area{8, 4, 40, 30};
  for (const char* element : kStatelessElements) {
    Harness harness(append_backend(element));
    harness.push_still_patch().set_src_caps(make_caps_string(in));
    EXPECT_EQ(get_crop_meta(harness.push_and_pull(add_crop_meta(to_buffer(in), area)).get()), area)
        << element;
    const Owned<GstBuffer> shared = add_crop_meta(to_buffer(in), area);
    EXPECT_EQ(get_crop_meta(harness.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(shared.get()))).get()),
              area)
        << element;
  }
  Harness crop_harness(append_backend("cudasaliency output=crop aspect-ratio=1/2"));
  crop_harness.set_src_caps(make_caps_string(in));
  EXPECT_EQ(get_crop_meta(crop_harness.push_and_pull(add_crop_meta(to_buffer(in), {0, 4, 64, 30})).get()),
            (Rect{0, 4, 24, 30}));
}

TEST_P(EveryElement, AppliesCropMetaOfALargerBuffer) {
  for (const char* format : {"NV12", "I420_10LE", "YUY2", "RGB"}) {
    const Picture in = Picture(format, 64, 48).fill_rgb(make_textured_pattern());
    const Picture padded =
        Picture(format, 96, 64).fill_rgb([](int x, int y) { return make_textured_pattern()(x - 6, y - 10); });
    std::vector<std::string> elements(std::begin(kStatelessElements), std::end(kStatelessElements));
    elements.insert(elements.end(),
                    {"cudablur sigma=0", "cudablur method=fill region-mode=inside regions=<<2,2,8,8>>"});
    for (const std::string& element : elements) {
      Harness harness(append_backend(element));
      const Picture expected = harness.push_still_patch().process(in);
      EXPECT_TRUE(samples_equal(
          harness.process(add_crop_meta(make_multi_memory_buffer(padded), {6, 10, 64, 48})), expected))
          << element << ' ' << format;
    }
  }
}

TEST_P(EveryElement, PreservesSharedInputTimestampsFlagsAndMetas) {
  const Picture in = Picture("NV12", 64, 48).fill_rgb(make_textured_pattern());
  for (const char* element : kElements) {
    Harness harness(append_backend(element));
    harness.set_src_caps(make_caps_string(in));
    const Owned<GstBuffer> buffer = add_region(to_buffer(in), "face", {1, 2, 3, 4});
    GST_BUFFER_PTS(buffer.get()) = 5 * GST_SECOND;
    GST_BUFFER_DURATION(buffer.get()) = 7;
    GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_MARKER);
    const Owned<GstBuffer> out = harness.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(buffer.get())));
    EXPECT_EQ(GST_BUFFER_PTS(out.get()), 5 * GST_SECOND);
    EXPECT_EQ(GST_BUFFER_DURATION(out.get()), 7U);
    EXPECT_TRUE(GST_BUFFER_FLAG_IS_SET(out.get(), GST_BUFFER_FLAG_MARKER));
    EXPECT_EQ(get_regions(out.get(), "face"), (std::vector<Rect>{{1, 2, 3, 4}})) << element;
    EXPECT_TRUE(samples_equal(to_picture(buffer.get(), harness.get_output_caps().get()), in)) << element;
    EXPECT_EQ(gst_harness_query_latency(harness.get()), 0U);
  }
}

TEST_P(EveryElement, RepacksPassthroughWithoutDownstreamVideoMeta) {
  const Picture in = Picture("I420", 33, 17).fill_rgb(make_textured_pattern());
  for (const char* element : {"cudatonemap", "cudahisteq strength=0", "cudablur sigma=0",
                              "cudasaliency output=passthrough", "cudablend"}) {
    Harness harness(append_backend(element));
    harness.set_src_caps(make_caps_string(in));
    const Owned<GstBuffer> out = harness.push_and_pull(make_multi_memory_buffer(in));
    const Owned<GstBuffer> without_meta(gst_buffer_copy_region(out.get(), GST_BUFFER_COPY_MEMORY, 0, -1));
    EXPECT_TRUE(samples_equal(to_picture(without_meta.get(), harness.get_output_caps().get()), in))
        << element;
  }
}

TEST_P(EveryElement, UndersizedBufferPostsAnError) {
  const Picture in("NV12", 64, 48);
  for (const char* element : kElements) {
    for (const bool has_video_meta : {false, true}) {
      Harness harness(append_backend(element));
      harness.set_src_caps(make_caps_string(in));
      Owned<GstBuffer> buffer = has_video_meta ? make_multi_memory_buffer(in) : to_buffer(in);
      gst_buffer_set_size(buffer.get(), static_cast<gssize>(gst_buffer_get_size(buffer.get())) - 9);
      EXPECT_EQ(harness.push(std::move(buffer)), GST_FLOW_ERROR) << element;
      EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_ERROR), testing::HasSubstr("too short"));
      EXPECT_EQ(gst_harness_buffers_received(harness.get()), 0U);
    }
  }
}

TEST_P(EveryElement, OversizedCapsAreRejectedWithTheirSize) {
  for (const char* element : kElements) {
    Harness harness(append_backend(element));
    const Owned<GstCaps> caps(
        gst_caps_from_string("video/x-raw,format=GRAY8,width=16385,height=16,framerate=30/1"));
    EXPECT_FALSE(gst_pad_peer_query_accept_caps(harness.get()->srcpad, caps.get()));
    EXPECT_EQ(harness.pop_message_text(GST_MESSAGE_ERROR), "") << "A query must not stop the pipeline";
    const Owned<GstPad> sink(gst_element_get_static_pad(harness.element(), "sink"));
    EXPECT_FALSE(gst_pad_query_accept_caps(sink.get(), caps.get()));
    EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_WARNING), testing::HasSubstr("16385x16 are too large"));
    EXPECT_FALSE(gst_pad_send_event(sink.get(), gst_event_new_caps(caps.get())));
    EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_ERROR), testing::HasSubstr("16385x16 are too large"));
  }
}

TEST_P(EveryElement, ReportsTheActiveBackend) {
  for (const char* element : kElements) {
    const Harness harness(append_backend(element));
    int active_backend = 0;
    g_object_get(harness.element(), "active-backend", &active_backend, nullptr);
    EXPECT_EQ(active_backend, GetParam() == "cuda" ? 1 : 2) << element;
  }
}

TEST_P(EveryElement, ControlSourceSetsAProperty) {
  const char* const properties[] = {"saturation", "strength", "sigma", "center-bias", "alpha"};
  const Picture in = Picture("NV12", 96, 64).fill_rgb(make_textured_pattern());
  for (size_t i = 0; i < std::size(kStatelessElements); ++i) {
    Harness controlled(append_backend(kStatelessElements[i]));
    Harness manual(append_backend(kStatelessElements[i]));
    controlled.push_still_patch().add_property_ramp(properties[i], 1, 0, 4);
    manual.push_still_patch();
    for (const char* value : {"1", "0.75", "0.5", "0.25", "0"}) {
      manual.set_property(properties[i], value);
      EXPECT_TRUE(samples_equal(controlled.process(in), manual.process(in))) << properties[i] << '=' << value;
    }
  }
}

TEST_P(EveryElement, AllElementsRunInOnePipelineOnASampleClip) {
  CF_REQUIRE_SAMPLES();
  const auto frames = run_pipeline(
      "filesrc location=" + get_sample_path("hdr/pq_hdr10plus_rooftop_1080p.mp4") + " ! decodebin ! " +
      append_backend("cudatonemap") + "! " + append_backend("cudahisteq") + "! " +
      append_backend("cudablur") + "! b.sink filesrc location=" + get_sample_path("blend/two_patch.png") +
      " ! pngdec ! b.patch " + append_backend("cudablend name=b") + "! " +
      append_backend("cudasaliency output=overlay") + "! videoconvert ! appsink name=out");
  ASSERT_EQ(frames.size(), 28U);
  EXPECT_EQ(frames[27].format().depth, 8);
  EXPECT_NEAR(frames[27].get_channel(0).get_mean(), 125, 25);
}

TEST(Backend, InvalidDeviceIdIsAnErrorWithAutoBackend) {
  EXPECT_THAT(
      get_pipeline_error("videotestsrc num-buffers=1 ! cudablur cuda-device-id=99 ! appsink name=out"),
      testing::HasSubstr("cuda-device-id 99"));
}

TEST(Backend, WithoutAGpuAutoWarnsOnceAndCudaFails) {
  if (get_gpu_unavailable_reason().empty()) GTEST_SKIP() << "This machine has a GPU";
  Harness harness("cudablur");
  for (int frame = 0; frame < 2; ++frame) harness.process(Picture("NV12", 16, 16));
  EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_WARNING), testing::HasSubstr("Running on the CPU"));
  EXPECT_EQ(harness.pop_message_text(GST_MESSAGE_WARNING), "");
  EXPECT_THAT(get_pipeline_error("videotestsrc num-buffers=1 ! cudablur backend=cuda ! appsink name=out"),
              testing::HasSubstr("Cannot use backend=cuda"));
}

}  // namespace
}  // namespace cudafilters::test::base_test
