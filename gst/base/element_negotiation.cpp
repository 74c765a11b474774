// Caps negotiation, allocation and queries of GstCudaFiltersBase.
#include "base/element_private.h"
#include "base/errors.h"
#include "caps/memory_feature.h"
#include "caps/supported_caps.h"
#include "memory/pools.h"

namespace cudafilters {
namespace {

// Returns the caps that the opposite pad supports when the pad of `direction` has `caps`, in order of
// preference.
Owned<GstCaps> get_opposite_pad_caps(GstBaseTransform* self, GstPadDirection direction, const GstCaps* caps,
                                     bool is_cuda_preferred) {
  const Owned<GstCaps> transformed(gst_caps_new_empty());
  for (guint i = 0; i < gst_caps_get_size(caps); ++i)
    get_state(self).filter->transform_caps(direction, gst_caps_get_structure(caps, i), transformed.get());
  return expand_memory_features(transformed.get(), get_device_state(self).can_use_cuda_memory(),
                                is_cuda_preferred);
}

GstCaps* transform_caps(GstBaseTransform* self, GstPadDirection direction, GstCaps* caps, GstCaps* filter) {
  // Upstream elements select the first compatible structure, so the sink pad lists CUDAMemory first.
  Owned<GstCaps> result = get_opposite_pad_caps(self, direction, caps, direction == GST_PAD_SRC);
  return filter == nullptr ? result.release()
                           : gst_caps_intersect_full(filter, result.get(), GST_CAPS_INTERSECT_FIRST);
}

// CUDAMemory is no reason to convert a format that it cannot hold.
bool has_cuda_form_of_first_choice(GstBaseTransform* self, GstPadDirection direction, const GstCaps* caps) {
  const Owned<GstCaps> first(
      gst_caps_truncate(get_opposite_pad_caps(self, direction, caps, false).release()));
  return has_cuda_memory_feature(expand_memory_features(first.get(), true, true).get());
}

// Selects from `allowed` by this element's order of preference, not by downstream's.
GstCaps* fixate_caps(GstBaseTransform* self, GstPadDirection direction, GstCaps* caps, GstCaps* allowed) {
  const Owned<GstCaps> owned_allowed(allowed);
  const bool is_cuda_preferred = is_cuda_memory_preferred_downstream(self->srcpad);
  GST_INFO_OBJECT(self, "%s downstream branch supports CUDAMemory",
                  is_cuda_preferred ? "every" : "not every");
  const Owned<GstCaps> candidates = get_opposite_pad_caps(
      self, direction, caps, is_cuda_preferred && has_cuda_form_of_first_choice(self, direction, caps));
  for (guint i = 0; i < gst_caps_get_size(candidates.get()); ++i) {
    const Owned<GstCaps> candidate(gst_caps_copy_nth(candidates.get(), i));
    Owned<GstCaps> intersection(gst_caps_intersect_full(candidate.get(), allowed, GST_CAPS_INTERSECT_FIRST));
    if (gst_caps_is_empty(intersection.get())) continue;
    GstCaps* result = gst_caps_make_writable(gst_caps_truncate(intersection.release()));
    gst_structure_fixate_field(gst_caps_get_structure(result, 0), "format");
    get_state(self).filter->fixate_caps(gst_caps_get_structure(caps, 0), gst_caps_get_structure(result, 0));
    return gst_caps_fixate(result);
  }
  return gst_caps_new_empty();
}

gboolean set_caps(GstBaseTransform* self, GstCaps* in, GstCaps* out) {
  GST_INFO_OBJECT(self, "input caps %" GST_PTR_FORMAT ", output caps %" GST_PTR_FORMAT, in, out);
  const LookAheadDelay delay(get_state(self).filter->get_look_ahead_ns(), in);
  if (get_state(self).look_ahead_latency.exchange(delay.latency) != delay.latency)
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
  return catch_to_boolean(self, [&] { get_state(self).processor->set_caps(in, out); });
}

// Explains a refusal that the user would otherwise see only as "not-negotiated". It is a warning, since a
// query must not stop the pipeline.
void warn_if_oversized(GstElement* self, GstQuery* query) {
  GstCaps* caps = nullptr;
  if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS) gst_query_parse_accept_caps(query, &caps);
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS) gst_query_parse_caps(query, &caps);
  const std::string message = caps != nullptr ? get_size_error_message(caps) : "";
  if (!message.empty()) GST_ELEMENT_WARNING(self, STREAM, FORMAT, ("%s", message.c_str()), (nullptr));
}

// This is a probe, since GstPad rejects unacceptable caps before it calls the event function.
GstPadProbeReturn post_error_if_oversized(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer self) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  GstCaps* caps = nullptr;
  if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) gst_event_parse_caps(event, &caps);
  const std::string message = caps != nullptr ? get_size_error_message(caps) : "";
  if (!message.empty()) GST_ELEMENT_ERROR(self, STREAM, FORMAT, ("%s", message.c_str()), (nullptr));
  return GST_PAD_PROBE_OK;
}

void add_latency(GstQuery* query, GstClockTime latency) {
  gboolean is_live = FALSE;
  GstClockTime min_latency = 0;
  GstClockTime max_latency = 0;
  gst_query_parse_latency(query, &is_live, &min_latency, &max_latency);
  gst_query_set_latency(query, is_live, min_latency + latency,
                        GST_CLOCK_TIME_IS_VALID(max_latency) ? max_latency + latency : max_latency);
}

gboolean handle_query(GstBaseTransform* self, GstPadDirection direction, GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CONTEXT &&
      get_state(self).context_provider.handle_context_query(query))
    return TRUE;
  if (direction == GST_PAD_SINK) warn_if_oversized(GST_ELEMENT(self), query);
  if (direction == GST_PAD_SINK && GST_QUERY_TYPE(query) == GST_QUERY_DRAIN) drain_queued_frames(self);
  if (direction == GST_PAD_SINK && (gst_query_type_get_flags(query->type) & GST_QUERY_TYPE_SERIALIZED) != 0)
    wait_for_pending_frame(self);
  if (!get_parent_class()->query(self, direction, query)) return FALSE;
  if (direction == GST_PAD_SRC && GST_QUERY_TYPE(query) == GST_QUERY_LATENCY)
    add_latency(query, get_state(self).look_ahead_latency);
  return TRUE;
}

bool handle_allocation_query(gpointer self, GstQuery* query, guint min_buffer_count) {
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  return caps != nullptr && catch_to_boolean(self, [&] {
           const LookAheadDelay delay(get_state(self).filter->get_look_ahead_ns(), caps);
           propose_pool(query, get_device_state(self).cuda_context, min_buffer_count + delay.frame_count);
         });
}

gboolean propose_allocation(GstBaseTransform* self, GstQuery* /*decide_query*/, GstQuery* query) {
  return handle_allocation_query(self, query, get_state(self).processor->get_held_buffer_count());
}

gboolean decide_allocation(GstBaseTransform* self, GstQuery* query) {
  return catch_to_boolean(self, [&] {
    FrameProcessor& processor = *get_state(self).processor;
    processor.read_allocation_query(query);
    decide_pool(query, processor.get_device().get_cuda_context());
  });
}

}  // namespace

void install_negotiation_methods(GstBaseTransformClass* transform_class) {
  transform_class->transform_caps = transform_caps;
  transform_class->fixate_caps = fixate_caps;
  transform_class->set_caps = set_caps;
  transform_class->query = handle_query;
  transform_class->propose_allocation = propose_allocation;
  transform_class->decide_allocation = decide_allocation;
}

void add_frame_size_probe(GstElement* self, GstPad* sink_pad) {
  gst_pad_add_probe(sink_pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, post_error_if_oversized, self, nullptr);
}

bool handle_secondary_sink_query(GstElement* self, GstPad* pad, GstQuery* query, guint held_buffer_count) {
  warn_if_oversized(self, query);
  switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_CONTEXT: return get_state(self).context_provider.handle_context_query(query);
    case GST_QUERY_ALLOCATION: return handle_allocation_query(self, query, held_buffer_count);
    case GST_QUERY_CAPS: {
      GstCaps* filter = nullptr;
      gst_query_parse_caps(query, &filter);
      Owned<GstCaps> caps = get_supported_caps(get_device_state(self).can_use_cuda_memory());
      if (filter != nullptr)
        caps.reset(gst_caps_intersect_full(filter, caps.get(), GST_CAPS_INTERSECT_FIRST));
      gst_query_set_caps_result(query, caps.get());
      return true;
    }
    default: return gst_pad_query_default(pad, GST_OBJECT(self), query);
  }
}

}  // namespace cudafilters
