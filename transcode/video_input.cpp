#include "video_input.h"

#include <algorithm>
#include <tuple>

#include "colorimetry.h"

namespace transcode {
namespace {

// The tag has not passed the decoder yet when its pad appears.
GstVideoOrientationMethod find_orientation(GstPad* decoded) {
  GstVideoOrientationMethod orientation = GST_VIDEO_ORIENTATION_IDENTITY;
  for (Owned<GstPad> pad = get_upstream_pad(decoded); pad; pad = get_upstream_pad(pad.get())) {
    for (guint i = 0; const Owned<GstEvent> event{gst_pad_get_sticky_event(pad.get(), GST_EVENT_TAG, i)};
         ++i) {
      GstTagList* tags = nullptr;
      gst_event_parse_tag(event.get(), &tags);
      if (gst_video_orientation_from_tag(tags, &orientation)) return orientation;
    }
  }
  return orientation;
}

// Returns the accepted format that is closest to `from` and loses nothing of it. videoconvert's own choice
// may change the colour model or the depth, and the levels with them.
const GstVideoFormatInfo* select_format(const GstVideoFormatInfo* from, bool rotates, bool needs_alpha) {
  const auto is_accepted = [&](const GstVideoFormatInfo* format) {
    const Owned<GstCaps> caps(
        gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, format->name, nullptr));
    // videoflip does not rotate 4:2:2 chroma correctly.
    return template_accepts("cudatonemap", caps.get()) &&
           (!rotates || (template_accepts("videoflip", caps.get()) && format->w_sub[1] == format->h_sub[1]));
  };
  const auto get_cost = [&](const GstVideoFormatInfo* to) {
    constexpr int kModel = GST_VIDEO_FORMAT_FLAG_YUV | GST_VIDEO_FORMAT_FLAG_RGB | GST_VIDEO_FORMAT_FLAG_GRAY;
    const int extra_depth = static_cast<int>(to->depth[0]) - static_cast<int>(from->depth[0]);
    const bool loses_alpha = GST_VIDEO_FORMAT_INFO_HAS_ALPHA(from) && !GST_VIDEO_FORMAT_INFO_HAS_ALPHA(to);
    const bool loses_chroma = to->w_sub[1] > from->w_sub[1] || to->h_sub[1] > from->h_sub[1];
    return std::tuple(!is_accepted(to), to != from, loses_alpha && needs_alpha, extra_depth < 0,
                      (to->flags & kModel) != (from->flags & kModel), loses_chroma, std::abs(extra_depth),
                      -static_cast<int>(to->w_sub[1] + to->h_sub[1]), to->n_components,
                      -static_cast<int>(to->n_planes));
  };
  guint count = 0;
  const GstVideoFormat* formats = gst_video_formats_raw(&count);
  return gst_video_format_get_info(*std::ranges::min_element(
      formats, formats + count, {},
      [&](GstVideoFormat format) { return get_cost(gst_video_format_get_info(format)); }));
}

GstPad* append_converter(GstElement* bin, GstPad* source, const GstVideoFormatInfo* to) {
  GstElement* converter = add_bin(bin, "videoconvert dither=none n-threads=0 ! capsfilter name=target");
  add_caps_probe(get_pad(converter, "sink"), [to, target = get_child(converter, "target")](GstCaps* caps) {
    GstVideoInfo info;
    if (!gst_video_info_from_caps(&info, caps)) return;
    const Owned<GstCaps> output(
        gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, to->name, nullptr));
    if (GST_VIDEO_INFO_IS_YUV(&info) == GST_VIDEO_FORMAT_INFO_IS_YUV(to)) {
      set_colorimetry(caps, info.colorimetry);
      set_colorimetry(output.get(), info.colorimetry);
    }
    g_object_set(target, "caps", output.get(), nullptr);
  });
  g_object_set(
      get_child(converter, "target"), "caps",
      Owned<GstCaps>(gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, to->name, nullptr)).get(),
      nullptr);
  return append_element(source, converter);
}

GstPad* append_counts_reader(GstElement* bin, GstPad* source, const GstVideoInfo& info, int first_row) {
  if (GST_VIDEO_INFO_FORMAT(&info) != GST_VIDEO_FORMAT_YUY2 || first_row >= info.height) {
    throw Error(std::format("--counts-row={} needs YUY2 with more rows than that, not {}x{} {}", first_row,
                            info.width, info.height, GST_VIDEO_INFO_NAME(&info)));
  }
  GstElement* reader = add_bin(bin, std::format("capssetter name=label caps=video/x-raw,format=GRAY16_LE,"
                                                "colorimetry=(string)1:4:0:0 ! videocrop top={}",
                                                first_row));
  add_probe(get_pad(get_child(reader, "label"), "src"), GST_PAD_PROBE_TYPE_BUFFER,
            [](GstPadProbeInfo* probe) {
              // A copy shares the pixels but not the meta, which returns to the camera's pool.
              const Owned<GstBuffer> original(GST_PAD_PROBE_INFO_BUFFER(probe));
              GstBuffer* buffer = gst_buffer_copy(original.get());
              gst_buffer_add_parent_buffer_meta(buffer, original.get());
              if (GstVideoMeta* meta = gst_buffer_get_video_meta(buffer))
                meta->format = GST_VIDEO_FORMAT_GRAY16_LE;
              probe->data = buffer;
              return GST_PAD_PROBE_OK;
            });
  return append_element(source, reader);
}

}  // namespace

void fill_missing_timestamps(GstPad* pad, const GstVideoInfo& info) {
  const GstClockTime period =
      info.fps_n > 0 ? gst_util_uint64_scale(GST_SECOND, info.fps_d, info.fps_n) : GST_SECOND / 25;
  add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER,
            [period, next_pts = GstClockTime{0}](GstPadProbeInfo* probe) mutable {
              GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(probe);
              const bool has_duration =
                  GST_BUFFER_DURATION_IS_VALID(buffer) && GST_BUFFER_DURATION(buffer) >= GST_USECOND;
              if (!GST_BUFFER_PTS_IS_VALID(buffer) || !has_duration) {
                probe->data = buffer = gst_buffer_make_writable(buffer);
                if (!GST_BUFFER_PTS_IS_VALID(buffer)) GST_BUFFER_PTS(buffer) = next_pts;
                if (!has_duration) GST_BUFFER_DURATION(buffer) = period;
              }
              next_pts = GST_BUFFER_PTS(buffer) + GST_BUFFER_DURATION(buffer);
              return GST_PAD_PROBE_OK;
            });
}

GstPad* append_video_input(GstElement* bin, GstPad* decoded, const VideoInputSettings& settings) {
  const GstVideoInfo info = get_video_info(decoded);
  fill_missing_timestamps(decoded, info);
  GstPad* pad = decoded;
  const GstVideoFormatInfo* format = info.finfo;
  if (settings.counts_row) {
    pad = append_counts_reader(bin, pad, info, *settings.counts_row);
    format = gst_video_format_get_info(GST_VIDEO_FORMAT_GRAY16_LE);
  }
  const GstVideoOrientationMethod orientation = find_orientation(decoded);
  const bool rotates = orientation != GST_VIDEO_ORIENTATION_IDENTITY;
  const GstVideoFormatInfo* accepted = select_format(format, rotates, settings.needs_alpha);
  if (accepted != format) pad = append_converter(bin, pad, accepted);
  if (rotates)
    pad = append_element(pad, add_bin(bin, std::format("videoflip video-direction={}", +orientation)));
  return pad;
}

}  // namespace transcode
