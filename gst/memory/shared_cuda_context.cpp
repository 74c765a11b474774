// CudaContext over the GstCudaContext that the pipeline's elements share.
#include "base/attached_object.h"
#include "memory/cuda_context_base.h"
#include "memory/gst_cuda.h"
#include "memory/syncing_buffer_pool.h"

namespace cudafilters {
namespace {

static_assert(kMapCudaFlag == GST_MAP_CUDA);

GstCudaMemory* get_cuda_memory(GstBuffer* buffer) {
  return GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, 0));
}

class SharedCudaContext : public CudaContextBase, public std::enable_shared_from_this<SharedCudaContext> {
 public:
  explicit SharedCudaContext(GstCudaContext* context)
      : context_(GST_CUDA_CONTEXT_CAST(gst_object_ref(context))) {}

  bool is_same_context_memory(GstBuffer* buffer) const override {
    return gst_buffer_n_memory(buffer) == 1 && gst_is_cuda_memory(gst_buffer_peek_memory(buffer, 0)) &&
           get_cuda_memory(buffer)->context == context_.get();
  }

#if GST_CHECK_VERSION(1, 24, 0)
  void wait_for_buffer_stream(GstBuffer* buffer, Executor& executor) const override {
    if (cudaStream_t stream = get_buffer_stream(buffer))
      static_cast<CudaExecutor&>(executor).wait_for_stream(stream);
  }

  bool use_buffer_stream(GstBuffer* buffer, Executor& executor) const override {
    cudaStream_t stream = is_same_context_memory(buffer) ? get_buffer_stream(buffer) : nullptr;
    if (stream != nullptr) static_cast<CudaExecutor&>(executor).set_external_stream(stream);
    return stream != nullptr;
  }

  Owned<GstBufferPool> create_cuda_pool(GstStructure* config) override {
    const std::lock_guard lock(mutex_);
    if (!stream_) stream_.reset(gst_cuda_stream_new(context_.get()));
    if (stream_) gst_buffer_pool_config_set_cuda_stream(config, stream_.get());
    return create_syncing_buffer_pool(context_.get(), shared_from_this());
  }

  void adopt_pool_stream(GstBufferPool* downstream_pool) override {
    is_downstream_stream_unknown_ = downstream_pool == nullptr;
    if (downstream_pool == nullptr) return;
    const Owned<GstStructure> config(gst_buffer_pool_get_config(downstream_pool));
    OwnedStream pool_stream(gst_buffer_pool_config_get_cuda_stream(config.get()));
    const std::lock_guard lock(mutex_);
    if (pool_stream && pool_stream->context == context_.get()) stream_ = std::move(pool_stream);
  }

  void mark_needs_context_sync(GstBuffer* buffer) const override {
    if (is_downstream_stream_unknown_ && is_same_context_memory(buffer)) mark_buffer_needs_sync(buffer);
  }

  bool is_safe_to_overwrite(GstBuffer* buffer) const override {
    return is_unmarked_syncing_pool_buffer(buffer);
  }

 private:
  using OwnedStream =
      std::unique_ptr<GstCudaStream, decltype([](GstCudaStream* stream) { gst_cuda_stream_unref(stream); })>;

  static cudaStream_t get_buffer_stream(GstBuffer* buffer) {
    return gst_cuda_stream_get_handle(gst_cuda_memory_get_stream(get_cuda_memory(buffer)));
  }

  std::mutex mutex_;  // Guards stream_
  OwnedStream stream_;
  bool is_downstream_stream_unknown_ = true;  // Accessed only by the main streaming thread
#else
  Owned<GstBufferPool> create_cuda_pool(GstStructure* /*config*/) override {
    return Owned<GstBufferPool>(gst_cuda_buffer_pool_new(context_.get()));
  }

 private:
#endif

  std::atomic<int>& get_waiting_thread_count() const override {
    return get_attached_object<std::atomic<int>>(context_.get(), "cudafilters-waiting-thread-count");
  }
  int push_context() const override { return gst_cuda_context_push(context_.get()); }
  void pop_context(int was_pushed) const override {
    if (was_pushed != 0) gst_cuda_context_pop(nullptr);
  }

  Owned<GstCudaContext> context_;
};

}  // namespace

std::shared_ptr<CudaContext> CudaContextProvider::acquire_context(int device_id) {
  check_device_exists(device_id);
  if (!gst_cuda_load_library()) throw Error("GStreamer could not load the NVIDIA driver's library");
  gst_cuda_memory_init_once();

  const std::lock_guard lock(mutex_);
  guint current_device_id = 0;
  if (context_ != nullptr) g_object_get(context_, "cuda-device-id", &current_device_id, nullptr);
  if (device_id >= 0 && current_device_id != static_cast<guint>(device_id)) gst_clear_object(&context_);
  if (!gst_cuda_ensure_element_context(element_, device_id, &context_)) {
    throw Error("GStreamer could not create a CUDA context");
  }
  return std::make_shared<SharedCudaContext>(context_);
}

void CudaContextProvider::handle_set_context(GstContext* context, int device_id) {
  const std::lock_guard lock(mutex_);
  gst_cuda_handle_set_context(element_, context, device_id, &context_);
}

bool CudaContextProvider::handle_context_query(GstQuery* query) {
  const std::lock_guard lock(mutex_);
  return gst_cuda_handle_context_query(element_, query, context_);
}

}  // namespace cudafilters
