// This executable links the plugin's objects with --wrap, to inject failures into allocations and kernel
// launches.
#include <atomic>
#include <mutex>

#include "elements/fixture.h"

namespace {

// After `remaining_call_count` calls succeed, the next one fails. -1 disables the injection.
struct FaultInjector {
  std::atomic<int> remaining_call_count = -1;

  bool should_fail() { return remaining_call_count >= 0 && remaining_call_count.fetch_sub(1) == 0; }
};

FaultInjector allocation_fault;
FaultInjector pinned_allocation_fault;
FaultInjector launch_fault;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
#define CF_WRAP(Result, name, fault, failure_result, parameters, arguments)    \
  extern "C" decltype(name) __real_##name;                                     \
  extern "C" Result __wrap_##name parameters {                                 \
    return (fault).should_fail() ? (failure_result) : __real_##name arguments; \
  }

CF_WRAP(void*, aligned_alloc, allocation_fault, nullptr, (size_t alignment, size_t size), (alignment, size))
#ifdef CF_HAVE_CUDA
CF_WRAP(cudaError_t, cudaMalloc, allocation_fault, cudaErrorMemoryAllocation, (void** data, size_t size),
        (data, size))
CF_WRAP(cudaError_t, cudaMallocHost, pinned_allocation_fault, cudaErrorMemoryAllocation,
        (void** data, size_t size), (data, size))
CF_WRAP(cudaError_t, cudaHostAlloc, pinned_allocation_fault, cudaErrorMemoryAllocation,
        (void** data, size_t size, unsigned flags), (data, size, flags))
CF_WRAP(cudaError_t, cudaLaunchKernelExC, launch_fault, cudaErrorLaunchOutOfResources,
        (const cudaLaunchConfig_t* config, const void* kernel, void** values), (config, kernel, values))
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

extern "C" {
GST_PLUGIN_STATIC_DECLARE(cudafilters);
}

namespace cudafilters::test {
namespace {

class Faults : public BackendTest {
 protected:
  static void SetUpTestSuite() {
    static std::once_flag registration_flag;
    std::call_once(registration_flag, gst_plugin_cudafilters_register);
  }

  // Injects a failure at each call index. Expects either correct output or exactly one error, and correct
  // output for the next frame.
  static void inject_at_each_call(FaultInjector& fault, const char* expected_error_text) {
    const Picture in = Picture("P010_10LE", 96, 64).fill_rgb(make_textured_pattern());
    for (const char* element : kStatelessElements) {
      const Picture expected = Harness(append_backend(element)).push_still_patch().process(in);
      int call_index = 0;
      for (;; ++call_index) {
        SCOPED_TRACE(testing::Message() << element << ", call " << call_index);
        Harness harness(append_backend(element));
        harness.push_still_patch().set_src_caps(make_caps_string(in));
        fault.remaining_call_count = call_index;
        const GstFlowReturn flow = harness.push(to_buffer(in));
        if (fault.remaining_call_count.exchange(-1) >= 0) break;
        if (flow == GST_FLOW_OK) {
          EXPECT_TRUE(samples_equal(to_picture(Owned<GstBuffer>(gst_harness_pull(harness.get())).get(),
                                               harness.get_output_caps().get()),
                                    expected));
        } else {
          EXPECT_EQ(gst_harness_buffers_received(harness.get()), 0U);
          EXPECT_THAT(harness.pop_message_text(GST_MESSAGE_ERROR), testing::HasSubstr(expected_error_text));
        }
        EXPECT_EQ(harness.pop_message_text(GST_MESSAGE_ERROR), "");
        EXPECT_TRUE(samples_equal(harness.process(in), expected));
      }
      // A small blur on the CPU allocates nothing.
      EXPECT_TRUE(call_index > 0 || element == std::string("cudablur")) << element;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, Faults, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

TEST_P(Faults, AllocationFailurePostsOneErrorAndRecovers) {
  inject_at_each_call(allocation_fault, "of memory");
}

TEST_P(Faults, StartFailurePostsAnError) {
  allocation_fault.remaining_call_count = 0;
  EXPECT_THAT(get_pipeline_error("videotestsrc num-buffers=1 ! " + append_backend("cudasaliency") +
                                 "! appsink name=out"),
              testing::HasSubstr("of memory"));
}

class GpuFaults : public Faults {};
INSTANTIATE_TEST_SUITE_P(, GpuFaults, testing::Values("cuda"), [](const auto& info) { return info.param; });

TEST_P(GpuFaults, PinnedAllocationFailurePostsOneErrorOrFallsBack) {
  inject_at_each_call(pinned_allocation_fault, "pinned memory");
}
TEST_P(GpuFaults, LaunchFailurePostsOneErrorAndRecovers) {
  inject_at_each_call(launch_fault, "launch a kernel");
}

}  // namespace
}  // namespace cudafilters::test
