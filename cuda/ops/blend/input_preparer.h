// Converts and scales the patch and the mask, and keeps the results while their inputs are unchanged.
#pragma once

#include <tuple>

#include "ops/blend/patch_sampler.h"
#include "ops/resample/resample.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::blend {

class InputPreparer {
 public:
  struct Result {
    PatchSampler patch;  // Zeros for inpainting
    InputReader mask;    // For inpainting with a mask, at the frame's size. Otherwise zeros.
    bool has_changed;    // Since the previous call
  };

  explicit InputPreparer(Executor& executor) : executor_(executor) {}

  // `roi` is the access region's.
  Result prepare(const FrameView& frame, const Blend::Inputs& inputs, const Blend::Settings& settings,
                 const Rect& roi, FrameTime time) {
    const bool is_inpainting = settings.mode == Blend::Mode::kInpaint;
    const ImageView& mask_target = is_inpainting ? frame : inputs.patch->view;
    Result result{};
    result.has_changed =
        mask_history_.advance({inputs.mask.has_value(), is_inpainting, mask_target.get_bounds()}, time)
            .reset_history ||
        (inputs.mask && !inputs.mask->is_unchanged);
    const InputReader mask =
        inputs.mask ? InputReader::make(scale_mask(inputs.mask->view, mask_target, result.has_changed))
                    : InputReader{};
    if (is_inpainting) {
      result.mask = mask;
      return result;
    }

    const FrameView& patch = inputs.patch->view;
    const int white_threshold = settings.mask == Blend::Mask::kWhite ? settings.white_threshold : 0;
    result.has_changed |=
        conversion_history_.advance({frame.format.name, frame.color, white_threshold}, time).reset_history ||
        !inputs.patch->is_unchanged;
    const FrameView converted = converted_patch_.allocate_like(make_prepared_layout(patch.get_bounds()));
    if (result.has_changed) convert_patch(frame, patch, mask, white_threshold, converted.plane[0]);

    const Rect placement = Blend::get_placement(patch, settings);
    const Rect visible = roi.to_crop_coordinates(placement);
    time.reset_history |= result.has_changed;
    const bool needs_scaling =
        scaling_history_.advance({{placement.width, placement.height}, visible}, time).reset_history;
    const bool has_input_size = placement.width == patch.width && placement.height == patch.height;
    result.patch = {.pixels = has_input_size
                                  ? converted.crop(visible).plane[0]
                                  : scale_patch(converted, placement, visible, needs_scaling).plane[0],
                    .bounds = roi,
                    .max_alpha = max_alpha_.data(),
                    .max_soft_edge_width = get_max_soft_edge_width(patch, placement)};
    return result;
  }

  // Makes the next call prepare everything again.
  void invalidate() { mask_history_.invalidate(); }

 private:
  // Returns 16 pixels of the patch or of the frame, or 1/32 of the longer side, whichever is largest.
  static int get_max_soft_edge_width(const ImageView& patch, const Rect& placement) {
    const int side = max(placement.width, placement.height);
    return max(max(16, side / 32), 16 * side / max(patch.width, patch.height));
  }

  static FrameView make_prepared_layout(const Rect& area) {
    return {{get_pixel_format(kPreparedFormatName), area.width, area.height, {}}, {}};
  }

  FrameView scale_mask(const FrameView& mask, const ImageView& target, bool needs_scaling) {
    if (mask.get_bounds() == target.get_bounds()) return mask;
    FrameView scaled = mask;
    scaled.width = target.width;
    scaled.height = target.height;
    scaled = scaled_mask_.allocate_like(scaled);
    if (needs_scaling) resample_->process(mask, scaled, {});
    return scaled;
  }

  void convert_patch(const FrameView& frame, const FrameView& patch, const InputReader& mask,
                     int white_threshold, const Plane& pixels) {
    const ConvertPatchKernel kernel{
        .patch = InputReader::make(patch),
        .mask = mask,
        .white_threshold = max(static_cast<float>(white_threshold) - 0.5F, 0.0F) / 255,
        .needs_conversion = needs_linear_conversion(patch.color, frame.color),
        .conversion = ColorSpaceConversion::make(patch.color, frame.color),
        .to_codes = get_rgb_to_codes(frame.format, frame.color),
        .code_scale = get_prepared_code_scale(frame.format),
        .pixels = pixels,
        .max_alpha = max_alpha_.reserve(1)};
    launch_cooperative_kernel(executor_, kernel, kernel.patch.get_tile_count());
  }

  // Returns the `visible` part of `patch`, scaled to the size of `placement`.
  FrameView scale_patch(const FrameView& patch, const Rect& placement, const Rect& visible,
                        bool needs_scaling) {
    const FrameView scaled = scaled_patch_.allocate_like(make_prepared_layout(visible));
    const double scale_x = static_cast<double>(patch.width) / placement.width;
    const double scale_y = static_cast<double>(patch.height) / placement.height;
    Resample::Settings window;
    window.x = visible.x * scale_x;
    window.y = visible.y * scale_y;
    window.width = visible.width * scale_x;
    window.height = visible.height * scale_y;
    if (needs_scaling) resample_->process(patch, scaled, window);
    return scaled;
  }

  Executor& executor_;
  std::unique_ptr<Resample> resample_ = create_on<Resample, kBackend>(executor_);
  // Whether there is a mask, whether it is for inpainting, and the bounds that it is scaled to.
  HistoryTracker<std::tuple<bool, bool, Rect>> mask_history_;
  // The background's format name and colorimetry, and the white threshold.
  HistoryTracker<std::tuple<std::string_view, Colorimetry, int>> conversion_history_;
  // The patch's scaled size, and its visible part.
  HistoryTracker<std::tuple<Size, Rect>> scaling_history_;
  FrameBuffer scaled_mask_{executor_}, converted_patch_{executor_}, scaled_patch_{executor_};
  Buffer<uint32_t> max_alpha_{executor_};
};

}  // namespace cudafilters::CF_TARGET::blend
