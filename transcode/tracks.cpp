#include "tracks.h"

#include <gst/audio/audio.h>

#include "decoding.h"

namespace transcode {
namespace {

bool is_adts(const GstCaps* caps) { return get_string_field(caps, "stream-format") == "adts"; }

// Returns the caps of the compressed audio that `pad` was decoded from, or null if it was stored as PCM.
Owned<GstCaps> find_compressed_audio_caps(GstPad* decoded) {
  for (Owned<GstPad> pad = get_upstream_pad(decoded); pad; pad = get_upstream_pad(pad.get())) {
    if (GST_OBJECT_PARENT(pad.get()) == nullptr || !GST_IS_AUDIO_DECODER(GST_OBJECT_PARENT(pad.get())))
      continue;
    return get_caps(GST_AUDIO_DECODER_SINK_PAD(GST_OBJECT_PARENT(pad.get())));
  }
  return nullptr;
}

// Demuxers give text as Pango markup, and muxers take plain UTF-8.
GstPad* append_markup_remover(GstElement* bin, GstPad* track) {
  GstElement* label = add_bin(bin, "capssetter caps=text/x-raw,format=utf8");
  add_probe(get_pad(label, "src"), GST_PAD_PROBE_TYPE_BUFFER, [](GstPadProbeInfo* probe) {
    const Owned<GstBuffer> buffer(GST_PAD_PROBE_INFO_BUFFER(probe));
    std::string markup(gst_buffer_get_size(buffer.get()), '\0');
    gst_buffer_extract(buffer.get(), 0, markup.data(), markup.size());
    markup.resize(std::min(markup.find('\0'), markup.size()));

    GMarkupParser parser{};
    parser.text = [](GMarkupParseContext*, const gchar* text, gsize size, gpointer result, GError**) {
      static_cast<std::string*>(result)->append(text, size);
    };
    std::string text;
    GMarkupParseContext* context = g_markup_parse_context_new(&parser, GMarkupParseFlags{}, &text, nullptr);
    if (!g_markup_parse_context_parse(context, ("<p>" + markup + "</p>").c_str(), -1, nullptr)) text = markup;
    g_markup_parse_context_free(context);

    GstBuffer* plain = gst_buffer_new_memdup(text.data(), text.size());
    gst_buffer_copy_into(plain, buffer.get(), GST_BUFFER_COPY_METADATA, 0, -1);
    probe->data = plain;
    return GST_PAD_PROBE_OK;
  });
  return append_element(track, label);
}

GstTagList* select_tags(const GstTagList* tags, bool strip_metadata) {
  GstTagList* selected = gst_tag_list_copy(tags);
  for (int i = 0; i < gst_tag_list_n_tags(tags); ++i) {
    const char* name = gst_tag_list_nth_tag_name(tags, i);
    // A cover image would show the picture without the filter.
    const bool is_attachment = gst_tag_get_type(name) == GST_TYPE_SAMPLE;
    if (is_attachment && !g_str_has_prefix(name, "private-"))
      print_notice("Left out: cover images and attachments");
    // The frames have been rotated already.
    if (is_attachment || g_str_equal(name, GST_TAG_IMAGE_ORIENTATION) ||
        (strip_metadata && !g_str_equal(name, GST_TAG_LANGUAGE_CODE)))
      gst_tag_list_remove_tag(selected, name);
  }
  return selected;
}

}  // namespace

bool can_copy_track(const GstCaps* caps, const Container& container, const Options& options) {
  const std::string type = get_media_type(caps);
  if (!type.starts_with("audio/") && !container.has_subtitles) return false;
  // The stream headers of these codecs contain tags and pictures.
  const bool embeds_tags = type == "audio/x-flac" || type == "audio/x-vorbis" || type == "audio/x-speex" ||
                           type == "application/x-ass" || type == "application/x-ssa";
  if (embeds_tags && options.strip_metadata) return false;
  const Owned<GstCaps> stored(gst_caps_copy(caps));
  if (is_adts(caps)) gst_caps_set_simple(stored.get(), "stream-format", G_TYPE_STRING, "raw", nullptr);
  return template_accepts(container.muxer, stored.get());
}

GstPad* append_track_converter(GstElement* bin, GstPad* track, const Container& container) {
  const Owned<GstCaps> caps = get_caps(track);
  const std::string type = get_media_type(caps.get());
  if (type == "audio/x-raw") {
    const Owned<GstCaps> compressed = find_compressed_audio_caps(track);
    if (!compressed && template_accepts(container.muxer, caps.get())) return track;
    print_notice(std::format("Re-encoding {}", describe_track(compressed ? compressed.get() : caps.get())));
    return append_element(
        track, add_bin(bin, std::format("audioconvert ! audioresample ! {}", container.audio_encoder)));
  }
  if (type.starts_with("audio/"))
    return is_adts(caps.get()) ? append_element(track, add_bin(bin, "aacparse")) : track;
  if (!container.has_subtitles) return nullptr;
  if (type == "text/x-raw" && get_string_field(caps.get(), "format") == "pango-markup")
    return append_markup_remover(bin, track);
  return template_accepts(container.muxer, caps.get()) ? track : nullptr;
}

void filter_tags(GstPad* pad, const Options& options) {
  add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [&options](GstPadProbeInfo* probe) {
    GstEvent* event = GST_PAD_PROBE_INFO_EVENT(probe);
    if (GST_EVENT_TYPE(event) == GST_EVENT_TOC && options.strip_metadata) return GST_PAD_PROBE_DROP;
    if (GST_EVENT_TYPE(event) != GST_EVENT_TAG) return GST_PAD_PROBE_OK;
    GstTagList* tags = nullptr;
    gst_event_parse_tag(event, &tags);
    replace_event(probe, gst_event_new_tag(select_tags(tags, options.strip_metadata)));
    return GST_PAD_PROBE_OK;
  });
}

}  // namespace transcode
