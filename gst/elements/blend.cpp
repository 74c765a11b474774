#include "ops/blend/blend.h"

#include "elements/elements.h"
#include "meta/region_follower.h"
#include "meta/region_selector.h"

namespace cudafilters {
namespace {

constexpr const char* kPatchPadName = "patch";
constexpr const char* kSecondaryPadNames[] = {kPatchPadName};
constexpr const char* kMaskPadName = "mask";
constexpr const char* kRequestPadNames[] = {kMaskPadName};

struct BlendSettings : Blend::Settings, RegionSettings {
  std::string follow;

  bool is_inpainting() const { return mode == Blend::Mode::kInpaint; }
  bool is_following() const { return !is_inpainting() && !follow.empty(); }

  // Returns the selection of the regions to fill, or of those to follow.
  RegionSettings get_region_settings() const {
    if (is_inpainting()) return *this;
    return {.regions = "",
            .roi_types = follow,
            .roi_margin = 0,
            .hold_time_ns = hold_time_ns,
            .label_property_name = "follow"};
  }
};

double get_pixel_aspect_ratio(const StreamFormat& format) {
  return format.info.par_n > 0 && format.info.par_d > 0
             ? static_cast<double>(format.info.par_n) / format.info.par_d
             : 1;
}

// Centres the patch on `region`, offset by xpos and ypos. It gets the region's size unless it has its own.
void position_patch(const Rect& region, const ImageView& patch, Blend::Settings& settings) {
  if (settings.width == 0 && settings.height == 0) {
    settings.width = min(region.width, kMaxFrameSide);
    settings.height = min(region.height, kMaxFrameSide);
  }
  const Rect placement = Blend::get_placement(patch, settings);
  settings.xpos = placement.x + region.x + (region.width - placement.width) / 2;
  settings.ypos = placement.y + region.y + (region.height - placement.height) / 2;
}

class BlendFilter : public OperationFilter<Blend, BlendSettings> {
 public:
  using OperationFilter::OperationFilter;

  static std::vector<Property> build_properties() {
    return PropertyTable<Settings>()
        .add_enum("mode", &Settings::mode, "BlendMode", "Guidance gradient field of the Poisson equation",
                  {{"normal", "Use the patch's gradients"},
                   {"mixed", "Use the larger of the patch's and the background's gradients"},
                   {"monochrome", "Use the gradients of the patch's luma"},
                   {"inpaint",
                    "Use no gradients and no patch: fill the regions and the mask from their surroundings"}})
        .add_enum("mask", &Settings::mask, "BlendMask", "Criterion that selects the patch pixels to clone",
                  {{"alpha", "Clone pixels with alpha above 0"},
                   {"white", "Clone pixels with alpha above 0 that are not white"}})
        .add_int("white-threshold", &Settings::white_threshold, 1, 255,
                 "Minimum 8-bit value of R, G and B at which mask=white treats a pixel as white")
        .add_int("xpos", &Settings::xpos, G_MININT, G_MAXINT,
                 "X coordinate of the patch's left edge, in background pixels")
        .add_int("ypos", &Settings::ypos, G_MININT, G_MAXINT,
                 "Y coordinate of the patch's top edge, in background pixels")
        .add_int("width", &Settings::width, 0, kMaxFrameSide,
                 "Width of the scaled patch in pixels; 0 keeps its aspect ratio")
        .add_int("height", &Settings::height, 0, kMaxFrameSide,
                 "Height of the scaled patch in pixels; 0 keeps its aspect ratio")
        .add_string("follow", &Settings::follow,
                    "Label of a tracked region on which to place the patch, such as face; xpos and ypos then "
                    "offset it")
        .add_string("regions", &Settings::regions,
                    "Fixed rectangles for mode=inpaint in pixels, as <<x,y,width,height>,...>, used in "
                    "addition to region metas")
        .add_string("roi-types", &Settings::roi_types,
                    "Labels of the detections that mode=inpaint fills, as logo,text or <logo,text>; empty "
                    "selects all labels")
        .add_double(
            "roi-margin", &Settings::roi_margin, 0, 10,
            "Margin that mode=inpaint adds to each side of a detected region, as a fraction of its size")
        .add_duration("hold-time", &Settings::hold_time_ns,
                      "Time for which a region persists after its last detection, in nanoseconds; at least "
                      "two frames unless 0")
        .add_double("alpha", &Settings::alpha, 0, 1, "Opacity of the blended patch")
        .add_double("color-preservation", &Settings::color_preservation, 0, 1,
                    "Interpolation weight between the Poisson solution (0) and the unmodified patch (1)")
        .add_duration("smoothing-time", &Settings::smoothing_time_ns,
                      "Time constant of the moving average of the patch's colour correction, in nanoseconds; "
                      "0 disables temporal smoothing")
        .build();
  }

  void start(const Device& device) override {
    OperationFilter::start(device);
    selector_ = RegionSelector(get_element());
    follower_ = {};
  }

  void handle_sink_event(GstEvent* event) override { selector_.handle_event(event); }

  void read_metas(GstBuffer* buffer, const StreamFormat& format, uint64_t delta_ns) override {
    const Settings& settings = get_settings();
    selector_.push_frame(settings.is_inpainting() || settings.is_following() ? buffer : nullptr,
                         format.descriptor.get_bounds(), delta_ns, settings.get_region_settings());
  }

  void dequeue_frame() override {
    const RegionSettings settings = get_settings().get_region_settings();
    selector_.advance(settings);
    regions_ = selector_.select_regions(settings, get_settings().is_inpainting()).regions;
    followed_region_ = follower_.follow_region(get_settings().is_following() ? regions_ : std::span<Rect>());
  }

  void process(const FrameView& in, const FrameView& out, const Frame& frame) override {
    const auto upload_image = [](SecondaryInput& input) {
      const SecondaryInput::DeviceFrame image = input.ensure_on_device();
      return Blend::Image{image.view, image.is_unchanged};
    };
    if (inputs_.patch) inputs_.patch = upload_image(patch_input_);
    if (inputs_.mask) inputs_.mask = upload_image(mask_input_);
    get_operation().process(in, out, inputs_, get_settings(), frame.time);
  }

 private:
  AccessRegion get_access_region(const Frame& frame, Settings& settings) override {
    // Both pads advance in every mode, so that their sources do not block.
    const std::optional<FrameView> patch = patch_input_.select_frame(frame.running_time);
    const bool has_mask_pad = mask_input_.is_present();
    const std::optional<FrameView> mask =
        has_mask_pad ? mask_input_.select_frame(frame.running_time) : std::nullopt;
    inputs_ = {};
    if (mask) inputs_.mask = {*mask};
    if (settings.is_inpainting()) {
      inputs_.regions = regions_;
    } else if (patch && (mask || !has_mask_pad) && (followed_region_ || !settings.is_following())) {
      inputs_.patch = {*patch};
      settings.relative_pixel_aspect =
          get_pixel_aspect_ratio(patch_input_.get_selected_format()) / get_pixel_aspect_ratio(frame.in);
      if (followed_region_) position_patch(*followed_region_, *patch, settings);
    }
    return Blend::get_access_region(frame.in.descriptor, inputs_, settings);
  }

  SecondaryInput& patch_input_ = add_secondary_input(kPatchPadName);
  SecondaryInput& mask_input_ = add_secondary_input(kMaskPadName);
  RegionSelector selector_{get_element()};
  RegionFollower follower_;
  // For the current frame
  std::vector<Rect> regions_;
  std::optional<Rect> followed_region_;
  Blend::Inputs inputs_;
};

}  // namespace

const ElementInfo kBlendElement{
    .name = "cudablend",
    .type_name = "GstCudaBlend",
    .long_name = "CUDA Poisson blender",
    .description =
        "Blends an image or a second video into the frame by seamless cloning, or inpaints regions",
    .build_properties = BlendFilter::build_properties,
    .create_filter = create_filter<BlendFilter>,
    .secondary_pad_names = kSecondaryPadNames,
    .request_pad_names = kRequestPadNames,
};

}  // namespace cudafilters
