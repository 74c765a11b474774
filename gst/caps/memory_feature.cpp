#include "caps/memory_feature.h"

#include "caps/supported_caps.h"

namespace cudafilters {
namespace {

constexpr const char* kCudaMemoryFeature = "memory:CUDAMemory";

bool all_branches_have_cuda_memory(GstPad* source_pad) {
  const Owned<GstPad> peer(gst_pad_get_peer(source_pad));
  if (!peer) return false;
  const Owned<GstCaps> template_caps(gst_pad_get_pad_template_caps(peer.get()));
  if (!gst_caps_is_any(template_caps.get())) return has_cuda_memory_feature(template_caps.get());
  const auto iterate_links = [&] { return Owned<GstIterator>(gst_pad_iterate_internal_links(peer.get())); };
  return any_of<GstPad>(iterate_links(), [](GstPad* /*linked_pad*/) { return true; }) &&
         !any_of<GstPad>(iterate_links(),
                         [](GstPad* linked_pad) { return !all_branches_have_cuda_memory(linked_pad); });
}

}  // namespace

bool has_cuda_memory_feature(const GstCaps* caps) {
  for (guint i = 0; i < gst_caps_get_size(caps); ++i) {
    const GstCapsFeatures* features = gst_caps_get_features(caps, i);
    if (!gst_caps_features_is_any(features) && gst_caps_features_contains(features, kCudaMemoryFeature))
      return true;
  }
  return false;
}

Owned<GstCaps> expand_memory_features(const GstCaps* caps, bool with_cuda_memory, bool is_cuda_preferred) {
  const Owned<GstCaps> expanded(gst_caps_new_empty());
  for (const bool is_cuda : {is_cuda_preferred, !is_cuda_preferred}) {
    for (guint i = 0; i < gst_caps_get_size(caps); ++i) {
      gst_caps_append_structure_full(expanded.get(), gst_structure_copy(gst_caps_get_structure(caps, i)),
                                     is_cuda ? gst_caps_features_from_string(kCudaMemoryFeature) : nullptr);
    }
  }
  // Intersect each structure separately: intersecting the whole caps would interleave the preference order.
  const Owned<GstCaps> supported = get_supported_caps(with_cuda_memory);
  GstCaps* result = gst_caps_new_empty();
  for (guint i = 0; i < gst_caps_get_size(expanded.get()); ++i) {
    const Owned<GstCaps> single_structure(gst_caps_copy_nth(expanded.get(), i));
    result = gst_caps_merge(
        result, gst_caps_intersect_full(single_structure.get(), supported.get(), GST_CAPS_INTERSECT_FIRST));
  }
  return Owned<GstCaps>(result);
}

bool is_cuda_memory_preferred_downstream(GstPad* source_pad) {
  return has_cuda_memory_feature(Owned<GstCaps>(gst_pad_peer_query_caps(source_pad, nullptr)).get()) &&
         all_branches_have_cuda_memory(source_pad);
}

}  // namespace cudafilters
