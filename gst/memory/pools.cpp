#include "memory/pools.h"

#include "caps/stream_format.h"
#include "core/error.h"
#include "memory/pinned_allocator.h"

namespace cudafilters {
namespace {

// A pool that is configured for the caps of an allocation query.
struct ConfiguredPool {
  Owned<GstBufferPool> pool;
  Owned<GstAllocator> allocator;  // Null for the default allocator
  GstAllocationParams params;
  guint buffer_size;

  ConfiguredPool(GstQuery* query, const std::shared_ptr<CudaContext>& cuda_context) {
    GstCaps* caps = nullptr;
    gst_query_parse_allocation(query, &caps, nullptr);

    const StreamFormat format(caps);
    const bool is_gpu_memory = format.is_cuda_memory && cuda_context;
    GstStructure* config = gst_structure_new_empty("GstBufferPoolConfig");
    pool = is_gpu_memory ? cuda_context->create_cuda_pool(config)
                         : Owned<GstBufferPool>(gst_video_buffer_pool_new());
    if (cuda_context && !is_gpu_memory) allocator = create_pinned_allocator(cuda_context);
    gst_allocation_params_init(&params);
    params.align = 63;

    gst_buffer_pool_config_set_params(config, caps, static_cast<guint>(format.info.size), 0, 0);
    gst_buffer_pool_config_set_allocator(config, allocator.get(), &params);
    gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
    if (!gst_buffer_pool_set_config(pool.get(), config)) throw Error("Out of memory for a buffer pool");
    const Owned<GstStructure> accepted_config(gst_buffer_pool_get_config(pool.get()));
    gst_buffer_pool_config_get_params(accepted_config.get(), nullptr, &buffer_size, nullptr, nullptr);
  }
};

}  // namespace

guint get_min_buffer_count(GstQuery* query) {
  guint result = 0;
  for (guint i = 0; i < gst_query_get_n_allocation_pools(query); ++i) {
    guint min_buffer_count = 0;
    gst_query_parse_nth_allocation_pool(query, i, nullptr, nullptr, &min_buffer_count, nullptr);
    result = max(result, min_buffer_count);
  }
  return result;
}

void propose_pool(GstQuery* query, const std::shared_ptr<CudaContext>& cuda_context, guint min_buffer_count) {
  const ConfiguredPool proposal(query, cuda_context);
  gst_query_add_allocation_pool(query, proposal.pool.get(), proposal.buffer_size, min_buffer_count, 0);
  gst_query_add_allocation_param(query, proposal.allocator.get(), &proposal.params);
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
}

void decide_pool(GstQuery* query, const std::shared_ptr<CudaContext>& cuda_context) {
  GstBufferPool* downstream_pool = nullptr;
  if (gst_query_get_n_allocation_pools(query) > 0)
    gst_query_parse_nth_allocation_pool(query, 0, &downstream_pool, nullptr, nullptr, nullptr);
  const Owned<GstBufferPool> owned_downstream_pool(downstream_pool);
  if (cuda_context) cuda_context->adopt_pool_stream(downstream_pool);
  const ConfiguredPool output(query, cuda_context);
  while (gst_query_get_n_allocation_pools(query) > 0) gst_query_remove_nth_allocation_pool(query, 0);
  while (gst_query_get_n_allocation_params(query) > 0) gst_query_remove_nth_allocation_param(query, 0);
  gst_query_add_allocation_pool(query, output.pool.get(), output.buffer_size, 0, 0);
}

}  // namespace cudafilters
