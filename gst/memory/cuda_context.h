// A CUDA context, behind an interface that needs no CUDA header. Meson selects the implementation:
// shared_cuda_context.cpp with libgstcuda, primary_cuda_context.cpp without it, and cuda_context_stub.cpp
// without CUDA.
#pragma once

#include <mutex>

#include "base/handles.h"
#include "runtime/executor.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): libgstcuda's name
struct _GstCudaContext;

namespace cudafilters {

#ifdef CF_HAVE_GST_CUDA
constexpr bool kHasCudaMemory = true;
#else
constexpr bool kHasCudaMemory = false;
#endif

// The value of GST_MAP_CUDA.
constexpr int kMapCudaFlag = GST_MAP_FLAG_LAST << 1;

class CudaContext {
 public:
  // Makes `context` current on this thread for the lifetime of this object, unless it is null. Every method
  // that calls CUDA requires that, and so do the context's executors.
  class Scope {
   public:
    explicit Scope(const CudaContext* context)
        : context_(context), saved_state_(context != nullptr ? context->push_context() : 0) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (context_ != nullptr) context_->pop_context(saved_state_);
    }

   private:
    const CudaContext* context_;
    int saved_state_;
  };

  virtual ~CudaContext() = default;

  virtual std::unique_ptr<Executor> create_executor() const = 0;
  virtual void* allocate_pinned(size_t byte_count) const noexcept = 0;  // Returns null on failure
  virtual void deallocate_pinned(void* data) const noexcept = 0;
  virtual bool is_pinned(const void* data) const = 0;

  // Returns whether `buffer` is CUDAMemory of this context.
  virtual bool is_same_context_memory(GstBuffer* buffer) const = 0;
  // Orders the later work of `executor` after the work enqueued on the stream of `buffer`, which must be
  // mapped CUDAMemory of this context.
  virtual void wait_for_buffer_stream(GstBuffer* buffer, Executor& executor) const = 0;
  // If `buffer` is CUDAMemory of this context and has a stream, makes `executor` enqueue the current frame on
  // that stream and returns true.
  virtual bool use_buffer_stream(GstBuffer* buffer, Executor& executor) const = 0;

  // Returns an unconfigured CUDAMemory pool, and adds a stream to `config`: the last one that
  // adopt_pool_stream() found, or else one that this object creates.
  virtual Owned<GstBufferPool> create_cuda_pool(GstStructure* config) = 0;
  // Uses the stream of `downstream_pool` for later pools. The argument is null if downstream proposed no
  // pool.
  virtual void adopt_pool_stream(GstBufferPool* downstream_pool) = 0;

  // If downstream proposed no pool, it may read `buffer` on any stream. In that case, makes the buffer's pool
  // synchronize the context before it reuses the memory.
  virtual void mark_needs_context_sync(GstBuffer* buffer) const = 0;
  // Returns whether no read of `buffer` is pending on an unknown stream, and its pool will wait for later
  // reads. `buffer` must be writable CUDAMemory of this context.
  virtual bool is_safe_to_overwrite(GstBuffer* buffer) const = 0;

 private:
  // Returns the state that pop_context() needs to restore the previous context.
  virtual int push_context() const = 0;
  virtual void pop_context(int saved_state) const = 0;
};

// Finds or creates the CUDA context that a pipeline's elements share. All methods are thread-safe.
class CudaContextProvider {
 public:
  explicit CudaContextProvider(GstElement* element) : element_(element) {}
  CudaContextProvider(const CudaContextProvider&) = delete;
  CudaContextProvider& operator=(const CudaContextProvider&) = delete;
  ~CudaContextProvider() { gst_clear_object(&context_); }

  // Returns a context on `device_id`, or on any device for -1. Throws Error with the cause of a failure.
  std::shared_ptr<CudaContext> acquire_context(int device_id);
  void handle_set_context(GstContext* context, int device_id);
  // Returns whether it answered `query`.
  bool handle_context_query(GstQuery* query);

 private:
  [[maybe_unused]] GstElement* element_;
  std::recursive_mutex mutex_;  // acquire_context() can re-enter through handle_set_context()
  _GstCudaContext* context_ = nullptr;
};

}  // namespace cudafilters
