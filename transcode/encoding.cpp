#include "encoding.h"

#include <cmath>
#include <filesystem>

#include "gst_util.h"

namespace transcode {
namespace {

constexpr const char* kAacEncoder = "avenc_aac bitrate=192000";
constexpr const char* kOpusEncoder = "opusenc bitrate=160000";

// webmmux labels subtitles with a codec that WebM does not allow.
constexpr Container kContainers[] = {
    {".mp4", "mp4mux", kAacEncoder, true},     {".m4v", "mp4mux", kAacEncoder, true},
    {".mov", "qtmux", kAacEncoder, true},      {".mkv", "matroskamux", kOpusEncoder, true},
    {".webm", "webmmux", kOpusEncoder, false}, {".png", nullptr, nullptr, false},
    {".jpg", nullptr, nullptr, false},         {".jpeg", nullptr, nullptr, false}};

// In order of preference. The quantiser ranges give similar quality at the default of 75.
constexpr VideoEncoder kVideoEncoders[] = {
    {"h264", "nvh264enc", "rc-mode=constqp qp-const={0} ! h264parse", 51, 10},
    {"h264", "x264enc", "speed-preset=veryfast pass=qual quantizer={0} bitrate=2000000 ! h264parse", 50, 10,
     true},
    {"h264", "openh264enc", "qp-min={0} qp-max={0} ! h264parse", 51, 10},
    {"h265", "nvh265enc", "rc-mode=constqp qp-const={0} ! h265parse", 51, 10},
    {"h265", "x265enc", "speed-preset=veryfast log-level=error option-string=crf={0} ! h265parse", 51, 12},
    {"vp9", "vp9enc",
     "deadline=1 cpu-used=6 lag-in-frames=0 row-mt=true min-quantizer={0} max-quantizer={0} ! vp9parse", 63,
     2}};
constexpr VideoEncoder kPngEncoder{"png", "pngenc", "", 0, 0};
constexpr VideoEncoder kJpegEncoder{"jpeg", "jpegenc", "idct-method=float quality={0}", 60, 100};

}  // namespace

std::string VideoEncoder::get_description(int quality) const {
  const long quantizer = std::lround(std::lerp(worst_quantizer, best_quantizer, quality / 100.0));
  return std::format("{} {}", factory_name, std::vformat(arguments, std::make_format_args(quantizer)));
}

const Container& select_container(const std::string& output) {
  const std::string extension = std::filesystem::path(output).extension();
  for (const Container& container : kContainers) {
    if (g_ascii_strcasecmp(container.extension, extension.c_str()) == 0) return container;
  }
  throw Error(std::format("The extension of {} must be .mp4, .mov, .mkv, .webm, .png or .jpg", output));
}

const VideoEncoder& select_video_encoder(const Container& container, const std::string& codec) {
  if (container.muxer == nullptr) {
    if (!codec.empty()) throw Error(std::format("--codec does not apply to {} files", container.extension));
    return container.extension == std::string_view(".png") ? kPngEncoder : kJpegEncoder;
  }
  std::string available;
  for (const VideoEncoder& encoder : kVideoEncoders) {
    const Owned<GstCaps> caps(gst_caps_new_empty_simple(std::format("video/x-{}", encoder.codec).c_str()));
    if (!has_element(encoder.factory_name) || !template_accepts(container.muxer, caps.get())) continue;
    if (codec.empty() || codec == encoder.codec) return encoder;
    if (!available.contains(encoder.codec)) available += std::format(" {}", encoder.codec);
  }
  throw Error(std::format("No installed encoder writes {} to {} files. Available codecs:{}",
                          codec.empty() ? "video" : codec, container.extension,
                          available.empty() ? " none" : available));
}

}  // namespace transcode
