// Stress tests: renegotiation, discontinuities, concurrent property changes and long runs.
#include <malloc.h>

#include <atomic>
#include <thread>

#include "elements/fixture.h"
#include "memory/cuda_context.h"
#include "support/pools.h"

namespace cudafilters::test::stress_test {
namespace {

CF_INSTANTIATE_FOR_BACKENDS(StressTest);

TEST_P(StressTest, OutputIsCorrectAfterRandomCapsAndEvents) {
  constexpr const char* kFormats[] = {"NV12", "I420", "BGRA", "P010_10LE", "YUY2"};
  const bool has_cuda_memory = kHasCudaMemory && GetParam() == "cuda";
  for (const char* element : kStatelessElements) {
    Harness harness(append_backend(element));
    harness.push_still_patch();
    for (int step = 0; step < 40; ++step) {
      auto draw_index = [&, draw_count = 0](int count) mutable {
        return static_cast<int>(count * hash_noise(step, ++draw_count));
      };
      const char* format = kFormats[draw_index(5)];
      Colorimetry color = get_sdr_colorimetry(format);
      color.full_range = color.full_range || draw_index(2) == 0;
      const Picture in =
          Picture(format, 48 + 31 * draw_index(2), 40, color).fill_rgb(make_textured_pattern(step));
      std::string caps = make_caps_string(in, draw_index(4) == 0 ? ",interlace-mode=interleaved" : "");
      if (draw_index(3) == 0) caps.replace(caps.find("30/1"), 4, "0/1");

      const int event = draw_index(6);
      if (event < 2 && step > 0) harness.flush(event == 0 ? 1 : -1);
      if (event == 2 && step > 0)
        gst_harness_push_event(harness.get(), gst_event_new_gap(step * kFrameDuration, kFrameDuration));
      const bool is_cuda_memory = draw_index(2) == 0 && has_cuda_memory;
      harness.set_src_caps(is_cuda_memory ? to_cuda_memory_caps(caps) : caps);
      const Owned<GstBufferPool> pool = query_proposed_pool(harness.get());
      Owned<GstBuffer> buffer = fill_buffer(acquire_buffer(pool.get()), in);
      GST_BUFFER_PTS(buffer.get()) =
          draw_index(4) == 0 ? GST_CLOCK_TIME_NONE : draw_index(100) * kFrameDuration;
      const Owned<GstBuffer> out(gst_harness_push_and_pull(harness.get(), buffer.release()));
      gst_buffer_pool_set_active(pool.get(), FALSE);
      ASSERT_TRUE(out);

      Harness reference_harness(append_backend(element));
      reference_harness.push_still_patch().set_src_caps(caps);
      // A warm start may round the blend differently.
      EXPECT_LE(compute_error_stats(to_picture(out.get(), harness.get_output_caps().get()),
                                    reference_harness.process(to_buffer(in)).get_samples())
                    .max_error,
                element == kStatelessElements[4] ? 1 : 0)
          << element << ' ' << step;
    }
  }
}

TEST_P(StressTest, RelinkingWhilePlayingRenegotiates) {
  const Picture in = Picture("P010_10LE", 64, 48, get_hdr_colorimetry("P010_10LE"))
                         .fill_rgb(make_textured_pattern(1, 0, 0.8));
  Harness harness(append_backend("cudatonemap dither=false"));
  const Owned<GstPad> source(gst_element_get_static_pad(harness.element(), "src"));
  for (const char* format : {"NV12", "RGBA", "I420_10LE", "NV12"}) {
    harness.set_src_caps(make_caps_string(in));
    gst_pad_unlink(source.get(), harness.get()->sinkpad);
    EXPECT_EQ(harness.push(to_buffer(in)), GST_FLOW_NOT_LINKED);
    harness.set_sink_caps(std::string("video/x-raw,format=") + format);
    ASSERT_EQ(gst_pad_link(source.get(), harness.get()->sinkpad), GST_PAD_LINK_OK);
    const Picture out = harness.process(in);
    EXPECT_STREQ(out.format().name, format);
    EXPECT_LE(compute_error_stats(out, reference::tonemap(in, out.get_layout(), {})).max_error, 1);
  }
}

// Sets the property to its minimum, maximum or default, for a `value_index` of 0, 1 or 2.
void set_extreme_value(GstElement* element, GParamSpec* spec, int value_index) {
  GValue value = G_VALUE_INIT;
  g_param_value_set_default(spec, g_value_init(&value, spec->value_type));
  if (value_index < 2) {
    const bool is_minimum = value_index == 0;
    if (G_IS_PARAM_SPEC_DOUBLE(spec)) g_value_set_double(&value, is_minimum ? -G_MAXDOUBLE : G_MAXDOUBLE);
    if (G_IS_PARAM_SPEC_INT(spec)) g_value_set_int(&value, is_minimum ? G_MININT : G_MAXINT);
    if (G_IS_PARAM_SPEC_UINT64(spec)) g_value_set_uint64(&value, is_minimum ? 0 : G_MAXUINT64);
    if (G_IS_PARAM_SPEC_BOOLEAN(spec)) g_value_set_boolean(&value, is_minimum);
    if (G_IS_PARAM_SPEC_STRING(spec)) {
      // A string with the wrong syntax for its property would stop the stream.
      const char* text =
          std::string_view(spec->name) != "regions" ? "face,person" : "<<3,3,9,9>,<-99999,20,2147483647,5>>";
      g_value_set_string(&value, is_minimum ? nullptr : text);
    }
    if (G_IS_PARAM_SPEC_ENUM(spec))
      g_value_set_enum(&value, g_random_int_range(0, G_PARAM_SPEC_ENUM(spec)->enum_class->maximum + 1));
    g_param_value_validate(spec, &value);
  }
  g_object_set_property(G_OBJECT(element), spec->name, &value);
  g_value_unset(&value);
}

void set_extreme_values(GstElement* element, int iteration) {
  guint count = 0;
  GParamSpec** specs = g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
  for (int i = 0; i < static_cast<int>(count); ++i) {
    if ((specs[i]->flags & GST_PARAM_MUTABLE_PLAYING) != 0)
      set_extreme_value(element, specs[i],
                        iteration < 0 ? 2 : static_cast<int>(3 * hash_noise(iteration, i)));
  }
  g_free(specs);
}

TEST_P(StressTest, PropertiesAreSetToTheirLimitsFromAnotherThread) {
  for (const char* element : kElements) {
    for (const char* format : {"NV12", "P010_10LE"}) {
      const Picture in =
          Picture(format, 67, 45, get_hdr_colorimetry(format)).fill_rgb(make_textured_pattern());
      Harness harness(append_backend(element));
      const Picture expected = harness.push_still_patch().process(in);
      {
        const std::jthread setter_thread([&](const std::stop_token& stop) {
          for (int iteration = 0; !stop.stop_requested(); ++iteration)
            set_extreme_values(harness.element(), iteration);
        });
        for (int frame = 0; frame < 150; ++frame)
          harness.push_and_pull(add_region(to_buffer(in), "face", {5, 5, 20, 20}));
      }
      set_extreme_values(harness.element(), -1);
      harness.flush();
      EXPECT_TRUE(samples_equal(harness.process(in), expected)) << element << ' ' << format;
    }
  }
}

// Expects no growth in host or GPU memory after the first 10% of the iterations.
void expect_constant_memory_usage(int iteration_count, const std::function<void()>& run_iteration) {
  const auto get_used_bytes = [] {
    return std::pair(static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd), get_used_gpu_bytes());
  };
  for (int i = 0; i < iteration_count / 10; ++i) run_iteration();
  const auto [host_bytes, gpu_bytes] = get_used_bytes();
  for (int i = iteration_count / 10; i < iteration_count; ++i) run_iteration();
  EXPECT_LT(get_used_bytes().first - host_bytes, 256 << 10);
  EXPECT_LE(get_used_bytes().second, gpu_bytes);
}

TEST_P(StressTest, MemoryUsageIsConstantOver1000StateCycles) {
  std::string launch_line =
      "videotestsrc ! video/x-raw,width=32,height=24 ! b.patch videotestsrc ! "
      "video/x-raw,format=NV12,width=64,height=48 ! b.sink " +
      append_backend("cudablend name=b");
  for (int i = 0; i < 4; ++i) launch_line += "! " + append_backend(kStatelessElements[i]);
  const Owned<GstElement> pipeline(
      GST_ELEMENT(gst_object_ref_sink(gst_parse_launch((launch_line + "! fakesink").c_str(), nullptr))));
  expect_constant_memory_usage(1000, [&] {
    gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
    ASSERT_EQ(gst_element_get_state(pipeline.get(), nullptr, nullptr, 30 * GST_SECOND),
              GST_STATE_CHANGE_SUCCESS);
    gst_element_set_state(pipeline.get(), GST_STATE_NULL);
  });
}

TEST_P(StressTest, MemoryUsageIsConstantOver100000Frames) {
  const Picture in = make_noise_frame("NV12", {16, 16});
  const Owned<GstBuffer> frame = add_region(to_buffer(in), "face", {2, 2, 8, 8});
  for (const std::string element : {"cudatonemap method=ward", "cudahisteq tiles-x=2 tiles-y=2",
                                    "cudablur region-mode=inside", "cudasaliency output=crop", "cudablend"}) {
    Harness harness(append_backend(element));
    harness.push_still_patch().set_src_caps(make_caps_string(in));
    // The saliency model takes milliseconds per frame on the CPU, at any frame size.
    const bool is_slow = element.starts_with("cudasaliency") && GetParam() == "cpu";
    expect_constant_memory_usage(is_slow ? 2000 : 100000, [&] {
      harness.push_and_pull(Owned<GstBuffer>(gst_buffer_copy_deep(frame.get())));
    });
  }
}

}  // namespace
}  // namespace cudafilters::test::stress_test
