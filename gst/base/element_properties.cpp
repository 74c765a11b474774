// The GObject properties of GstCudaFiltersBase and of its subclasses.
#include "base/element_private.h"

namespace cudafilters {
namespace {

// Property IDs are per class, so those of the base class and of a subclass may overlap.
constexpr guint kActiveBackendId = 1, kFirstDevicePropertyId = 2;
constexpr guint kFirstFilterPropertyId = 1;

const std::vector<Property>& get_device_properties() {
  static const std::vector<Property> properties =
      PropertyTable<DeviceSettings>()
          .set_mutable_ready()
          .add_enum("backend", &DeviceSettings::backend, "Backend", "Backend that runs the filter",
                    {{"auto", "Use CUDA if it is available, otherwise the CPU, with a warning"},
                     {"cuda", "Use CUDA, and fail if it is unavailable"},
                     {"cpu", "Use the CPU"}})
          .add_int("cuda-device-id", &DeviceSettings::device_id, -1, G_MAXINT,
                   "Index of the CUDA device; -1 uses the device of the pipeline's CUDA context")
          .build();
  return properties;
}

void set_device_property(GObject* self, guint id, const GValue* value, GParamSpec* /*spec*/) {
  DeviceState& state = get_state(self).device_state;
  GST_OBJECT_LOCK(self);
  if (!state.is_started) get_device_properties()[id - kFirstDevicePropertyId].set(&state.settings, value);
  GST_OBJECT_UNLOCK(self);
}

BackendProperty get_active_backend(const DeviceState& state) {
  if (!state.is_started) return BackendProperty::kAuto;
  return state.cuda_context ? BackendProperty::kCuda : BackendProperty::kCpu;
}

void get_device_property(GObject* self, guint id, GValue* value, GParamSpec* /*spec*/) {
  const DeviceState state = get_device_state(self);
  if (id == kActiveBackendId) {
    g_value_set_enum(value, static_cast<int>(get_active_backend(state)));
  } else {
    get_device_properties()[id - kFirstDevicePropertyId].get(&state.settings, value);
  }
}

const Property& find_filter_property(GObject* self, guint id) {
  const auto* element_class = reinterpret_cast<GstCudaFiltersBaseClass*>(G_OBJECT_GET_CLASS(self));
  return (*element_class->filter_properties)[id - kFirstFilterPropertyId];
}

void set_filter_property(GObject* self, guint id, const GValue* value, GParamSpec* spec) {
  if ((spec->flags & GST_PARAM_MUTABLE_PLAYING) == 0 && get_device_state(self).is_started) {
    GST_WARNING_OBJECT(self, "property %s is writable only in the NULL and READY states", spec->name);
    return;
  }
  get_state(self).filter->set_property(find_filter_property(self, id), value);
}

void get_filter_property(GObject* self, guint id, GValue* value, GParamSpec* /*spec*/) {
  get_state(self).filter->get_property(find_filter_property(self, id), value);
}

void install_properties(GObjectClass* object_class, const std::vector<Property>& properties, guint first_id) {
  for (guint id = first_id; const Property& property : properties)
    g_object_class_install_property(object_class, id++, property.spec);
}

}  // namespace

void install_device_properties(GObjectClass* object_class) {
  object_class->set_property = set_device_property;
  object_class->get_property = get_device_property;
  install_properties(object_class, get_device_properties(), kFirstDevicePropertyId);
  const GType backend_type = g_object_class_find_property(object_class, "backend")->value_type;
  g_object_class_install_property(
      object_class, kActiveBackendId,
      g_param_spec_enum("active-backend", "active-backend",
                        "Backend in use; auto in the NULL and READY states", backend_type,
                        static_cast<int>(BackendProperty::kAuto),
                        static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)));
}

void install_filter_properties(GstCudaFiltersBaseClass* element_class) {
  // A static type's class is never finalized, so this is never freed.
  element_class->filter_properties = new std::vector<Property>(element_class->info->build_properties());
  GObjectClass* object_class = G_OBJECT_CLASS(element_class);
  object_class->set_property = set_filter_property;
  object_class->get_property = get_filter_property;
  install_properties(object_class, *element_class->filter_properties, kFirstFilterPropertyId);
}

}  // namespace cudafilters
