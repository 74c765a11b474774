// The formats and frame sizes that the elements support.
#pragma once

#include <string>

#include "base/handles.h"

namespace cudafilters {

// Returns all supported system memory caps, followed by the CUDAMemory caps if `with_cuda_memory` is set and
// the build supports them.
Owned<GstCaps> get_supported_caps(bool with_cuda_memory);

// Returns an error message if every structure of `caps` has a fixed width or height above kMaxFrameSide,
// otherwise an empty string.
std::string get_size_error_message(const GstCaps* caps);

}  // namespace cudafilters
