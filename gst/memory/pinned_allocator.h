#pragma once

#include "memory/cuda_context.h"

namespace cudafilters {

// Returns an allocator of system memory that is pinned in `cuda_context`. It falls back to pageable memory
// when a pinned allocation fails.
Owned<GstAllocator> create_pinned_allocator(const std::shared_ptr<CudaContext>& cuda_context);

}  // namespace cudafilters
