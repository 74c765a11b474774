#include "memory/syncing_buffer_pool.h"

#include <cuda_runtime_api.h>

#include <utility>

#include "base/attached_object.h"
#include "memory/coalesced_sync.h"

namespace cudafilters {
namespace {

// Each GstMemory stores the epoch that must complete before its reuse, or one of these values.
using Epoch = CoalescedSync::Epoch;
constexpr Epoch kUnmarked = 0;
constexpr Epoch kInUse = G_MAXSIZE;  // Marked, and further reads may be enqueued

struct PoolState {
  std::shared_ptr<const CudaContext> cuda_context;
  CoalescedSync& context_sync;
  std::atomic<bool> has_spare_buffer = false;
};

struct GstCudaFiltersSyncingBufferPool {
  GstCudaBufferPool parent;
  PoolState* state;
};

struct GstCudaFiltersSyncingBufferPoolClass {
  GstCudaBufferPoolClass parent;
};

G_DEFINE_TYPE(GstCudaFiltersSyncingBufferPool, syncing_buffer_pool, GST_TYPE_CUDA_BUFFER_POOL)

GstBufferPoolClass* get_parent_class() {
  return static_cast<GstBufferPoolClass*>(syncing_buffer_pool_parent_class);
}

PoolState& get_state(gpointer pool) { return *static_cast<GstCudaFiltersSyncingBufferPool*>(pool)->state; }

GQuark get_qdata_key() {
  static const GQuark key = g_quark_from_static_string("cudafilters-context-sync");
  return key;
}

// The epoch is stored on the memory, which a copy of the buffer can keep alive.
Epoch get_epoch(GstBuffer* buffer) {
  return GPOINTER_TO_SIZE(
      gst_mini_object_get_qdata(&gst_buffer_peek_memory(buffer, 0)->mini_object, get_qdata_key()));
}

void set_epoch(GstBuffer* buffer, Epoch epoch) {
  gst_mini_object_set_qdata(&gst_buffer_peek_memory(buffer, 0)->mini_object, get_qdata_key(),
                            GSIZE_TO_POINTER(epoch), nullptr);
}

// With one extra buffer in rotation, another pool's synchronization often covers the idle buffer's epoch.
void add_spare_buffer(GstBufferPool* pool) {
  GstBufferPoolAcquireParams params{};
  params.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
  GstBuffer* spare = nullptr;
  if (get_parent_class()->acquire_buffer(pool, &spare, &params) == GST_FLOW_OK)
    get_parent_class()->release_buffer(pool, spare);
}

GstFlowReturn acquire_buffer(GstBufferPool* pool, GstBuffer** buffer, GstBufferPoolAcquireParams* params) {
  const GstFlowReturn flow = get_parent_class()->acquire_buffer(pool, buffer, params);
  const Epoch epoch = flow == GST_FLOW_OK ? get_epoch(*buffer) : kUnmarked;
  if (epoch == kUnmarked) return flow;
  PoolState& state = get_state(pool);
  if (!state.has_spare_buffer.exchange(true)) add_spare_buffer(pool);
  state.context_sync.wait_for_epoch(epoch == kInUse ? state.context_sync.get_next_epoch() : epoch, [&] {
    const CudaContext::Scope scope(state.cuda_context.get());
    cudaDeviceSynchronize();  // The next kernel launch reports any error.
  });
  set_epoch(*buffer, kUnmarked);
  return flow;
}

void release_buffer(GstBufferPool* pool, GstBuffer* buffer) {
  // While a copy of the buffer shares the memory, further reads may be enqueued, so it stays kInUse.
  if (gst_buffer_n_memory(buffer) == 1 && !GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_TAG_MEMORY) &&
      gst_buffer_is_all_memory_writable(buffer) && get_epoch(buffer) == kInUse)
    set_epoch(buffer, get_state(pool).context_sync.get_next_epoch());
  get_parent_class()->release_buffer(pool, buffer);
}

void finalize(GObject* self) {
  delete &get_state(self);
  G_OBJECT_CLASS(get_parent_class())->finalize(self);
}

void syncing_buffer_pool_class_init(GstCudaFiltersSyncingBufferPoolClass* klass) {
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_BUFFER_POOL_CLASS(klass)->acquire_buffer = acquire_buffer;
  GST_BUFFER_POOL_CLASS(klass)->release_buffer = release_buffer;
}

void syncing_buffer_pool_init(GstCudaFiltersSyncingBufferPool* /*self*/) {}

}  // namespace

Owned<GstBufferPool> create_syncing_buffer_pool(GstCudaContext* gst_context,
                                                std::shared_ptr<const CudaContext> cuda_context) {
  auto* self = static_cast<GstCudaFiltersSyncingBufferPool*>(
      gst_object_ref_sink(g_object_new(syncing_buffer_pool_get_type(), nullptr)));
  self->parent.context = GST_CUDA_CONTEXT_CAST(gst_object_ref(gst_context));
  self->state = new PoolState{
      .cuda_context = std::move(cuda_context),
      .context_sync = get_attached_object<CoalescedSync>(gst_context, "cudafilters-context-sync")};
  return Owned<GstBufferPool>(&self->parent.parent);
}

void mark_buffer_needs_sync(GstBuffer* buffer) { set_epoch(buffer, kInUse); }

bool is_unmarked_syncing_pool_buffer(GstBuffer* buffer) {
  return G_TYPE_CHECK_INSTANCE_TYPE(buffer->pool, syncing_buffer_pool_get_type()) &&
         get_epoch(buffer) == kUnmarked;
}

}  // namespace cudafilters
