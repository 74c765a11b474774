#include "base/device.h"

#include <format>
#include <string>

#include "core/error.h"
#include "runtime/cpu_executor.h"

namespace cudafilters {

Device::Device(GstElement* element, const DeviceSettings& settings, CudaContextProvider& context_provider) {
  if (settings.backend != BackendProperty::kCpu) {
    try {
      const std::shared_ptr<CudaContext> cuda_context = context_provider.acquire_context(settings.device_id);
      const CudaContext::Scope scope(cuda_context.get());
      executor_ = cuda_context->create_executor();
      cuda_context_ = cuda_context;
    } catch (const Error& error) {
      if (settings.device_id >= 0)
        throw Error(std::format("Cannot use cuda-device-id {}. {}", settings.device_id, error.what()));
      if (settings.backend == BackendProperty::kCuda)
        throw Error(std::string("Cannot use backend=cuda. ") + error.what());
      GST_ELEMENT_WARNING(element, RESOURCE, NOT_FOUND, ("Running on the CPU. %s", error.what()), (nullptr));
    }
  }
  if (!cuda_context_) executor_ = std::make_unique<CpuExecutor>();
  GST_INFO_OBJECT(element, "backend: %s, %s", cuda_context_ ? "cuda" : "cpu",
                  settings.backend != BackendProperty::kAuto ? "set by the backend property"
                  : cuda_context_                            ? "a usable GPU was found"
                                                             : "no usable GPU was found");
}

Device::~Device() {
  const CudaContext::Scope scope = make_context_current();
  executor_.reset();
}

}  // namespace cudafilters
