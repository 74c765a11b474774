// Negotiation between system memory and the memory:CUDAMemory caps feature.
#pragma once

#include "base/handles.h"

namespace cudafilters {

// Returns whether a structure of `caps` lists memory:CUDAMemory explicitly. ANY features do not count.
bool has_cuda_memory_feature(const GstCaps* caps);

// Returns each structure of `caps` in system memory and, if `with_cuda_memory` is set, in CUDAMemory,
// restricted to the supported caps. `is_cuda_preferred` puts the CUDAMemory structures first.
Owned<GstCaps> expand_memory_features(const GstCaps* caps, bool with_cuda_memory, bool is_cuda_preferred);

// Returns whether the peer of `source_pad` accepts CUDAMemory, and every downstream branch ends at a pad
// whose template lists it.
bool is_cuda_memory_preferred_downstream(GstPad* source_pad);

}  // namespace cudafilters
