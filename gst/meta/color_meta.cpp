#include "meta/color_meta.h"

namespace cudafilters {
namespace {

constexpr const char* kEventName = "cudafilters-base-layer";

struct ColorMeta {
  GstMeta meta;
  FrameColor color;
};

FrameColor& get_color(GstMeta* meta) { return reinterpret_cast<ColorMeta*>(meta)->color; }

const GstMetaInfo* get_meta_info() {
  static const GstMetaInfo* const info = [] {
    const char* tags[] = {nullptr};
    return gst_meta_register(
        gst_meta_api_type_register("GstCudaFiltersColorMetaAPI", tags), "GstCudaFiltersColorMeta",
        sizeof(ColorMeta),
        [](GstMeta* meta, gpointer color, GstBuffer* /*buffer*/) -> gboolean {
          std::construct_at(&get_color(meta), *static_cast<const FrameColor*>(color));
          return TRUE;
        },
        [](GstMeta* meta, GstBuffer* /*buffer*/) { std::destroy_at(&get_color(meta)); },
        [](GstBuffer* out, GstMeta* meta, GstBuffer* /*in*/, GQuark /*type*/, gpointer /*data*/) -> gboolean {
          add_color_meta(out, get_color(meta));
          return TRUE;
        });
  }();
  return info;
}

}  // namespace

void add_color_meta(GstBuffer* buffer, const FrameColor& color) {
  gst_buffer_add_meta(buffer, get_meta_info(), const_cast<FrameColor*>(&color));
}

const FrameColor* get_color_meta(GstBuffer* buffer) {
  GstMeta* meta = gst_buffer_get_meta(buffer, get_meta_info()->api);
  return meta != nullptr ? &get_color(meta) : nullptr;
}

GstEvent* create_base_layer_event(BaseLayer base_layer) {
  return gst_event_new_custom(
      GST_EVENT_CUSTOM_DOWNSTREAM_STICKY,
      gst_structure_new(kEventName, "base-layer", G_TYPE_INT, static_cast<int>(base_layer), nullptr));
}

std::optional<BaseLayer> parse_base_layer_event(GstEvent* event) {
  int value = 0;
  if (!gst_event_has_name(event, kEventName) ||
      !gst_structure_get_int(gst_event_get_structure(event), "base-layer", &value))
    return std::nullopt;
  return static_cast<BaseLayer>(value);
}

}  // namespace cudafilters
