// A CUDAMemory pool that synchronizes the context before it reuses memory that an unknown stream may still
// read. It requires GStreamer 1.24.
//
// Elements pass their CUDA stream upstream in the allocation query's pool, which a tee removes. After a tee,
// cudaconvert enqueues its read on its own stream and releases the buffer immediately. Only a context-wide
// synchronization covers that read.
#pragma once

#include "memory/cuda_context.h"
#include "memory/gst_cuda.h"

namespace cudafilters {

// `cuda_context` must wrap `gst_context`.
Owned<GstBufferPool> create_syncing_buffer_pool(GstCudaContext* gst_context,
                                                std::shared_ptr<const CudaContext> cuda_context);

// Records that any stream may read the memory of `buffer` from now on.
void mark_buffer_needs_sync(GstBuffer* buffer);

// Returns whether `buffer` belongs to a syncing pool and has not been marked since it was acquired.
bool is_unmarked_syncing_pool_buffer(GstBuffer* buffer);

}  // namespace cudafilters
