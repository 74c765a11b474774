#pragma once

#if defined(CF_HAVE_CUDA) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define CF_HAVE_NVTX
#endif

namespace cudafilters {

// Marks its lifetime as an NVTX range on the calling thread, for Nsight Systems. NVTX 3 is header-only, and
// loads a library only under a profiler. Builds without CUDA or without the NVTX headers record nothing.
class NvtxRange {
 public:
#ifdef CF_HAVE_NVTX
  explicit NvtxRange(const char* name) { nvtxRangePushA(name); }
  ~NvtxRange() { nvtxRangePop(); }
#else
  explicit NvtxRange(const char* /*name*/) {}
#endif
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
};

}  // namespace cudafilters
