#include "fixture.h"

namespace cudafilters::check {
namespace {

struct PoolProposal {
  Owned<GstBufferPool> pool;
  guint buffer_size = 0, min_buffer_count = 0;
};

// Sends an allocation query to the sink pad `pad_name`, and asserts that the answer has one pool and
// GstVideoMeta.
PoolProposal query_allocation(const Harness& harness, const char* pad_name) {
  const Owned<GstPad> pad(gst_element_get_static_pad(harness.get_element(), pad_name));
  const Owned<GstCaps> caps(gst_caps_from_string(make_caps().c_str()));
  const Owned<GstQuery> query(gst_query_new_allocation(caps.get(), TRUE));
  fail_unless(gst_pad_query(pad.get(), query.get()));
  fail_unless(gst_query_find_allocation_meta(query.get(), GST_VIDEO_META_API_TYPE, nullptr));
  fail_if(gst_query_find_allocation_meta(query.get(), GST_VIDEO_CROP_META_API_TYPE, nullptr));
  fail_unless_equals_int(gst_query_get_n_allocation_pools(query.get()), 1);
  PoolProposal proposal;
  GstBufferPool* pool = nullptr;
  gst_query_parse_nth_allocation_pool(query.get(), 0, &pool, &proposal.buffer_size,
                                      &proposal.min_buffer_count, nullptr);
  fail_unless(pool != nullptr);
  proposal.pool.reset(pool);
  return proposal;
}

// Returns a copy of the NV12 `frame` with padded rows and a nonzero offset, which a GstVideoMeta describes.
Owned<GstBuffer> make_padded_copy(GstBuffer* frame) {
  constexpr int kStride = kWidth + 20, kOffset = 12, kRowCount = kHeight * 3 / 2;
  const std::vector<uint8_t> bytes = get_bytes(frame);
  Owned<GstBuffer> padded(gst_buffer_new_allocate(nullptr, kOffset + kStride * kRowCount, nullptr));
  gst_buffer_memset(padded.get(), 0, 255, gst_buffer_get_size(padded.get()));
  for (int y = 0; y < kRowCount; ++y)
    gst_buffer_fill(padded.get(), kOffset + y * kStride, &bytes[y * kWidth], kWidth);
  gsize offsets[GST_VIDEO_MAX_PLANES] = {kOffset, kOffset + kStride * kHeight};
  gint strides[GST_VIDEO_MAX_PLANES] = {kStride, kStride};
  gst_buffer_add_video_meta_full(padded.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12, kWidth,
                                 kHeight, 2, offsets, strides);
  gst_buffer_copy_into(padded.get(), frame, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  return padded;
}

std::vector<uint8_t> process_first_frame(const char* description) {
  return get_bytes(Harness(description).push_and_pull(make_frame()).get());
}

GST_START_TEST(test_proposed_pool_is_usable) {
  Harness harness(kElements[__i__]);
  const PoolProposal proposal = query_allocation(harness, "sink");
  fail_unless_equals_int(proposal.buffer_size, kWidth * kHeight * 3 / 2);
  fail_unless_equals_int(proposal.min_buffer_count, get_backend() == "cuda" ? 1 : 0);

  fail_unless(gst_buffer_pool_set_active(proposal.pool.get(), TRUE));
  GstBuffer* input = nullptr;
  fail_unless_equals_int(gst_buffer_pool_acquire_buffer(proposal.pool.get(), &input, nullptr), GST_FLOW_OK);
  fail_unless(gst_buffer_get_video_meta(input) != nullptr);
  gst_buffer_fill(input, 0, get_bytes(make_frame().get()).data(), proposal.buffer_size);
  fail_unless(get_bytes(harness.push_and_pull(Owned<GstBuffer>(input)).get()) ==
              process_first_frame(kElements[__i__]));
  fail_unless(gst_buffer_pool_set_active(proposal.pool.get(), FALSE));
}
GST_END_TEST

GST_START_TEST(test_patch_pool_covers_the_queue) {
  Harness harness("cudablend");
  // A pad rejects serialized queries after EOS, so restart the stream first.
  const Owned<GstPad> pad(gst_element_get_static_pad(harness.get_element(), "patch"));
  fail_unless(gst_pad_send_event(pad.get(), gst_event_new_stream_start("second-patch")));
  fail_unless_equals_int(query_allocation(harness, "patch").min_buffer_count, 10);
}
GST_END_TEST

// The harness does not support GstVideoMeta, so the output must have the default layout.
GST_START_TEST(test_padded_input_gives_the_same_output) {
  Harness harness(kElements[__i__]);
  fail_unless(get_bytes(harness.push_and_pull(make_padded_copy(make_frame().get())).get()) ==
              process_first_frame(kElements[__i__]));
}
GST_END_TEST

GST_START_TEST(test_shared_input_is_not_modified) {
  Harness harness(kElements[__i__]);
  const Owned<GstBuffer> input = make_frame();
  const Owned<GstBuffer> output = harness.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(input.get())));
  fail_unless(get_bytes(input.get()) == get_bytes(make_frame().get()));
  fail_unless(get_bytes(output.get()) == process_first_frame(kElements[__i__]));
  fail_unless(output->pool != nullptr);
  fail_unless_equals_int(GST_MINI_OBJECT_REFCOUNT_VALUE(input.get()), 1);
}
GST_END_TEST

constexpr const char* kPassthroughElements[] = {
    "cudatonemap",      "cudahisteq strength=0",           "cudadenoise strength=0",
    "cudablur sigma=0", "cudasaliency output=passthrough", "cudablend alpha=0"};

GST_START_TEST(test_passthrough_does_not_copy) {
  Harness harness(kPassthroughElements[__i__]);
  const Owned<GstBuffer> input = make_frame();
  const Owned<GstBuffer> output = harness.push_and_pull(Owned<GstBuffer>(gst_buffer_ref(input.get())));
  fail_unless(gst_buffer_peek_memory(output.get(), 0) == gst_buffer_peek_memory(input.get(), 0));
}
GST_END_TEST

}  // namespace

void add_allocation_tests(TCase* test_case) {
  tcase_add_loop_test(test_case, test_proposed_pool_is_usable, 0, kElementCount);
  tcase_add_test(test_case, test_patch_pool_covers_the_queue);
  tcase_add_loop_test(test_case, test_padded_input_gives_the_same_output, 0, kElementCount);
  tcase_add_loop_test(test_case, test_shared_input_is_not_modified, kFirstModifyingIndex, kElementCount);
  tcase_add_loop_test(test_case, test_passthrough_does_not_copy, 0, std::size(kPassthroughElements));
}

}  // namespace cudafilters::check
