#include "options.h"

#include "gst_util.h"

namespace transcode {
namespace {

constexpr int kMaxFrameSide = 16384;

void check_range(const char* option, int value, int min_value, int max_value) {
  if (value < min_value || value > max_value)
    throw Error(std::format("{} must be from {} to {}, not {}", option, min_value, max_value, value));
}

std::vector<Assignment> parse_assignments(const char* option, gchar** arguments) {
  std::vector<Assignment> assignments;
  for (; arguments != nullptr && *arguments != nullptr; ++arguments) {
    const std::string text = *arguments;
    const size_t equals = text.find('=');
    const size_t dot = text.find('.');
    if (equals == std::string::npos || dot > equals)
      throw Error(std::format("{} takes ELEMENT.NAME=VALUE, not \"{}\"", option, text));
    assignments.push_back(
        {text.substr(0, dot), text.substr(dot + 1, equals - dot - 1), text.substr(equals + 1)});
  }
  return assignments;
}

void parse_size(const std::string& text, Options& options) {
  const size_t separator = text.find('x');
  const auto parse_side = [&](const std::string& side) {
    guint64 value = 0;
    if (separator == std::string::npos || text == "x" ||
        (!side.empty() && !g_ascii_string_to_unsigned(side.c_str(), 10, 1, kMaxFrameSide, &value, nullptr))) {
      throw Error(std::format("--size takes WIDTHxHEIGHT, WIDTHx or xHEIGHT, from 1 to {}, not \"{}\"",
                              kMaxFrameSide, text));
    }
    return static_cast<int>(value);
  };
  options.width = parse_side(text.substr(0, separator));
  options.height = parse_side(text.substr(separator + 1));
}

}  // namespace

Options parse_options(char** argv) {
  Options options;
  // These strings live until the process exits. G_OPTION_ARG_FILENAME passes any bytes, whatever the locale.
  static gchar *filter, *size, *codec, *sink, *camera_caps, **properties, **extra_inputs, **operands;
  gboolean strip_metadata = FALSE;
  int counts_row = G_MININT;
  const GOptionEntry entries[] = {
      {"filter", 0, 0, G_OPTION_ARG_FILENAME, &filter, "The video filter, in gst-launch-1.0 syntax", "CHAIN"},
      {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &properties,
       "Set a property of a named element of the filter", "ELEMENT.PROPERTY=VALUE"},
      {"extra-input", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &extra_inputs,
       "Link the video of another input to a pad of the filter", "ELEMENT.PAD=INPUT"},
      {"size", 0, 0, G_OPTION_ARG_FILENAME, &size, "Scale to square pixels; either side may be omitted",
       "WIDTHxHEIGHT"},
      {"codec", 0, 0, G_OPTION_ARG_FILENAME, &codec, "h264, h265 or vp9; default: the first available",
       "CODEC"},
      {"quality", 0, 0, G_OPTION_ARG_INT, &options.quality, "From 0 to 100; default: 75", "QUALITY"},
      {"strip-metadata", 0, 0, G_OPTION_ARG_NONE, &strip_metadata,
       "Write no tags but the language, no chapters and no second video track", nullptr},
      {"sink", 0, 0, G_OPTION_ARG_FILENAME, &sink, "Without OUTPUT, send the frames here; default: a window",
       "CHAIN"},
      {"camera-caps", 0, 0, G_OPTION_ARG_FILENAME, &camera_caps,
       "Select a camera's format, size or frame rate", "CAPS"},
      {"counts-row", 0, 0, G_OPTION_ARG_INT, &counts_row, "Read YUY2 as 16-bit grey, from this row down",
       "ROW"},
      {"timeout", 0, 0, G_OPTION_ARG_INT, &options.timeout_seconds,
       "Fail after this long without data, except from a pipe; default: 30", "SECONDS"},
      {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, nullptr, "INPUT [OUTPUT]"},
      {}};
  const std::unique_ptr<GOptionContext, decltype(&g_option_context_free)> context(
      g_option_context_new(nullptr), g_option_context_free);
  g_option_context_set_summary(context.get(),
                               "Filters the video of INPUT and keeps its other tracks.\n"
                               "INPUT is a file, a pipe, - for standard input, a URI, a camera or \"test\".\n"
                               "OUTPUT ends in .mp4, .mov, .mkv, .webm, .png or .jpg.");
  g_option_context_add_main_entries(context.get(), entries, nullptr);
  g_option_context_add_group(context.get(), gst_init_get_option_group());
  int argc = static_cast<int>(g_strv_length(argv));
  GError* error = nullptr;
  if (!g_option_context_parse(context.get(), &argc, &argv, &error))
    throw Error(Owned<GError>(error)->message);

  if (operands == nullptr || g_strv_length(operands) > 2) throw Error("Expected INPUT [OUTPUT]; see --help");
  options.input = operands[0];
  if (operands[1] != nullptr) options.output = operands[1];
  if (filter != nullptr) options.filter = filter;
  if (size != nullptr) parse_size(size, options);
  if (codec != nullptr) options.codec = codec;
  if (sink != nullptr) options.sink = sink;
  if (sink != nullptr && !options.output.empty()) throw Error("Give either OUTPUT or --sink, not both");
  // Without a display, autovideosink discards the frames or crashes in DirectFB.
  if (sink == nullptr && options.output.empty() && !g_getenv("DISPLAY") && !g_getenv("WAYLAND_DISPLAY"))
    throw Error("There is no display for a window; give OUTPUT or --sink");
  if (counts_row != G_MININT) {
    check_range("--counts-row", counts_row, 0, kMaxFrameSide);
    options.counts_row = counts_row;
  }
  if (camera_caps != nullptr) options.camera_caps = camera_caps;
  options.properties = parse_assignments("--set", properties);
  options.extra_inputs = parse_assignments("--extra-input", extra_inputs);
  options.strip_metadata = strip_metadata;
  check_range("--quality", options.quality, 0, 100);
  check_range("--timeout", options.timeout_seconds, 1, 86400);
  return options;
}

}  // namespace transcode
