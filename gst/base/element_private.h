// The instance and class structures of GstCudaFiltersBase, shared by the element*.cpp files.
#pragma once

#include <gst/base/gstbasetransform.h>

#include <atomic>

#include "base/element.h"
#include "base/frame_processor.h"
#include "base/look_ahead_queue.h"

namespace cudafilters {

// The state that queries and property accessors read from any thread.
struct DeviceState {
  DeviceSettings settings;
  bool is_started = false;
  std::shared_ptr<CudaContext> cuda_context;  // Null on the CPU and while stopped

  bool can_use_cuda_memory() const {
    return is_started ? cuda_context != nullptr : settings.backend != BackendProperty::kCpu;
  }
};

struct ElementState {
  explicit ElementState(GstElement* element) : context_provider(element) {}

  std::unique_ptr<Filter> filter;
  CudaContextProvider context_provider;
  std::unique_ptr<FrameProcessor> processor;  // Exists from start() to stop()
  DeviceState device_state;                   // Guarded by the object lock

  GstPadChainFunction parent_chain = nullptr;
  std::atomic<GstClockTime> look_ahead_latency = 0;
  // Guarded by the main sink pad's stream lock.
  LookAheadQueue look_ahead_queue;
  bool is_frame_from_queue = false;  // parent_chain is processing a frame whose metas were already read
};

struct GstCudaFiltersBase {
  GstBaseTransform parent;
  ElementState* state;
};

struct GstCudaFiltersBaseClass {
  GstBaseTransformClass parent;
  // Each element's subclass sets these.
  const ElementInfo* info;
  const std::vector<Property>* filter_properties;
};

inline ElementState& get_state(gpointer element) { return *static_cast<GstCudaFiltersBase*>(element)->state; }

// GST_EVENT_IS_STICKY and its kin combine two enumeration types, which C++20 deprecates.
inline bool has_flag(const GstEvent* event, GstEventTypeFlags flag) {
  return (gst_event_type_get_flags(event->type) & flag) != 0;
}

// Returns a copy, made under the object lock.
DeviceState get_device_state(gpointer element);

// Returns the class of GstBaseTransform, for chaining up.
GstBaseTransformClass* get_parent_class();

// element_properties.cpp
void install_device_properties(GObjectClass* object_class);
void install_filter_properties(GstCudaFiltersBaseClass* element_class);

// element_negotiation.cpp
void install_negotiation_methods(GstBaseTransformClass* transform_class);
// Makes `self` post an error when a caps event on `sink_pad` exceeds kMaxFrameSide.
void add_frame_size_probe(GstElement* self, GstPad* sink_pad);

// element_look_ahead.cpp
void install_look_ahead(GstBaseTransform* self);
// Processes and pushes the queued frames. After the first flow other than GST_FLOW_OK, which it returns, it
// discards the rest.
GstFlowReturn drain_queued_frames(GstBaseTransform* self);
// Empties the queue. Its sticky events are stored on the source pad.
void discard_queued_frames(GstBaseTransform* self);

// element_streaming.cpp
void install_streaming_methods(GstBaseTransformClass* transform_class);
// Sets the controlled properties to their values at the stream time of `buffer`.
void sync_controlled_properties(GstBaseTransform* self, GstBuffer* buffer);
// Passes `event` to the secondary inputs and to GstBaseTransform.
bool forward_sink_event(GstBaseTransform* self, Owned<GstEvent> event);
// Calls FrameProcessor::wait_for_pending_frame() if the element is started, and posts any error. This
// releases the pending input buffer, so that upstream can drain or deactivate its buffer pool.
void wait_for_pending_frame(GstBaseTransform* self);

}  // namespace cudafilters
