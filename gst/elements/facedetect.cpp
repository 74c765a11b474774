#include "ops/facedetect/facedetect.h"

#include <format>

#include "core/error.h"
#include "elements/elements.h"
#include "meta/detection_marker.h"
#include "meta/orientation.h"
#include "meta/region_message.h"
#include "meta/regions.h"
#include "onnx/graph.h"

namespace cudafilters {
namespace {

struct FaceDetectSettings : FaceDetect::Settings {
  std::string model_location;
  int interval = 1;
  bool post_messages = false;
};

// Returns `model_location`, or if that is empty, the model in the first XDG data directory that has one.
std::string find_model(const std::string& model_location) {
  std::vector<std::string> paths;
  if (model_location.empty()) {
    constexpr const char* kRelativePath = "/cudafilters/yunet_n_dynamic.onnx";
    paths.push_back(g_get_user_data_dir() + std::string(kRelativePath));
    for (const char* const* directory = g_get_system_data_dirs(); *directory != nullptr; ++directory)
      paths.emplace_back(Owned<gchar>(g_build_filename(*directory, kRelativePath, nullptr)).get());
  } else {
    paths.push_back(model_location);
  }
  std::string searched_paths;
  for (const std::string& path : paths) {
    if (g_file_test(path.c_str(), G_FILE_TEST_EXISTS)) return path;
    searched_paths += (searched_paths.empty() ? "" : " or ") + path;
  }
  throw Error(
      std::format("The face model was not found at {}. Run cudafilters-download-model to install it{}",
                  Owned<gchar>(g_filename_display_name(searched_paths.c_str())).get(),
                  model_location.empty() ? ", or set model-location" : ", and leave model-location empty"));
}

std::shared_ptr<const facedetect::Network> load_network(const std::string& path) {
  try {
    return std::make_shared<facedetect::Network>(facedetect::import_network(onnx::read_file(path)));
  } catch (const Error& error) {
    throw Error(std::format(
        "Cannot load the face model {}: {}. cudafilters-download-model installs the supported model",
        Owned<gchar>(g_filename_display_name(path.c_str())).get(), error.what()));
  }
}

FaceDetect::Orientation to_orientation(GstVideoOrientationMethod method) {
  switch (method) {
    case GST_VIDEO_ORIENTATION_90R: return {true, true, false};
    case GST_VIDEO_ORIENTATION_180: return {false, true, true};
    case GST_VIDEO_ORIENTATION_90L: return {true, false, true};
    case GST_VIDEO_ORIENTATION_HORIZ: return {false, true, false};
    case GST_VIDEO_ORIENTATION_VERT: return {false, false, true};
    case GST_VIDEO_ORIENTATION_UL_LR: return {true, false, false};
    case GST_VIDEO_ORIENTATION_UR_LL: return {true, true, true};
    default: return {};
  }
}

class FaceDetectFilter : public OperationFilter<FaceDetect, FaceDetectSettings> {
 public:
  using OperationFilter::OperationFilter;

  static std::vector<Property> build_properties() {
    return PropertyTable<Settings>()
        .add_double("threshold", &Settings::threshold, 0, 1,
                    "Minimum score of a face; a lower value finds more faces and more false positives")
        .add_int("min-face-size", &Settings::min_face_size, 8, kMaxFrameSide,
                 "Height in pixels of the smallest face to search for; a larger value is faster")
        .add_int("interval", &Settings::interval, 1, 1000,
                 "Number of frames from one detection to the next; the frames between repeat the last result")
        .add_boolean("post-messages", &Settings::post_messages,
                     "Post an element message with each frame's faces")
        .set_mutable_ready()
        .add_string("model-location", &Settings::model_location,
                    "Path of the YuNet ONNX file; empty searches the XDG data directories")
        .build();
  }

  void start(const Device& device) override {
    network_ = load_network(find_model(get_latest_settings().model_location));
    OperationFilter::start(device);
    orientation_ = GST_VIDEO_ORIENTATION_IDENTITY;
    result_age_.reset();
  }

  void handle_sink_event(GstEvent* event) override {
    const Owned<GstPad> pad(gst_element_get_static_pad(get_element(), "sink"));
    const GstVideoOrientationMethod orientation = update_orientation(orientation_, pad.get(), event);
    const GstEventType type = GST_EVENT_TYPE(event);
    if (orientation != orientation_ || type == GST_EVENT_CAPS || type == GST_EVENT_SEGMENT)
      result_age_.reset();
    orientation_ = orientation;
  }

  void process(const FrameView& in, const FrameView& /*out*/, const Frame& /*frame*/) override {
    get_operation().process(in, network_, get_settings());
  }

  bool adds_metas() const override { return true; }

  void finish_frame(GstBuffer* out, const Frame& frame) override {
    if (!result_age_) {
      faces_ = get_operation().get_faces();
      result_age_ = 0;
    }
    for (const FaceDetect::Face& face : faces_) add_region_meta(out, kFaceLabel, face.area, face.score);
    add_detection_marker(get_element(), out, kFaceLabel,
                         {frame.out.descriptor.width, frame.out.descriptor.height});
    if (get_settings().post_messages)
      post_element_message(get_element(),
                           make_regions_message<FaceDetect::Face>("cudafacedetect", frame, faces_));
  }

 private:
  AccessRegion get_access_region(const Frame& frame, Settings& settings) override {
    if (result_age_ && ++*result_age_ < settings.interval) return AccessRegion::make_empty();
    result_age_.reset();
    const GstVideoInfo& info = frame.in.info;
    settings.orientation = to_orientation(orientation_);
    // With interlace-mode=alternate, a buffer has every second row.
    if (info.par_n > 0 && info.par_d > 0)
      settings.pixel_aspect_ratio =
          static_cast<double>(info.par_n) / info.par_d * frame.in.descriptor.height / info.height;
    return FaceDetect::get_access_region(frame.in.descriptor);
  }

  std::shared_ptr<const facedetect::Network> network_;
  GstVideoOrientationMethod orientation_ = GST_VIDEO_ORIENTATION_IDENTITY;
  std::vector<FaceDetect::Face> faces_;
  std::optional<int> result_age_;  // Frames since faces_ were detected; nullopt if they are stale
};

}  // namespace

const ElementInfo kFaceDetectElement{
    .name = "cudafacedetect",
    .type_name = "GstCudaFaceDetect",
    .long_name = "CUDA face detector",
    .description = "Detects faces, and attaches them to the frames as regions",
    .build_properties = FaceDetectFilter::build_properties,
    .create_filter = create_filter<FaceDetectFilter>,
};

}  // namespace cudafilters
