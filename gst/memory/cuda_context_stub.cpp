// CudaContextProvider for builds without CUDA.
#include "core/error.h"
#include "memory/cuda_context.h"

namespace cudafilters {

// NOLINTBEGIN(readability-convert-member-functions-to-static)
std::shared_ptr<CudaContext> CudaContextProvider::acquire_context(int /*device_id*/) {
  throw Error("The plugin was built without CUDA");
}
void CudaContextProvider::handle_set_context(GstContext* /*context*/, int /*device_id*/) {}
bool CudaContextProvider::handle_context_query(GstQuery* /*query*/) { return false; }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace cudafilters
