#include "memory/pinned_allocator.h"

namespace cudafilters {
namespace {

struct GstCudaFiltersPinnedAllocator {
  GstAllocator parent;
  std::shared_ptr<CudaContext>* cuda_context;
};

struct GstCudaFiltersPinnedAllocatorClass {
  GstAllocatorClass parent;
};

G_DEFINE_TYPE(GstCudaFiltersPinnedAllocator, pinned_allocator, GST_TYPE_ALLOCATOR)

struct PinnedAllocation {
  std::shared_ptr<CudaContext> cuda_context;
  void* data;
};

void free_allocation(gpointer user_data) {
  const std::unique_ptr<PinnedAllocation> allocation(static_cast<PinnedAllocation*>(user_data));
  const CudaContext::Scope scope(allocation->cuda_context.get());
  allocation->cuda_context->deallocate_pinned(allocation->data);
}

// Wraps the pinned allocation as system memory, so GStreamer's default map, share and copy functions apply.
GstMemory* allocate_memory(GstAllocator* allocator, gsize size, GstAllocationParams* params) {
  const std::shared_ptr<CudaContext>& cuda_context =
      *reinterpret_cast<GstCudaFiltersPinnedAllocator*>(allocator)->cuda_context;
  const gsize offset = round_up(params->prefix, params->align + 1);
  const gsize total_size = offset + size + params->padding;
  const CudaContext::Scope scope(cuda_context.get());
  void* data = cuda_context->allocate_pinned(total_size);
  if (data == nullptr) {
    GST_WARNING_OBJECT(allocator, "out of pinned memory; allocating pageable memory instead");
    return gst_allocator_alloc(nullptr, size, params);
  }
  return gst_memory_new_wrapped(GstMemoryFlags{}, data, total_size, offset, size,
                                new PinnedAllocation{cuda_context, data}, free_allocation);
}

void finalize(GObject* self) {
  delete reinterpret_cast<GstCudaFiltersPinnedAllocator*>(self)->cuda_context;
  G_OBJECT_CLASS(pinned_allocator_parent_class)->finalize(self);
}

void pinned_allocator_class_init(GstCudaFiltersPinnedAllocatorClass* klass) {
  G_OBJECT_CLASS(klass)->finalize = finalize;
  klass->parent.alloc = allocate_memory;
}

void pinned_allocator_init(GstCudaFiltersPinnedAllocator* /*self*/) {}

}  // namespace

Owned<GstAllocator> create_pinned_allocator(const std::shared_ptr<CudaContext>& cuda_context) {
  auto* self = static_cast<GstCudaFiltersPinnedAllocator*>(
      gst_object_ref_sink(g_object_new(pinned_allocator_get_type(), nullptr)));
  self->cuda_context = new std::shared_ptr<CudaContext>(cuda_context);
  return Owned<GstAllocator>(&self->parent);
}

}  // namespace cudafilters
