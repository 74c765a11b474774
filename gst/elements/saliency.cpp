#include "ops/saliency/saliency.h"

#include <algorithm>

#include "caps/colorimetry.h"
#include "caps/crop_size.h"
#include "caps/format_field.h"
#include "elements/elements.h"
#include "meta/label_filter.h"
#include "meta/region_message.h"
#include "meta/regions.h"
#include "ops/reframe/bar_detector.h"
#include "ops/reframe/reframer.h"
#include "ops/reframe/window_renderer.h"

namespace cudafilters {
namespace {

struct SaliencySettings : Saliency::Settings, Reframer::Settings {
  std::string roi_types = kFaceLabel;
  bool post_messages = false;
  AspectRatio aspect_ratio{9, 16};
  uint64_t look_ahead_ns = 0;
};

// Returns the largest distinct detections that `labels` selects, up to Saliency::kMaxObjectCount.
std::vector<DetectedObject> read_objects(GstBuffer* buffer, const LabelFilter& labels) {
  static const LabelFilter face_label(kFaceLabel);
  std::vector<DetectedObject> objects;
  for (const Detection& detection : get_detections(buffer)) {
    const DetectedObject object{detection.area, face_label.matches(detection.label), detection.score};
    if (labels.matches(detection.label) && !std::ranges::contains(objects, object)) objects.push_back(object);
  }
  std::ranges::stable_sort(objects, std::greater(), [](const DetectedObject& object) {
    return int64_t{object.area.width} * object.area.height;
  });
  objects.resize(min<size_t>(objects.size(), Saliency::kMaxObjectCount));
  return objects;
}

class SaliencyFilter : public OperationFilter<Saliency, SaliencySettings> {
 public:
  using OperationFilter::OperationFilter;
  using Output = Saliency::Output;

  static std::vector<Property> build_properties() {
    return PropertyTable<Settings>()
        .add_double("intensity-weight", &Settings::intensity_weight, 0, 100,
                    "Weight of intensity contrast; 0 disables this feature")
        .add_double("color-weight", &Settings::color_weight, 0, 100,
                    "Weight of colour contrast; 0 disables this feature")
        .add_double("orientation-weight", &Settings::orientation_weight, 0, 100,
                    "Weight of orientation contrast; 0 disables this feature")
        .add_double(
            "corner-weight", &Settings::corner_weight, 0, 100,
            "Weight of the corner response (fine detail in all orientations); 0 disables this feature")
        .add_double("flicker-weight", &Settings::flicker_weight, 0, 100,
                    "Weight of the difference between consecutive frames; 0 disables this feature")
        .add_double("motion-weight", &Settings::motion_weight, 0, 100,
                    "Weight of motion contrast; 0 disables this feature")
        .add_double("region-weight", &Settings::region_weight, 0, 100,
                    "Peak of a detection with a score of 1, relative to the peak of the other features; 0 "
                    "ignores detections")
        .add_string("roi-types", &Settings::roi_types,
                    "Labels of the detections that steer the map and the crop, as face,person or "
                    "<face,person>; empty selects all labels")
        .add_enum(
            "normalization", &Settings::normalization, "Normalization",
            "Normalisation operator, which promotes feature maps with one dominant peak",
            {{"max",
              "Weight each map by the difference between its global maximum and its other local maxima"},
             {"iterative", "Iterate a difference of Gaussians, which gives sparser maps"}})
        .add_double("center-bias", &Settings::center_bias, 0, 1,
                    "Strength of the bias toward the frame's centre")
        .add_double("map-blur", &Settings::map_blur, 0, 0.25,
                    "Standard deviation of the saliency map's blur, as a fraction of the frame's longer side")
        .add_int("max-regions", &Settings::max_regions, 0, Saliency::kMaxRegionCount,
                 "Maximum number of regions attached to a buffer")
        .add_double("threshold", &Settings::threshold, 0, 1,
                    "Minimum saliency of a region, as a fraction of the map's maximum")
        .add_boolean("post-messages", &Settings::post_messages,
                     "Post an element message with each frame's regions and crop")
        .add_double("dead-zone", &Settings::dead_zone, 0, 1,
                    "Range within which a subject that is not a detection can move without moving the crop, "
                    "as a fraction of the frame size")
        .add_double("max-pan-speed", &Settings::max_pan_speed, 0, 100,
                    "Maximum speed of the crop, in frame widths or heights per second")
        .add_duration("min-shot-time", &Settings::min_shot_time_ns,
                      "Minimum time between the crop's cuts to another subject, in nanoseconds")
        .add_duration("smoothing-time", &Settings::smoothing_time_ns,
                      "Time constant of the moving average of the saliency map, in nanoseconds; 0 disables "
                      "temporal smoothing")
        .set_mutable_ready()
        .add_enum("output", &Settings::output, "SaliencyOutput", "Content of the output frames",
                  {{"map", "The saliency map in greyscale"},
                   {"overlay", "The input with a heat map and bounding boxes"},
                   {"passthrough", "The unmodified input, with region metas"},
                   {"crop", "A crop that frames the subject"}})
        .add_fraction(
            "aspect-ratio", &Settings::aspect_ratio, 100,
            "Display aspect ratio of the crop (width/height), unless downstream fixes both width and height")
        .add_duration("look-ahead", &Settings::look_ahead_ns,
                      "Time by which output=crop delays frames to plan its path, in nanoseconds",
                      kMaxLookAheadNs)
        .build();
  }

  void transform_caps(GstPadDirection direction, const GstStructure* structure,
                      GstCaps* caps) const override {
    const Settings current_settings = get_latest_settings();
    if (current_settings.output == Output::kCrop)
      return append_crop_caps(direction, structure, current_settings.aspect_ratio, caps);
    const Owned<GstStructure> transformed(gst_structure_copy(structure));
    if (current_settings.output == Output::kMap) remove_color_fields(transformed.get());
    Filter::transform_caps(direction, transformed.get(), caps);
    if (current_settings.output != Output::kMap) return;
    if (direction == GST_PAD_SINK) {
      append_with_format(caps, transformed.get(), "GRAY8");
    } else if (is_format_allowed(structure, "GRAY8")) {
      gst_structure_remove_field(transformed.get(), "format");
      Filter::transform_caps(direction, transformed.get(), caps);
    }
  }

  void fixate_caps(const GstStructure* in, GstStructure* out) const override {
    const Settings current_settings = get_latest_settings();
    if (current_settings.output == Output::kCrop) fixate_crop_size(in, current_settings.aspect_ratio, out);
    if (current_settings.output == Output::kMap)
      fixate_sdr_colorimetry(in, is_hdr(parse_colorimetry(in).transfer), out);
  }

  void start(const Device& device) override {
    OperationFilter::start(device);
    executor_ = &device.get_executor();
    renderer_.emplace(*executor_);
    bar_detector_ = {};
    reframer_ = {};
    pending_frames_.clear();
    current_frame_ = {};
  }

  void stop() override {
    renderer_.reset();
    OperationFilter::stop();
  }

  uint64_t get_look_ahead_ns() const override {
    const Settings current_settings = get_latest_settings();
    return current_settings.output == Output::kCrop ? current_settings.look_ahead_ns : 0;
  }

  void read_metas(GstBuffer* buffer, const StreamFormat& /*format*/, uint64_t /*delta_ns*/) override {
    const Settings& settings = get_settings();
    if (settings.roi_types != roi_types_text_) label_filter_ = LabelFilter(settings.roi_types);
    roi_types_text_ = settings.roi_types;
    pending_frames_.push_back({.objects = settings.region_weight > 0 ? read_objects(buffer, label_filter_)
                                                                     : std::vector<DetectedObject>(),
                               .result = {}});
  }

  bool needs_analysis() const override { return true; }
  void analyze(const FrameView& in, FrameTime time) override {
    analyze_for_crop(in, time, pending_frames_.back());
  }

  void dequeue_frame() override {
    // The reframer still has a frame that was analysed and then dropped.
    if (current_frame_.is_in_reframer) reframer_.drop_frame();
    current_frame_ = std::move(pending_frames_.front());
    pending_frames_.pop_front();
  }

  void process(const FrameView& in, const FrameView& out, const Frame& frame) override {
    if (get_settings().output == Output::kCrop) return process_crop(in, out, frame);
    // Later frames use the bars of their predecessor, which saves a synchronization.
    if (frame.time.reset_history) update_bars(in, frame.time, run_model(in, frame.time, current_frame_));
    get_operation().process(in, out, get_settings(), frame.time, get_hints(in, current_frame_));
    window_ = Window::from_rect(in.get_bounds());
  }

  bool adds_metas() const override { return true; }

  Window get_output_window(const Frame& /*frame*/) const override { return window_; }

  void finish_frame(GstBuffer* out, const Frame& frame) override {
    const bool is_crop = get_settings().output == Output::kCrop;
    const Saliency::Result& result = is_crop ? current_frame_.result : get_operation().get_result();
    if (!is_crop) update_bars(frame.in.get_descriptor(frame.buffer), frame.time, result);
    for (int i = 0; i < result.count; ++i)
      add_region_meta(out, kSalientLabel, result.regions[i].area, result.regions[i].score);
    if (get_settings().post_messages) post_result_message(result, frame);
  }

 private:
  struct FrameState {
    std::vector<DetectedObject> objects;
    Saliency::Result result;  // For output=crop
    bool is_in_reframer = false;
  };

  AccessRegion get_access_region(const Frame& frame, Settings& settings) override {
    return Saliency::get_access_region(frame.in.descriptor, frame.out.descriptor, settings);
  }

  SaliencyHints get_hints(const FrameView& in, const FrameState& state) const {
    return {.objects = state.objects, .picture_area = bar_detector_.get_picture_area(in)};
  }

  // Runs the model without writing an output, and waits for its result.
  Saliency::Result run_model(const FrameView& in, FrameTime time, const FrameState& state) {
    Saliency::Settings settings = get_settings();
    settings.output = Output::kCrop;
    get_operation().process(in, in, settings, time, get_hints(in, state));
    executor_->synchronize();
    return get_operation().get_result();
  }

  // Returns whether the picture area has changed.
  bool update_bars(const FrameView& in, FrameTime time, const Saliency::Result& result) {
    return !result.is_flash &&
           bar_detector_.update(in, get_operation().get_line_levels(), time.delta_ns, result.has_scene_cut);
  }

  void analyze_for_crop(const FrameView& in, FrameTime time, FrameState& state) {
    state.result = run_model(in, time, state);
    const bool has_scene_cut = state.result.has_scene_cut;
    if (update_bars(in, time, state.result)) state.result = run_model(in, time, state);
    reframer_.push_frame(
        {.delta_ns = time.delta_ns,
         .picture_area = bar_detector_.get_picture_area(in),
         .has_scene_cut = has_scene_cut,
         .objects = state.objects,
         .salient_subject = state.result.has_subject ? std::optional(state.result.subject) : std::nullopt});
    state.is_in_reframer = true;
  }

  void process_crop(const FrameView& in, const FrameView& out, const Frame& frame) {
    if (!current_frame_.is_in_reframer) analyze_for_crop(in, frame.time, current_frame_);
    current_frame_.is_in_reframer = false;
    const double aspect_ratio = get_window_aspect_ratio(frame.in, frame.out);
    window_ =
        renderer_->render(in, out, reframer_.pop_window(aspect_ratio, get_settings()),
                          {.input_siting = frame.in.chroma_siting, .output_siting = frame.out.chroma_siting});
  }

  void post_result_message(const Saliency::Result& result, const Frame& frame) const {
    Owned<GstStructure> message = make_regions_message(
        "cudasaliency", frame, std::span<const Saliency::Region>(result.regions, result.count));
    gst_structure_set(message.get(), "crop", GST_TYPE_STRUCTURE,
                      make_rect_structure("crop", window_.round()).get(), nullptr);
    post_element_message(get_element(), std::move(message));
  }

  Executor* executor_ = nullptr;
  std::optional<WindowRenderer> renderer_;
  std::string roi_types_text_;  // As last parsed
  LabelFilter label_filter_;
  BarDetector bar_detector_;
  Reframer reframer_;
  std::deque<FrameState> pending_frames_;
  FrameState current_frame_{};
  Window window_;  // Of the current frame
};

}  // namespace

const ElementInfo kSaliencyElement{
    .name = "cudasaliency",
    .type_name = "GstCudaSaliency",
    .long_name = "CUDA saliency",
    .description = "Detects salient regions, and annotates them or crops to them",
    .build_properties = SaliencyFilter::build_properties,
    .create_filter = create_filter<SaliencyFilter>,
};

}  // namespace cudafilters
