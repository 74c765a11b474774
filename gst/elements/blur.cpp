#include "ops/blur/blur.h"

#include "elements/elements.h"
#include "meta/region_selector.h"

namespace cudafilters {
namespace {

constexpr const char* kMaskPadName = "mask";
constexpr const char* kRequestPadNames[] = {kMaskPadName};
constexpr uint64_t kMaxMaskTimeoutNs = kSecond / 50;

// The first three values equal those of Blur::RegionMode.
enum class RegionModeProperty { kFrame, kInside, kOutside, kAuto };

struct BlurSettings : Blur::Settings, RegionSettings {
  RegionModeProperty region_mode_property = RegionModeProperty::kAuto;

  Blur::RegionMode resolve_region_mode(bool has_mask) const {
    if (region_mode_property != RegionModeProperty::kAuto)
      return static_cast<Blur::RegionMode>(region_mode_property);
    return has_selection() || has_mask ? Blur::RegionMode::kInside : Blur::RegionMode::kFrame;
  }
};

class BlurFilter : public OperationFilter<Blur, BlurSettings> {
 public:
  using OperationFilter::OperationFilter;

  static std::vector<Property> build_properties() {
    return PropertyTable<Settings>()
        .add_enum("method", &Settings::method, "BlurMethod", "Blur filter",
                  {{"gaussian", "Gaussian filter"},
                   {"exponential", "First-order recursive filter with the same standard deviation"},
                   {"pixelate", "Average square cells of twice sigma"},
                   {"fill", "Fill with black; the only method that removes all information"}})
        .add_double("sigma", &Settings::sigma, 0, 1000,
                    "Standard deviation in luma pixels; 0 disables the blur")
        .add_double("sigma-y", &Settings::sigma_y, -1, 1000,
                    "Vertical standard deviation in luma pixels; -1 uses sigma")
        .add_double("sharpen", &Settings::sharpen, 0, 10,
                    "Unsharp mask amount; a value above 0 sharpens instead of blurring")
        .add_enum(
            "region-mode", &Settings::region_mode_property, "RegionMode", "Area to blur",
            {{"frame", "Blur the whole frame"},
             {"inside", "Blur inside the regions"},
             {"outside", "Blur outside the regions"},
             {"auto", "Use inside if regions or roi-types is set or the mask pad exists, otherwise frame"}})
        .add_string(
            "regions", &Settings::regions,
            "Fixed rectangles in pixels, as <<x,y,width,height>,...>, used in addition to region metas")
        .add_string(
            "roi-types", &Settings::roi_types,
            "Labels of the detections to select, as face,person or <face,person>; empty selects all labels")
        .add_double("roi-margin", &Settings::roi_margin, 0, 10,
                    "Margin added to each side of a detected region, as a fraction of its size")
        .add_enum("shape", &Settings::shape, "RegionShape", "Shape of detected regions",
                  {{"rectangle", "The detection's box with its margin"},
                   {"ellipse", "The ellipse inscribed in that rectangle"}})
        .add_int("feather", &Settings::feather, 0, 1000, "Width of the transition around a region, in pixels")
        .add_double("roi-sigma", &Settings::roi_sigma, 0, 1,
                    "Minimum sigma inside regions, as a fraction of the largest region's shorter side")
        .add_duration("hold-time", &Settings::hold_time_ns,
                      "Time for which a region persists after its last detection, in nanoseconds; at least "
                      "two frames unless 0")
        .add_enum("on-missing", &Settings::on_missing, "OnMissing",
                  "Action of region-mode=inside on a frame without regions",
                  {{"none", "Pass the frame through unmodified"},
                   {"blur-frame", "Treat the whole frame as the region"}})
        .set_mutable_ready()
        .add_duration("look-ahead", &Settings::look_ahead_ns,
                      "Time by which frames are delayed, so that a region is covered that long before its "
                      "first detection, in nanoseconds",
                      kMaxLookAheadNs)
        .build();
  }

  void start(const Device& device) override {
    OperationFilter::start(device);
    selector_ = RegionSelector(get_element());
  }

  bool is_redacting() const override {
    const Settings current = get_latest_settings();
    return current.resolve_region_mode(mask_input_.get_pad().is_added()) != Blur::RegionMode::kFrame ||
           current.method == Blur::Method::kFill || current.method == Blur::Method::kPixelate;
  }

  void handle_sink_event(GstEvent* event) override { selector_.handle_event(event); }

  uint64_t get_look_ahead_ns() const override { return get_latest_settings().look_ahead_ns; }

  void read_metas(GstBuffer* buffer, const StreamFormat& format, uint64_t delta_ns) override {
    const bool is_using_regions =
        get_settings().resolve_region_mode(mask_input_.is_present()) != Blur::RegionMode::kFrame;
    selector_.push_frame(is_using_regions ? buffer : nullptr, format.descriptor.get_bounds(), delta_ns,
                         get_settings());
  }

  void dequeue_frame() override { selector_.advance(get_settings()); }

  void process(const FrameView& in, const FrameView& out, const Frame& /*frame*/) override {
    if (has_mask_) {
      const SecondaryInput::DeviceFrame mask = mask_input_.ensure_on_device();
      get_operation().set_mask(mask.view, mask.is_unchanged);
    }
    get_operation().process(in, out, get_settings(), selection_.regions, get_shapes());
  }

 private:
  AccessRegion get_access_region(const Frame& frame, Settings& settings) override {
    const bool has_mask_pad = mask_input_.is_present();
    settings.region_mode = settings.resolve_region_mode(has_mask_pad);
    // Half a frame period lets a mask from a parallel branch arrive, and cannot accumulate a backlog.
    const uint64_t mask_timeout_ns = min(frame.time.delta_ns / 2, kMaxMaskTimeoutNs);
    const bool has_mask_frame =
        has_mask_pad && mask_input_.select_current_frame(frame.running_time, mask_timeout_ns);
    has_mask_ = has_mask_frame && settings.region_mode != Blur::RegionMode::kFrame;

    const bool is_inside = settings.region_mode == Blur::RegionMode::kInside;
    selection_ = selector_.select_regions(settings, is_inside);
    const bool is_mask_missing = has_mask_pad && !has_mask_frame;
    const bool is_target_missing = is_inside && !selection_.has_target && !has_mask_;
    if (is_mask_missing) settings.on_missing = Blur::OnMissing::kBlurFrame;
    if (is_mask_missing || (is_target_missing && settings.on_missing == Blur::OnMissing::kBlurFrame))
      selection_ = {};
    return Blur::get_access_region(frame.in.get_descriptor(frame.buffer), settings, selection_.regions,
                                   get_shapes());
  }

  BlurShapes get_shapes() const { return {.corner_radii = selection_.corner_radii, .has_mask = has_mask_}; }

  SecondaryInput& mask_input_ = add_secondary_input(kMaskPadName);
  RegionSelector selector_{get_element()};
  RegionSelector::Selection selection_;
  bool has_mask_ = false;  // For the current frame
};

}  // namespace

const ElementInfo kBlurElement{
    .name = "cudablur",
    .type_name = "GstCudaBlur",
    .long_name = "CUDA blur",
    .description = "Blurs, sharpens or redacts the frame or regions of it",
    .build_properties = BlurFilter::build_properties,
    .create_filter = create_filter<BlurFilter>,
    .request_pad_names = kRequestPadNames,
};

}  // namespace cudafilters
