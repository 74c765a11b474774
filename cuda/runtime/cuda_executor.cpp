#include "runtime/cuda_executor.h"

#include <string>
#include <utility>

#include "core/error.h"

namespace cudafilters {

// Defined in probe.cu. Throws if this build has no code for the current GPU.
void check_gpu_is_supported();

void check_cuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, which the next call on this thread would report again.
  throw Error(std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status));
}

int get_cuda_device_count() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw Error("No NVIDIA driver is installed");
  int count = 0;
  check_cuda(cudaGetDeviceCount(&count), "find a GPU");
  return count;
}

CudaExecutor::CudaExecutor(std::atomic<int>& waiting_thread_count, std::optional<int> sm_count)
    : waiting_thread_count_(waiting_thread_count) {
  check_gpu_is_supported();
  int device = 0;
  check_cuda(cudaGetDevice(&device), "find the current GPU");
  check_cuda(cudaDeviceGetAttribute(&sm_count_, cudaDevAttrMultiProcessorCount, device), "query the GPU");
  sm_count_ = sm_count.value_or(sm_count_);

  // A blocking stream synchronises with producers that use the null stream.
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreate(&stream), "create a stream");
  stream_.reset(stream);
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  event_.reset(event);
  partials_.reset(CudaExecutor::allocate(size_t{2} * kPartialBufferBytes, MemorySpace::kDevice));
}

CudaExecutor::~CudaExecutor() { cudaStreamSynchronize(stream()); }

void* CudaExecutor::allocate(size_t bytes, MemorySpace memory_space) {
  void* data = nullptr;
  if (memory_space == MemorySpace::kPinnedHost) {
    check_cuda(cudaMallocHost(&data, bytes), "allocate pinned memory");
  } else {
    check_cuda(cudaMalloc(&data, bytes), "allocate GPU memory");
  }
  return data;
}

void CudaExecutor::deallocate(void* data, MemorySpace memory_space) noexcept {
  if (data == nullptr) return;
  cudaStreamSynchronize(stream());
  if (memory_space == MemorySpace::kPinnedHost) {
    cudaFreeHost(data);
  } else {
    cudaFree(data);
  }
}

void CudaExecutor::memset_zero_async(void* data, size_t bytes) {
  check_cuda(cudaMemsetAsync(data, 0, bytes, stream()), "clear memory");
}

void CudaExecutor::copy_2d_async(Plane from, Plane to, int bytes, int rows) {
  if (bytes <= 0 || rows <= 0) return;
  const bool contiguous = from.stride == bytes && to.stride == bytes;
  check_cuda(contiguous ? cudaMemcpyAsync(to.data, from.data, static_cast<size_t>(bytes) * rows,
                                          cudaMemcpyDefault, stream())
                        : cudaMemcpy2DAsync(to.data, to.stride, from.data, from.stride, bytes, rows,
                                            cudaMemcpyDefault, stream()),
             "copy a frame");
}

void CudaExecutor::synchronize() {
  ++waiting_thread_count_;
  const cudaError_t status = std::exchange(has_completion_event_, false) ? cudaEventSynchronize(event_.get())
                                                                         : cudaStreamSynchronize(stream());
  concurrent_stream_count_ = waiting_thread_count_--;
  external_stream_ = nullptr;
  check_cuda(status, "finish a frame");
}

void CudaExecutor::record_completion_event() {
  check_cuda(cudaEventRecord(event_.get(), stream()), "mark a stream");
  external_stream_ = nullptr;
  has_completion_event_ = true;
}

void CudaExecutor::wait_for_stream(cudaStream_t other) {
  if (other == stream()) return;
  check_cuda(cudaEventRecord(event_.get(), other), "mark a stream");
  check_cuda(cudaStreamWaitEvent(stream(), event_.get(), 0), "follow a stream");
}

void CudaExecutor::wait_for_executor(Executor& other) {
  wait_for_stream(static_cast<CudaExecutor&>(other).stream());
}

bool CudaExecutor::is_pinned(const void* address) {
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, address), "identify memory");
  return attributes.type == cudaMemoryTypeHost;
}

int CudaExecutor::get_max_resident_blocks(const void* kernel, int threads, size_t shared_bytes,
                                          int blocks_per_sm) {
  int& blocks = max_resident_blocks_[kernel];
  if (blocks == 0) {
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(shared_bytes)),
               "reserve shared memory");
    int occupancy = 0;
    check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&occupancy, kernel, threads, shared_bytes),
               "size a launch");
    blocks = clamp(occupancy, 1, blocks_per_sm) * sm_count_;
  }
  // CUDA has eight hardware queues by default, so smaller grids would not run concurrently.
  constexpr int kMaxConcurrentGrids = 8, kMinBlockCount = 8;
  return max(blocks / min(concurrent_stream_count_, kMaxConcurrentGrids), min(blocks, kMinBlockCount));
}

}  // namespace cudafilters
