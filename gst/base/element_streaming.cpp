// Event and buffer handling of GstCudaFiltersBase.
#include "base/element_private.h"
#include "base/errors.h"
#include "base/nvtx_range.h"
#include "meta/tags.h"

namespace cudafilters {
namespace {

// Returns whether the frames after `event` do not continue those before it.
bool is_end_of_sequence(GstEvent* event) {
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_STREAM_START:
    case GST_EVENT_CAPS:
    case GST_EVENT_SEGMENT:
    case GST_EVENT_SEGMENT_DONE:
    case GST_EVENT_STREAM_GROUP_DONE:
    case GST_EVENT_GAP:
    case GST_EVENT_EOS: return true;
    default: return false;
  }
}

gboolean handle_sink_event(GstBaseTransform* self, GstEvent* event) {
  ElementState& state = get_state(self);
  Owned<GstEvent> owned_event(event);
  if (!has_flag(event, GST_EVENT_TYPE_SERIALIZED)) return forward_sink_event(self, std::move(owned_event));

  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP) {
    state.filter->handle_sink_event(event);
    // A flushing source pad would not store the queue's sticky events.
    const bool is_forwarded = forward_sink_event(self, std::move(owned_event));
    discard_queued_frames(self);
    if (state.processor) state.processor->reset_history();
    return is_forwarded;
  }
  if (is_end_of_sequence(event)) {
    // No later buffer can return the flow to upstream.
    const GstFlowReturn flow = drain_queued_frames(self);
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && (flow == GST_FLOW_NOT_LINKED || flow < GST_FLOW_EOS))
      GST_ELEMENT_FLOW_ERROR(self, flow);
  }
  state.filter->handle_sink_event(event);
  if (GST_EVENT_TYPE(event) == GST_EVENT_TAG && state.filter->is_redacting())
    owned_event = remove_binary_tags(std::move(owned_event));
  if (state.look_ahead_queue.empty()) return forward_sink_event(self, std::move(owned_event));
  state.look_ahead_queue.push_event(std::move(owned_event));
  return TRUE;
}

gboolean handle_src_event(GstBaseTransform* self, GstEvent* event) {
  std::function<bool()> send_upstream = [&] { return get_parent_class()->src_event(self, event) != FALSE; };
  if (GST_EVENT_TYPE(event) == GST_EVENT_SEEK) {
    // Each secondary pad wraps the call, since it must record the seek before the new segment can arrive.
    for (SecondaryInput& input : get_state(self).filter->get_secondary_inputs()) {
      send_upstream = [event, &pad = input.get_pad(), inner = send_upstream] {
        return pad.handle_seek_event(event, inner);
      };
    }
  }
  return send_upstream();
}

void before_transform(GstBaseTransform* self, GstBuffer* buffer) {
  if (!get_state(self).is_frame_from_queue) sync_controlled_properties(self, buffer);
}

GstFlowReturn submit_input_buffer(GstBaseTransform* self, gboolean is_discont, GstBuffer* buffer) {
  ElementState& state = get_state(self);
  Owned<GstBuffer> input(buffer);
  const GstFlowReturn flow = catch_to_flow_return(self, [&] {
    if (state.is_frame_from_queue) return;
    if (!state.processor->has_caps()) return state.filter->latch_settings();
    state.processor->read_metas(buffer, self->segment);
    state.filter->dequeue_frame();
  });
  return flow == GST_FLOW_OK ? get_parent_class()->submit_input_buffer(self, is_discont, input.release())
                             : flow;
}

// The parent's method calls prepare_output_buffer() and transform(), but does not push, so the ranges of
// consecutive elements do not nest.
GstFlowReturn generate_output(GstBaseTransform* self, GstBuffer** out) {
  std::optional<NvtxRange> range;
  if (self->queued_buf != nullptr) range.emplace(get_state(self).processor->get_element_name().c_str());
  return get_parent_class()->generate_output(self, out);
}

GstFlowReturn prepare_output_buffer(GstBaseTransform* self, GstBuffer* in, GstBuffer** out) {
  *out = nullptr;
  GstFlowReturn flow = catch_to_flow_return(
      self, [&] { *out = get_state(self).processor->prepare_output_buffer(in, self->segment); });
  if (flow != GST_FLOW_OK || *out != nullptr) return flow;
  // The parent class posts no error when its pool fails to allocate.
  flow = get_parent_class()->prepare_output_buffer(self, in, out);
  if (flow == GST_FLOW_ERROR)
    GST_ELEMENT_ERROR(self, RESOURCE, NO_SPACE_LEFT, ("Out of memory for an output buffer"), (nullptr));
  return flow;
}

GstFlowReturn transform(GstBaseTransform* self, GstBuffer* in, GstBuffer* out) {
  return catch_to_flow_return(self, [&] { get_state(self).processor->transform_buffer(in, out); });
}

// Copies every meta except the crop meta, which transform_crop_meta() sets. The parent class has already
// excluded the metas tagged "memory".
gboolean transform_meta(GstBaseTransform* /*self*/, GstBuffer* /*out*/, GstMeta* meta, GstBuffer* /*in*/) {
  return meta->info->api != GST_VIDEO_CROP_META_API_TYPE;
}

}  // namespace

void sync_controlled_properties(GstBaseTransform* self, GstBuffer* buffer) {
  const GstClockTime stream_time = get_stream_time(buffer, self->segment);
  if (GST_CLOCK_TIME_IS_VALID(stream_time)) gst_object_sync_values(GST_OBJECT(self), stream_time);
}

bool forward_sink_event(GstBaseTransform* self, Owned<GstEvent> event) {
  if (has_flag(event.get(), GST_EVENT_TYPE_SERIALIZED)) wait_for_pending_frame(self);
  for (SecondaryInput& input : get_state(self).filter->get_secondary_inputs())
    input.get_pad().handle_main_event(event.get());
  return get_parent_class()->sink_event(self, event.release()) != FALSE;
}

void wait_for_pending_frame(GstBaseTransform* self) {
  if (const auto& processor = get_state(self).processor)
    catch_to_boolean(self, [&] { processor->wait_for_pending_frame(); });
}

void install_streaming_methods(GstBaseTransformClass* transform_class) {
  transform_class->sink_event = handle_sink_event;
  transform_class->src_event = handle_src_event;
  transform_class->before_transform = before_transform;
  transform_class->submit_input_buffer = submit_input_buffer;
  transform_class->generate_output = generate_output;
  transform_class->prepare_output_buffer = prepare_output_buffer;
  transform_class->transform = transform;
  transform_class->transform_meta = transform_meta;
}

}  // namespace cudafilters
