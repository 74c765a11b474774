#include "decoding.h"

#include <fcntl.h>
#include <gst/pbutils/pbutils.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "colorimetry.h"
#include "short_tracks.h"

namespace transcode {
namespace {

namespace fs = std::filesystem;

// GstAutoplugSelectResult, which no installed header declares.
enum AutoplugSelectResult { kTry, kExpose, kSkip };

bool is_camera(const std::string& input) {
  std::error_code ignored;
  return fs::is_character_file(input, ignored);
}

std::string get_uri(const std::string& input) {
  if (input == "-") return "fd://0";
  if (input.contains("://") && gst_uri_is_valid(input.c_str())) return input;
  // Without O_NONBLOCK, opening a FIFO would block until it has a writer, and ignore Ctrl-C.
  const int descriptor = open(input.c_str(), O_RDONLY | O_NONBLOCK);
  if (descriptor < 0) throw Error(std::format("Cannot read {}: {}", input, g_strerror(errno)));
  if (is_pipe(input)) return std::format("fd://{}", descriptor);
  close(descriptor);
  return Owned<gchar>(gst_filename_to_uri(fs::absolute(input).c_str(), nullptr)).get();
}

// GStreamer 1.22's pngdec shifts the channels of 16-bit RGB, and its caps do not tell that from 16-bit RGBA.
void refuse_16_bit_rgb(GstElement* pngdec) {
  add_probe(get_pad(pngdec, "sink"), GST_PAD_PROBE_TYPE_BUFFER, [pngdec](GstPadProbeInfo* probe) {
    constexpr gsize kBitDepthOffset = 24;  // The colour type follows
    if (gst_buffer_memcmp(GST_PAD_PROBE_INFO_BUFFER(probe), kBitDepthOffset, "\x10\x02", 2) == 0)
      catch_to_bus(pngdec,
                   [] { throw Error("GStreamer 1.22 decodes 16-bit RGB PNG wrongly; use 8-bit or RGBA"); });
    return GST_PAD_PROBE_REMOVE;
  });
}

// decodebin discards an element's errors until it has finished adding it, but a demuxer that pulls starts its
// own thread before that. This makes it wait for the thread that adds it, which is typefind's.
void defer_first_pull(GstElement* demuxer) {
  GstPad* sink = get_pad(demuxer, "sink");
  if (sink == nullptr) return;
  const auto type = static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_PULL | GST_PAD_PROBE_TYPE_BUFFER);
  add_probe(sink, type, [sink](GstPadProbeInfo*) {
    GstObject* typefind = GST_OBJECT_PARENT(GST_PAD_PEER(sink));
    if (GstPad* typefind_sink = GST_IS_ELEMENT(typefind) ? get_pad(GST_ELEMENT(typefind), "sink") : nullptr) {
      GST_PAD_STREAM_LOCK(typefind_sink);
      GST_PAD_STREAM_UNLOCK(typefind_sink);
    }
    return GST_PAD_PROBE_REMOVE;
  });
}

void handle_element_added(GstBin* /*root*/, GstBin* /*parent*/, GstElement* element, gpointer /*data*/) {
  GstElementFactory* factory = gst_element_get_factory(element);
  if (factory == nullptr || GST_IS_BIN(element)) return;
  const std::string_view name = GST_OBJECT_NAME(factory);
  if (gst_element_factory_list_is_type(
          factory, GST_ELEMENT_FACTORY_TYPE_PARSER | GST_ELEMENT_FACTORY_TYPE_MEDIA_VIDEO))
    prefer_bitstream_range(element);
  if (gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DEMUXER)) defer_first_pull(element);
  if (name == "qtdemux") keep_short_tracks(element);
  if (name == "pngdec" && !gst_plugin_feature_check_version(GST_PLUGIN_FEATURE(factory), 1, 24, 0))
    refuse_16_bit_rgb(element);
}

void handle_unknown_type(GstElement* /*decodebin*/, GstPad* /*pad*/, GstCaps* caps, gpointer /*data*/) {
  print_notice(std::format("Left out: {}, which no installed plugin decodes", describe_track(caps)));
}

}  // namespace

bool is_pipe(const std::string& input) {
  std::error_code ignored;
  return input == "-" || fs::is_fifo(input, ignored);
}

std::string describe_track(const GstCaps* caps) {
  gst_pb_utils_init();
  const Owned<gchar> codec(gst_caps_is_fixed(caps) ? gst_pb_utils_get_codec_description(caps) : nullptr);
  return std::format("a track of {}", codec ? codec.get() : get_media_type(caps));
}

Decoder::Decoder(GstElement* pipeline, Settings settings)
    : settings_(std::move(settings)), bin_(add_element(pipeline, "bin")) {
  GstElement* decodebin = add_source();
  // Audio is copied after its parser. ssaparse would reduce SSA subtitles to plain text.
  const auto select = +[](GstElement*, GstPad*, GstCaps* caps, GstElementFactory* factory, Decoder* self) {
    // GStreamer 1.28's bins for VP8 and VP9 with alpha lose the last frame.
    if (g_str_has_suffix(GST_OBJECT_NAME(factory), "alphadecodebin") && !self->settings_.needs_alpha)
      return kSkip;
    const bool decodes = g_str_equal(GST_OBJECT_NAME(factory), "ssaparse") ||
                         (get_media_type(caps).starts_with("audio/") &&
                          gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DECODER));
    return decodes && self->settings_.should_copy(caps) ? kExpose : kTry;
  };
  // Parsed audio needs no decoder to be installed.
  const auto should_continue = +[](GstElement*, GstPad*, GstCaps* caps, Decoder* self) -> gboolean {
    gboolean is_framed = FALSE;
    int channel_count = 0;
    return !get_media_type(caps).starts_with("audio/") ||
           !gst_structure_get(gst_caps_get_structure(caps, 0), "framed", G_TYPE_BOOLEAN, &is_framed,
                              "channels", G_TYPE_INT, &channel_count, nullptr) ||
           !is_framed || !self->settings_.should_copy(caps);
  };
  const auto pad_added = +[](GstElement*, GstPad* pad, Decoder* self) {
    catch_to_bus(self->bin_, [&] { self->handle_pad_added(pad); });
  };
  const auto no_more_pads =
      +[](GstElement*, Decoder* self) { catch_to_bus(self->bin_, [&] { self->handle_no_more_pads(); }); };
  g_signal_connect(decodebin, "autoplug-select", G_CALLBACK(select), this);
  g_signal_connect(decodebin, "autoplug-continue", G_CALLBACK(should_continue), this);
  g_signal_connect(decodebin, "pad-added", G_CALLBACK(pad_added), this);
  g_signal_connect(decodebin, "no-more-pads", G_CALLBACK(no_more_pads), this);
  g_signal_connect(decodebin, "unknown-type", G_CALLBACK(handle_unknown_type), nullptr);
  g_signal_connect(decodebin, "deep-element-added", G_CALLBACK(handle_element_added), nullptr);
}

// Returns the decodebin or uridecodebin.
GstElement* Decoder::add_source() {
  const std::string& input = settings_.input;
  const std::string& camera_caps = settings_.camera_caps;
  if (input != "test" && !is_camera(input)) {
    GstElement* decodebin = add_element(bin_, "uridecodebin");
    g_object_set(decodebin, "uri", get_uri(input).c_str(), nullptr);
    return decodebin;
  }
  // The camera's caps exclude DMABuf, which v4l2src prefers and the elements cannot map.
  GstElement* source = add_bin(
      bin_, input == "test"
                ? "videotestsrc is-live=true num-buffers=30 horizontal-speed=2 ! "
                  "video/x-raw,format={I420,YUY2,GRAY16_LE},width=640,height=360 ! capsfilter name=selection"
                : "v4l2src name=camera ! video/x-raw;image/jpeg;video/x-h264;video/x-h265 ! capsfilter "
                  "name=selection");
  if (input != "test") g_object_set(get_child(source, "camera"), "device", input.c_str(), nullptr);
  if (!camera_caps.empty()) {
    const Owned<GstCaps> caps(gst_caps_from_string(camera_caps.c_str()));
    if (!caps) throw Error(std::format("--camera-caps: cannot parse \"{}\"", camera_caps));
    g_object_set(get_child(source, "selection"), "caps", caps.get(), nullptr);
  }
  GstElement* decodebin = add_element(bin_, "decodebin");
  gst_element_link(source, decodebin);
  return decodebin;
}

// A muxer needs all its pads before any data, and each RTSP stream appears on its own thread.
void Decoder::handle_pad_added(GstPad* pad) {
  const std::lock_guard lock(mutex_);
  if (is_linked_) throw Error("the set of tracks changes within the stream");
  GstPad* ghost = gst_ghost_pad_new(nullptr, pad);
  gst_pad_set_active(ghost, TRUE);
  gst_pad_sticky_events_foreach(
      pad,
      [](GstPad* /*pad*/, GstEvent** event, gpointer target) -> gboolean {
        gst_pad_store_sticky_event(GST_PAD(target), *event);
        return TRUE;
      },
      ghost);
  gst_element_add_pad(bin_, ghost);
  pads_.push_back(ghost);
  blocking_probes_.push_back(
      gst_pad_add_probe(ghost, GST_PAD_PROBE_TYPE_BLOCK_DOWNSTREAM, nullptr, nullptr, nullptr));
}

void Decoder::handle_no_more_pads() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_linked_, true)) return;
  settings_.link_tracks(pads_);
  for (size_t i = 0; i < pads_.size(); ++i) {
    if (!gst_pad_is_linked(pads_[i]))
      add_probe(pads_[i], GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM,
                [](GstPadProbeInfo*) { return GST_PAD_PROBE_DROP; });
    gst_pad_remove_probe(pads_[i], blocking_probes_[i]);
  }
}

}  // namespace transcode
