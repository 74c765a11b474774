// Type registration and state changes of GstCudaFiltersBase.
#include <algorithm>

#include "base/element_private.h"
#include "base/errors.h"
#include "caps/supported_caps.h"

namespace cudafilters {
namespace {

G_DEFINE_ABSTRACT_TYPE(GstCudaFiltersBase, gst_cuda_filters_base, GST_TYPE_BASE_TRANSFORM)

void set_device_state(GstBaseTransform* self, bool is_started, std::shared_ptr<CudaContext> cuda_context) {
  DeviceState& device_state = get_state(self).device_state;
  GST_OBJECT_LOCK(self);
  device_state.is_started = is_started;
  std::swap(device_state.cuda_context, cuda_context);  // The old context is released outside the lock.
  GST_OBJECT_UNLOCK(self);
  g_object_notify(G_OBJECT(self), "active-backend");
}

gboolean start(GstBaseTransform* self) {
  return catch_to_boolean(self, [&] {
    ElementState& state = get_state(self);
    state.look_ahead_latency = LookAheadDelay(state.filter->get_look_ahead_ns(), nullptr).latency;
    state.processor = std::make_unique<FrameProcessor>(
        GST_ELEMENT(self), *state.filter, get_device_state(self).settings, state.context_provider);
    set_device_state(self, true, state.processor->get_device().get_cuda_context());
  });
}

gboolean stop(GstBaseTransform* self) {
  set_device_state(self, false, nullptr);
  get_state(self).look_ahead_queue = {};
  get_state(self).processor.reset();
  return TRUE;
}

GstStateChangeReturn change_state(GstElement* self, GstStateChange transition) {
  // Pad deactivation takes the stream locks, so the streaming threads must be unblocked first.
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) get_state(self).filter->unlock();
  return GST_ELEMENT_CLASS(get_parent_class())->change_state(self, transition);
}

void set_context(GstElement* self, GstContext* context) {
  get_state(self).context_provider.handle_set_context(context, get_device_state(self).settings.device_id);
  GST_ELEMENT_CLASS(get_parent_class())->set_context(self, context);
}

SecondarySinkPad& find_secondary_pad(GstElement* self, const GstPadTemplate* pad_template) {
  return std::ranges::find(get_state(self).filter->get_secondary_inputs(), pad_template,
                           [](SecondaryInput& input) { return input.get_pad().get_gst_pad()->padtemplate; })
      ->get_pad();
}

GstPad* request_new_pad(GstElement* self, GstPadTemplate* pad_template, const gchar* /*name*/,
                        const GstCaps* /*caps*/) {
  SecondarySinkPad& pad = find_secondary_pad(self, pad_template);
  return pad.add_to_element() ? pad.get_gst_pad() : nullptr;
}

void release_pad(GstElement* self, GstPad* pad) {
  find_secondary_pad(self, pad->padtemplate).remove_from_element();
}

void finalize(GObject* self) {
  delete &get_state(self);
  G_OBJECT_CLASS(get_parent_class())->finalize(self);
}

void gst_cuda_filters_base_class_init(GstCudaFiltersBaseClass* klass) {
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_ELEMENT_CLASS(klass)->change_state = change_state;
  GST_ELEMENT_CLASS(klass)->set_context = set_context;
  GST_ELEMENT_CLASS(klass)->request_new_pad = request_new_pad;
  GST_ELEMENT_CLASS(klass)->release_pad = release_pad;
  klass->parent.start = start;
  klass->parent.stop = stop;
  install_device_properties(G_OBJECT_CLASS(klass));
  install_negotiation_methods(&klass->parent);
  install_streaming_methods(&klass->parent);
}

void gst_cuda_filters_base_init(GstCudaFiltersBase* self) {
  gst_base_transform_set_qos_enabled(&self->parent, TRUE);
  self->state = new ElementState(GST_ELEMENT(self));
  install_look_ahead(&self->parent);
}

void add_pad_template(GstElementClass* element_class, const char* name, GstPadDirection direction,
                      GstPadPresence presence = GST_PAD_ALWAYS) {
  const Owned<GstCaps> caps = get_supported_caps(true);
  GST_MINI_OBJECT_FLAG_SET(caps.get(), GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
  gst_element_class_add_pad_template(element_class,
                                     gst_pad_template_new(name, direction, presence, caps.get()));
}

void init_subclass(gpointer klass, gpointer class_data) {
  const auto* info = static_cast<const ElementInfo*>(class_data);
  auto* base_class = static_cast<GstCudaFiltersBaseClass*>(klass);
  base_class->info = info;
  install_filter_properties(base_class);

  GstElementClass* element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_set_static_metadata(element_class, info->long_name, "Filter/Effect/Video/Hardware",
                                        info->description, "The cudafilters authors");
  add_pad_template(element_class, "sink", GST_PAD_SINK);
  add_pad_template(element_class, "src", GST_PAD_SRC);
  for (const char* name : info->secondary_pad_names) add_pad_template(element_class, name, GST_PAD_SINK);
  for (const char* name : info->request_pad_names)
    add_pad_template(element_class, name, GST_PAD_SINK, GST_PAD_REQUEST);
}

void init_subclass_instance(GTypeInstance* instance, gpointer klass) {
  GstElement* self = GST_ELEMENT(instance);
  get_state(self).filter = static_cast<GstCudaFiltersBaseClass*>(klass)->info->create_filter(self);
  add_frame_size_probe(self, GST_BASE_TRANSFORM_SINK_PAD(self));
  for (SecondaryInput& input : get_state(self).filter->get_secondary_inputs())
    add_frame_size_probe(self, input.get_pad().get_gst_pad());
}

}  // namespace

DeviceState get_device_state(gpointer element) {
  GST_OBJECT_LOCK(element);
  DeviceState copy = get_state(element).device_state;
  GST_OBJECT_UNLOCK(element);
  return copy;
}

GstBaseTransformClass* get_parent_class() {
  return static_cast<GstBaseTransformClass*>(gst_cuda_filters_base_parent_class);
}

// The subclasses are generated from `info` at run time, which needs class data that G_DEFINE_TYPE cannot
// pass.
bool register_element(GstPlugin* plugin, const ElementInfo& info) {
  GTypeInfo type_info{};
  type_info.class_size = sizeof(GstCudaFiltersBaseClass);
  type_info.class_init = init_subclass;
  type_info.class_data = &info;
  type_info.instance_size = sizeof(GstCudaFiltersBase);
  type_info.instance_init = init_subclass_instance;
  const GType type =
      g_type_register_static(gst_cuda_filters_base_get_type(), info.type_name, &type_info, GTypeFlags{});
  return gst_element_register(plugin, info.name, GST_RANK_NONE, type);
}

}  // namespace cudafilters
