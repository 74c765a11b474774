// CudaContext for builds without libgstcuda. No context can be shared, so it uses the device's primary
// context.
#include <vector>

#include "memory/cuda_context_base.h"

namespace cudafilters {
namespace {

class PrimaryCudaContext : public CudaContextBase {
 public:
  explicit PrimaryCudaContext(int device_id) : device_id_(device_id) {}

 private:
  std::atomic<int>& get_waiting_thread_count() const override {
    static std::vector<std::atomic<int>> counts(get_cuda_device_count());
    return counts[device_id_];
  }
  int push_context() const override {
    int previous_device_id = 0;
    cudaGetDevice(&previous_device_id);
    cudaSetDevice(device_id_);
    return previous_device_id;
  }
  void pop_context(int previous_device_id) const override { cudaSetDevice(previous_device_id); }

  int device_id_;
};

}  // namespace

// NOLINTBEGIN(readability-convert-member-functions-to-static)
std::shared_ptr<CudaContext> CudaContextProvider::acquire_context(int device_id) {
  check_device_exists(device_id);
  return std::make_shared<PrimaryCudaContext>(max(device_id, 0));
}

void CudaContextProvider::handle_set_context(GstContext* /*context*/, int /*device_id*/) {}
bool CudaContextProvider::handle_context_query(GstQuery* /*query*/) { return false; }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace cudafilters
