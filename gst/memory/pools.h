// Buffer pools for allocation queries. Under CUDA, their system memory is pinned.
#pragma once

#include "memory/cuda_context.h"

namespace cudafilters {

// Returns the largest minimum buffer count among the pools in the answered `query`.
guint get_min_buffer_count(GstQuery* query);

// Adds a pool for the caps of upstream's `query`. `cuda_context` is null on the CPU. Throws Error.
void propose_pool(GstQuery* query, const std::shared_ptr<CudaContext>& cuda_context, guint min_buffer_count);

// Replaces the pools in `query`, which downstream has answered, with a new output pool. Downstream's pool is
// not used, since it may be pageable or belong to another context. Throws Error.
void decide_pool(GstQuery* query, const std::shared_ptr<CudaContext>& cuda_context);

}  // namespace cudafilters
