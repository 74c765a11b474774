#include <gst/app/gstappsink.h>

#include <map>
#include <sstream>

#include "elements/fixture.h"
#include "hevc/color_reader.h"

namespace cudafilters::test::dolby_vision_test {
namespace {

constexpr const char* kProfile5Clip = "hdr/dolby_vision_5_sparks.mp4";

std::string get_source(const std::string& name) {
  return "filesrc location=\"" + get_sample_path(name) + "\" ! ";
}

// The numbers of each frame's fields, in the order in which ffprobe prints them. A fraction is two numbers.
using Fields = std::map<std::string, std::vector<double>>;

// Returns the standard output of `program`, which gets the sample `name` as input and then `options`.
std::string run_ffmpeg_tool(const std::string& program, const std::string& name, const std::string& options) {
  const std::string command = program + " -v error -i " +
                              Owned<gchar>(g_shell_quote(get_sample_path(name).c_str())).get() + " " +
                              options;
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(
      popen(command.c_str(), "r"), pclose);  // NOLINT(bugprone-command-processor): the path is quoted
  std::string output;
  for (int byte = 0; (byte = getc_unlocked(pipe.get())) != EOF;) output += static_cast<char>(byte);
  return output;
}

Picture read_with_ffmpeg(const std::string& name, Size size) {
  Picture picture("RGBA64_LE", size.width, size.height);
  const std::string bytes = run_ffmpeg_tool("ffmpeg", name, "-nostdin -pix_fmt rgba64le -f rawvideo -");
  if (bytes.size() != size_t{8} * size.width * size.height) throw Error("ffmpeg could not decode " + name);
  std::ranges::copy(bytes, picture.bytes().begin());
  return picture;
}

std::vector<Fields> run_ffprobe(const std::string& name) {
  std::istringstream lines(run_ffmpeg_tool("ffprobe", name, "-select_streams v -show_frames"));
  std::vector<Fields> frames;
  for (std::string line; std::getline(lines, line);) {
    if (line == "[FRAME]") frames.emplace_back();
    const std::string key = line.substr(0, line.find('='));
    std::ranges::replace(line, '/', ' ');
    std::istringstream numbers(line.substr(line.find('=') + 1));
    for (double number = 0; numbers >> number;)
      frames.back()[key.ends_with("_coef") || key == "mmr_constant" ? "coefficients" : key].push_back(number);
  }
  return frames;
}

void expect_equal_curves(const DolbyVision& mapping, Fields& expected) {
  std::vector<double> pivots;
  std::vector<double> coefficients;
  for (const ReshapingCurve& curve : mapping.curves) {
    for (const float pivot : std::span(curve.pivots, curve.piece_count + 1))
      pivots.push_back(std::round(pivot * 1023));
    for (const ReshapingCurve::Piece& piece : std::span(curve.pieces, curve.piece_count)) {
      coefficients.push_back(piece.constant);
      for (const auto& row : std::span(piece.coefficients, piece.order))
        coefficients.insert(coefficients.end(), row, row + (piece.is_mmr ? 7 : 1));
    }
  }
  for (double& value : expected["coefficients"])
    value = static_cast<float>(std::ldexp(value, -static_cast<int>(expected["coef_log2_denom"][0])));
  EXPECT_EQ(pivots, expected["pivots"]);
  EXPECT_EQ(coefficients, expected["coefficients"]);
}

void expect_equal_matrices(const DolbyVision& mapping, Fields& expected) {
  const auto get = [&](const char* key, size_t i) { return expected[key][2 * i] / expected[key][2 * i + 1]; };
  // Hunt, Pointer and Estévez's LMS for BT.2020's primaries.
  constexpr double kBt2020ToLms[3][3] = {
      {0.44080, 0.53533, 0.02383}, {0.16199, 0.75867, 0.07935}, {0, 0.02577, 0.97423}};
  Color offset{};
  for (int i = 0; i < 9; ++i) {
    EXPECT_EQ(mapping.to_signal.row[i / 3][i % 3], get("ycc_to_rgb_matrix", i));
    offset[i % 3] = static_cast<float>(get("ycc_to_rgb_offset", i % 3) * 1024 / 1023);
    double lms = 0;
    for (int k = 0; k < 3; ++k) lms += kBt2020ToLms[i / 3][k] * mapping.to_bt2020.row[k][i % 3];
    EXPECT_NEAR(lms, get("rgb_to_lms_matrix", i), 3e-4);
  }
  for (const float signal : mapping.to_signal(offset).c) EXPECT_NEAR(signal, 0, 1e-6);
}

TEST(RpuParser, AgreesWithFfprobeOnEveryFrame) {
  CF_REQUIRE_SAMPLES();
  for (const std::string name :
       {kProfile5Clip, "hdr/dolby_vision_8_sparks.mp4", "hdr/hlg_dolby_vision_8_clouds.mp4"}) {
    HevcColorReader reader;
    std::map<GstClockTime, FrameColor> frames;
    for_each_sample(get_source(name) + "qtdemux ! video/x-h265 ! appsink name=out", [&](GstSample* sample) {
      GstBuffer* buffer = gst_sample_get_buffer(sample);
      std::vector<uint8_t> bytes(gst_buffer_get_size(buffer));
      gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
      if (frames.empty()) reader.set_caps(gst_sample_get_caps(sample));
      frames[GST_BUFFER_PTS(buffer)] = reader.read_access_unit(bytes);
      return true;
    });
    EXPECT_EQ(reader.get_base_layer(), name == kProfile5Clip ? BaseLayer::kDolbyVision5 : BaseLayer::kYCbCr);
    std::vector<Fields> expected = run_ffprobe(name);
    ASSERT_GE(frames.size(), expected.size());  // An edit list may hide the last frames
    ASSERT_FALSE(expected.empty());
    for (auto frame = frames.begin(); Fields& fields : expected) {
      const FrameColor& color = frame++->second;
      ASSERT_TRUE(color.dolby_vision) << name << ": " << color.rpu_error;
      expect_equal_curves(*color.dolby_vision, fields);
      expect_equal_matrices(*color.dolby_vision, fields);
      ASSERT_FALSE(HasFailure()) << name;
    }
  }
}

CF_INSTANTIATE_FOR_BACKENDS(DolbyVisionElement);

// The output is BT.2020 light with a 2.4 power, so it shows the RPU alone.
TEST_P(DolbyVisionElement, Frame200AfterASeekMatchesLibplacebo) {
  CF_REQUIRE_SAMPLES();
  if (!Owned<gchar>(g_find_program_in_path("ffmpeg"))) GTEST_SKIP() << "ffmpeg is not installed";
  const std::string description = get_source(kProfile5Clip) + "decodebin ! " + append_backend("cudatonemap") +
                                  "method=clip target-peak=10000 gamut-mode=clip ! "
                                  "video/x-raw,format=RGBA64_LE,colorimetry=1:1:5:7 ! appsink name=out";
  const Owned<GstElement> pipeline(
      GST_ELEMENT(gst_object_ref_sink(gst_parse_launch(description.c_str(), nullptr))));
  gst_element_set_state(pipeline.get(), GST_STATE_PAUSED);
  gst_element_get_state(pipeline.get(), nullptr, nullptr, 60 * GST_SECOND);
  EXPECT_TRUE(gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME,
                                      static_cast<GstSeekFlags>(GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE),
                                      gst_util_uint64_scale(GST_SECOND, 200 * 1001 + 500, 60000)));
  const Owned<GstElement> sink(gst_bin_get_by_name(GST_BIN(pipeline.get()), "out"));
  const Owned<GstSample> sample(gst_app_sink_try_pull_preroll(GST_APP_SINK(sink.get()), 60 * GST_SECOND));
  const std::optional<Picture> out = sample ? std::optional(to_picture(sample.get())) : std::nullopt;
  gst_element_set_state(pipeline.get(), GST_STATE_NULL);
  if (!out) FAIL() << "No frame arrived";

  // GStreamer 1.22's pngdec cannot decode 16-bit RGB, so this goes through FFmpeg.
  const Picture expected =
      read_with_ffmpeg("hdr/libplacebo/dolby_vision_5_sparks_frame200_pq2020.png", {640, 360});
  for (int c = 0; c < 3; ++c) {
    const Channel errors = Channel::generate(expected.width(), expected.height(), [&](int x, int y) {
      const double signal = reference::nits_to_pq(10000 * std::pow(out->get_sample(c, x, y) / 65535.0, 2.4));
      return 1023 * std::abs(signal - expected.get_sample(c, x, y) / 65535.0);
    });
    EXPECT_LT(errors.get_mean(), 0.5) << c;
  }
}

TEST_P(DolbyVisionElement, DefaultBrightnessIsNearLibplacebos) {
  CF_REQUIRE_SAMPLES();
  for (const std::string name :
       {"hlg_colorchecker_1080p.mp4", "pq_hdr10plus_rooftop_1080p.mp4", "hlg_dolby_vision_8_clouds.mp4",
        "pq_hdr10plus_tos_s07.h265", "dolby_vision_8_sparks.mp4", "dolby_vision_5_sparks.mp4"}) {
    const auto get_luma = [](const Picture& rgb) {
      return Channel::generate(rgb.width(), rgb.height(), [&](int x, int y) {
        return 0.2126 * rgb.get_sample(0, x, y) + 0.7152 * rgb.get_sample(1, x, y) +
               0.0722 * rgb.get_sample(2, x, y);
      });
    };
    const auto get_bright_percentage = [](const Channel& luma) {
      return Channel::generate(luma.width, luma.height,
                               [&](int x, int y) { return luma.at(x, y) >= 240 ? 100 : 0; })
          .get_mean();
    };
    Channel actual;
    for_each_sample(get_source("hdr/" + name) + "decodebin ! " + append_backend("cudatonemap") +
                        "! video/x-raw,format=RGB,width=480,height=270 ! appsink name=out",
                    [&](GstSample* sample) {
                      actual = get_luma(to_picture(sample));
                      return false;
                    });
    const Channel expected =
        get_luma(load_sample("hdr/libplacebo/" + name.substr(0, name.rfind('.')) + ".png", "RGB"));
    EXPECT_NEAR(actual.get_mean(), expected.get_mean(), 10) << name;
    EXPECT_LE(get_bright_percentage(actual), get_bright_percentage(expected) + 2) << name;
  }
}

}  // namespace
}  // namespace cudafilters::test::dolby_vision_test
