// The look-ahead of GstCudaFiltersBase. The queue precedes GstBaseTransform's chain function, so QoS,
// renegotiation and the DISCONT flag apply to a frame when it leaves the queue.
#include "base/element_private.h"
#include "base/errors.h"
#include "core/error.h"

namespace cudafilters {
namespace {

// Returns the maximum buffer count of the pool of `buffer`, or 0 if it has no pool or no maximum.
guint get_pool_capacity(GstBuffer* buffer) {
  guint max_buffer_count = 0;
  if (buffer->pool == nullptr) return 0;
  const Owned<GstStructure> config(gst_buffer_pool_get_config(buffer->pool));
  gst_buffer_pool_config_get_params(config.get(), nullptr, nullptr, nullptr, &max_buffer_count);
  return max_buffer_count;
}

// Returns whether queueing `buffer` could leave upstream's pool without a free buffer: the pool ignored the
// allocation query's minimum, or frames arrive faster than the caps state.
bool could_exhaust_pool(GstBaseTransform* self, GstBuffer* buffer) {
  const ElementState& state = get_state(self);
  const guint capacity = get_pool_capacity(buffer);
  if (capacity == 0) return false;
  const Owned<GstCaps> caps(gst_pad_get_current_caps(self->sinkpad));
  const guint reported_count = LookAheadDelay(state.filter->get_look_ahead_ns(), caps.get()).frame_count;
  return capacity <= reported_count + state.processor->get_held_buffer_count() ||
         state.look_ahead_queue.size() > reported_count;
}

LookAheadQueue::Entry dequeue_frame(ElementState& state) {
  LookAheadQueue::Entry entry = state.look_ahead_queue.pop_front();
  state.filter->restore_settings(entry.settings);
  state.filter->dequeue_frame();
  return entry;
}

GstFlowReturn process_oldest_frame(GstBaseTransform* self) {
  ElementState& state = get_state(self);
  LookAheadQueue::Entry entry = dequeue_frame(state);
  state.is_frame_from_queue = true;
  const GstFlowReturn flow = state.parent_chain(self->sinkpad, GST_OBJECT(self), entry.buffer.release());
  state.is_frame_from_queue = false;
  for (Owned<GstEvent>& event : entry.following_events) forward_sink_event(self, std::move(event));
  return flow;
}

GstFlowReturn chain(GstPad* pad, GstObject* parent, GstBuffer* buffer) {
  GstBaseTransform* self = GST_BASE_TRANSFORM(parent);
  ElementState& state = get_state(self);
  const uint64_t look_ahead_ns = state.filter->get_look_ahead_ns();
  if (look_ahead_ns == 0 || !state.processor->has_caps()) return state.parent_chain(pad, parent, buffer);

  Owned<GstBuffer> input(buffer);
  sync_controlled_properties(self, buffer);
  GstFlowReturn flow = catch_to_flow_return(self, [&] {
    if (could_exhaust_pool(self, buffer)) input.reset(gst_buffer_copy_deep(buffer));
    if (!input) throw Error("Out of memory for a look-ahead frame");
    const FrameTime time = state.processor->read_metas(input.get(), self->segment);
    // The entry precedes the analysis, so that dequeue_frame() follows read_metas() even if that fails.
    GstBuffer* queued_buffer = input.get();
    state.look_ahead_queue.push_frame({std::move(input), time.delta_ns, state.filter->save_settings(), {}});
    state.processor->analyze_frame(queued_buffer, time);
  });
  if (flow != GST_FLOW_OK) discard_queued_frames(self);
  for (SecondaryInput& secondary_input : state.filter->get_secondary_inputs())
    secondary_input.get_pad().set_look_ahead_frame_count(state.look_ahead_queue.size());
  while (flow == GST_FLOW_OK && state.look_ahead_queue.is_front_due(look_ahead_ns))
    flow = process_oldest_frame(self);
  return flow;
}

}  // namespace

void install_look_ahead(GstBaseTransform* self) {
  get_state(self).parent_chain = GST_PAD_CHAINFUNC(self->sinkpad);
  gst_pad_set_chain_function(self->sinkpad, chain);
}

GstFlowReturn drain_queued_frames(GstBaseTransform* self) {
  GstFlowReturn flow = GST_FLOW_OK;
  while (flow == GST_FLOW_OK && !get_state(self).look_ahead_queue.empty()) flow = process_oldest_frame(self);
  discard_queued_frames(self);
  return flow;
}

void discard_queued_frames(GstBaseTransform* self) {
  ElementState& state = get_state(self);
  while (!state.look_ahead_queue.empty()) {
    const LookAheadQueue::Entry entry = dequeue_frame(state);
    for (const Owned<GstEvent>& event : entry.following_events) {
      if (has_flag(event.get(), GST_EVENT_TYPE_STICKY)) gst_pad_store_sticky_event(self->srcpad, event.get());
    }
  }
}

}  // namespace cudafilters
