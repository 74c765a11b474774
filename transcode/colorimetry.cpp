#include "colorimetry.h"

namespace transcode {

GstVideoColorimetry get_stated_colorimetry(const GstCaps* caps) {
  GstVideoColorimetry colorimetry{};
  gst_video_colorimetry_from_string(&colorimetry, get_string_field(caps, "colorimetry").c_str());
  return colorimetry;
}

void set_colorimetry(GstCaps* caps, const GstVideoColorimetry& colorimetry) {
  const Owned<gchar> text(gst_video_colorimetry_to_string(&colorimetry));
  if (text) gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, text.get(), nullptr);
}

void prefer_bitstream_range(GstElement* parser) {
  // A parser reports the bitstream's colorimetry only if its input caps have none.
  const auto container = std::make_shared<GstVideoColorimetry>();
  add_caps_probe(get_pad(parser, "sink"), [container](GstCaps* caps) {
    *container = get_stated_colorimetry(caps);
    if (container->range == GST_VIDEO_COLOR_RANGE_16_235)
      gst_structure_remove_field(gst_caps_get_structure(caps, 0), "colorimetry");
  });
  add_caps_probe(get_pad(parser, "src"), [container](GstCaps* caps) {
    if (container->range != GST_VIDEO_COLOR_RANGE_16_235) return;
    const GstVideoColorimetry bitstream = get_stated_colorimetry(caps);
    set_colorimetry(caps, {bitstream.range, container->matrix ? container->matrix : bitstream.matrix,
                           container->transfer ? container->transfer : bitstream.transfer,
                           container->primaries ? container->primaries : bitstream.primaries});
  });
}

}  // namespace transcode
