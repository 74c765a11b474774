#include "support/media.h"

#include <gst/app/gstappsink.h>

#include <optional>

#include "core/error.h"

namespace cudafilters::test {
namespace {

// Maps `buffer` and calls callback(component, x, y, address) for each sample.
template <class F>
void for_each_sample_address(GstBuffer* buffer, const GstVideoInfo& info, GstMapFlags access,
                             const PixelFormat& format, F callback) {
  GstVideoFrame frame;
  if (!gst_video_frame_map(
          &frame, &info, buffer,
          static_cast<GstMapFlags>(static_cast<int>(access) | GST_VIDEO_FRAME_MAP_FLAG_NO_REF)))
    throw Error("Could not map a frame");
  for (int c = 0; c < format.components; ++c) {
    // GstVideoFormatInfo omits the padding component, which is the byte that R, G and B do not use.
    const bool is_padding = c == 3 && !GST_VIDEO_INFO_HAS_ALPHA(&info);
    const int layout_component = is_padding ? 0 : c;
    const guint* offsets = info.finfo->poffset;
    // GStreamer 1.22 gives Cr an offset of 1 byte, not 1 word, in P010 and the related formats.
    const int shift = is_padding ? static_cast<int>(6 - 2 * offsets[0] - offsets[1] - offsets[2])
                                 : static_cast<int>(offsets[c] % format.get_sample_bytes());
    for (int y = 0; y < GST_VIDEO_INFO_COMP_HEIGHT(&info, layout_component); ++y) {
      uint8_t* row = GST_VIDEO_FRAME_COMP_DATA(&frame, layout_component) +
                     static_cast<ptrdiff_t>(y) * GST_VIDEO_FRAME_COMP_STRIDE(&frame, layout_component) +
                     shift;
      for (int x = 0; x < GST_VIDEO_INFO_COMP_WIDTH(&info, layout_component); ++x)
        callback(c, x, y,
                 row + static_cast<ptrdiff_t>(x) * GST_VIDEO_FRAME_COMP_PSTRIDE(&frame, layout_component));
    }
  }
  gst_video_frame_unmap(&frame);
}

bool has_bit_fields(const GstVideoInfo& info) { return info.finfo->depth[3] == 2; }

// GStreamer describes no bit positions for these formats, so its own pack functions convert them, through
// ARGB64.
Owned<GstBuffer> pack_bit_fields(const Picture& picture, const GstVideoInfo& info) {
  Owned<GstBuffer> buffer(gst_buffer_new_allocate(nullptr, info.size, nullptr));
  GstVideoFrame frame;
  if (!gst_video_frame_map(&frame, &info, buffer.get(), GST_MAP_WRITE)) throw Error("Could not map a frame");
  std::vector<uint16_t> argb(4 * picture.width());
  for (int y = 0; y < picture.height(); ++y) {
    for (int i = 0; i < 4 * picture.width(); ++i) argb[i] = picture.get_sample((i + 3) % 4, i / 4, y) << 6;
    info.finfo->pack_func(info.finfo, GST_VIDEO_PACK_FLAG_NONE, argb.data(), 0, frame.data, frame.info.stride,
                          GST_VIDEO_CHROMA_SITE_NONE, y, picture.width());
  }
  gst_video_frame_unmap(&frame);
  return buffer;
}

Picture unpack_bit_fields(GstBuffer* buffer, const GstVideoInfo& info, Picture picture) {
  GstVideoFrame frame;
  if (!gst_video_frame_map(&frame, &info, buffer, GST_MAP_READ)) throw Error("Could not map a frame");
  std::vector<uint16_t> argb(4 * picture.width());
  for (int y = 0; y < picture.height(); ++y) {
    info.finfo->unpack_func(info.finfo, GST_VIDEO_PACK_FLAG_TRUNCATE_RANGE, argb.data(), frame.data,
                            frame.info.stride, 0, y, picture.width());
    for (int i = 0; i < 4 * picture.width(); ++i)
      picture.set_sample((i + 3) % 4, i / 4, y, i % 4 == 0 ? (argb[i] >> 14) * 341 : argb[i] >> 6);
  }
  gst_video_frame_unmap(&frame);
  return picture;
}

Colorimetry get_colorimetry(const GstVideoInfo& info) {
  const GstVideoColorimetry& gst_colorimetry = info.colorimetry;
  const char* format = GST_VIDEO_INFO_NAME(&info);
  Colorimetry color = get_sdr_colorimetry(format);
  if (gst_colorimetry.transfer == GST_VIDEO_TRANSFER_SMPTE2084) color = get_hdr_colorimetry(format);
  if (gst_colorimetry.transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67)
    color = get_hdr_colorimetry(format, TransferFunction::kHlg);
  if (gst_colorimetry.transfer == GST_VIDEO_TRANSFER_BT709) color.transfer = TransferFunction::kBt1886;
  if (gst_colorimetry.range != GST_VIDEO_COLOR_RANGE_UNKNOWN)
    color.full_range = gst_colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255;
  if (GST_VIDEO_INFO_IS_YUV(&info))
    gst_video_color_matrix_get_Kr_Kb(gst_colorimetry.matrix, &color.kr, &color.kb);
  return color;
}

}  // namespace

std::vector<PixelFormat> get_gstreamer_formats() {
  std::vector<PixelFormat> formats;
  for (const PixelFormat& format : get_pixel_formats()) {
    if (gst_video_format_from_string(format.name) != GST_VIDEO_FORMAT_UNKNOWN) formats.push_back(format);
  }
  return formats;
}

std::string make_caps_string(const Picture& picture, const std::string& extra_fields) {
  const Colorimetry& color = picture.color();
  const bool is_bt2020 = color.primaries == kBt2020Primaries;
  const ColorModel model = picture.format().model;
  constexpr GstVideoTransferFunction kTransfers[] = {GST_VIDEO_TRANSFER_BT709, GST_VIDEO_TRANSFER_SRGB,
                                                     GST_VIDEO_TRANSFER_SMPTE2084,
                                                     GST_VIDEO_TRANSFER_ARIB_STD_B67};
  const GstVideoColorimetry gst_colorimetry{
      color.full_range ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235,
      model == ColorModel::kRgb ? GST_VIDEO_COLOR_MATRIX_RGB
      : is_bt2020               ? GST_VIDEO_COLOR_MATRIX_BT2020
                                : GST_VIDEO_COLOR_MATRIX_BT709,
      kTransfers[static_cast<int>(color.transfer)],
      is_bt2020 ? GST_VIDEO_COLOR_PRIMARIES_BT2020 : GST_VIDEO_COLOR_PRIMARIES_BT709};
  return std::string("video/x-raw,format=") + picture.format().name +
         ",width=" + std::to_string(picture.width()) + ",height=" + std::to_string(picture.height()) +
         ",framerate=30/1,colorimetry=(string)" +
         Owned<gchar>(gst_video_colorimetry_to_string(&gst_colorimetry)).get() + extra_fields;
}

Owned<GstBuffer> to_buffer(const Picture& picture) {
  GstVideoInfo info;
  gst_video_info_set_format(&info, gst_video_format_from_string(picture.format().name), picture.width(),
                            picture.height());
  if (has_bit_fields(info)) return pack_bit_fields(picture, info);
  Owned<GstBuffer> buffer(gst_buffer_new_allocate(nullptr, info.size, nullptr));
  gst_buffer_memset(buffer.get(), 0, Picture::kPadding, info.size);
  for_each_sample_address(buffer.get(), info, GST_MAP_WRITE, picture.format(),
                          [&](int c, int x, int y, uint8_t* address) {
                            const int word = picture.get_sample(c, x, y) << info.finfo->shift[c];
                            if (info.finfo->bits == 8) {
                              *address = word;
                            } else if (info.finfo->format == GST_VIDEO_FORMAT_GRAY16_BE) {
                              GST_WRITE_UINT16_BE(address, word);
                            } else {
                              GST_WRITE_UINT16_LE(address, word);
                            }
                          });
  return buffer;
}

Picture to_picture(GstBuffer* buffer, const GstCaps* caps) {
  GstVideoInfo info;
  gst_video_info_from_caps(&info, caps);
  Picture picture(GST_VIDEO_INFO_NAME(&info), info.width, info.height, get_colorimetry(info));
  if (has_bit_fields(info)) return unpack_bit_fields(buffer, info, std::move(picture));
  for_each_sample_address(buffer, info, GST_MAP_READ, picture.format(),
                          [&](int c, int x, int y, const uint8_t* address) {
                            const bool is_big_endian = info.finfo->format == GST_VIDEO_FORMAT_GRAY16_BE;
                            const int word = info.finfo->bits == 8 ? *address
                                             : is_big_endian       ? GST_READ_UINT16_BE(address)
                                                                   : GST_READ_UINT16_LE(address);
                            picture.set_sample(c, x, y, word >> info.finfo->shift[c]);
                          });
  return picture;
}

void for_each_sample(const std::string& launch_line, const std::function<bool(GstSample*)>& callback,
                     GstContext* context) {
  gst_init(nullptr, nullptr);
  const Owned<GstElement> pipeline(
      gst_parse_launch_full(launch_line.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, nullptr));
  if (!pipeline) throw Error("Could not parse the pipeline " + launch_line);
  gst_object_ref_sink(pipeline.get());
  const Owned<GstElement> sink(gst_bin_get_by_name(GST_BIN(pipeline.get()), "out"));
  const Owned<GstBus> bus(gst_element_get_bus(pipeline.get()));
  g_object_set(sink.get(), "sync", FALSE, "max-buffers", 4, nullptr);
  if (context != nullptr) gst_element_set_context(pipeline.get(), context);
  gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
  Owned<GstMessage> error_message;
  for (bool should_continue = true; should_continue && !error_message;) {
    const Owned<GstSample> sample(gst_app_sink_try_pull_sample(GST_APP_SINK(sink.get()), 20 * GST_MSECOND));
    should_continue = sample ? callback(sample.get()) : !gst_app_sink_is_eos(GST_APP_SINK(sink.get()));
    error_message.reset(gst_bus_pop_filtered(bus.get(), GST_MESSAGE_ERROR));
  }
  gst_element_set_state(pipeline.get(), GST_STATE_NULL);
  if (error_message) throw Error(get_message_text(error_message.get()));
}

std::string get_message_text(GstMessage* message) {
  if (message == nullptr) return "";
  GError* error = nullptr;
  (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR ? gst_message_parse_error : gst_message_parse_warning)(
      message, &error, nullptr);
  std::string text = error->message;
  g_error_free(error);
  return text;
}

bool has_samples() { return g_getenv("CUDAFILTERS_SAMPLES") != nullptr; }

std::string get_sample_path(const std::string& name) {
  return std::string(g_getenv("CUDAFILTERS_SAMPLES")) + "/" + name;
}

Picture load_sample(const std::string& name, const std::string& format) {
  std::optional<Picture> first_frame;
  for_each_sample("filesrc location=\"" + get_sample_path(name) +
                      "\" ! decodebin ! videoconvert dither=none ! video/x-raw,format=" + format +
                      " ! appsink name=out",
                  [&](GstSample* sample) {
                    first_frame = to_picture(sample);
                    return false;
                  });
  if (!first_frame) throw Error(name + "  contains no video frame");
  return *first_frame;
}

}  // namespace cudafilters::test
