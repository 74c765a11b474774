// Poisson blending (Pérez, Gangnet and Blake, 2003), and inpainting with the same solver.
#pragma once

#include <optional>
#include <span>

#include "core/frame.h"
#include "temporal/frame_time.h"

namespace cudafilters {

class Blend {
 public:
  enum class Mode { kNormal, kMixed, kMonochrome, kInpaint };
  enum class Mask { kAlpha, kWhite };

  struct Settings {
    Mode mode = Mode::kNormal;
    Mask mask = Mask::kAlpha;
    int white_threshold = 245;  // In 8-bit codes. Mask::kWhite excludes pixels whose R, G and B all reach it
    int xpos = 0, ypos = 0;
    int width = 0, height = 0;         // In pixels; 0 keeps the patch's display aspect ratio
    double relative_pixel_aspect = 1;  // The patch's pixel aspect ratio over the frame's
    double alpha = 1;                  // Opacity, 0 to 1
    double color_preservation = 0;   // Interpolates from the Poisson solution (0) to the unmodified patch (1)
    uint64_t smoothing_time_ns = 0;  // Time constant of the correction's moving average, in nanoseconds
  };

  struct Image {
    FrameView view;
    bool is_unchanged =
        false;  // It has the same pixels as in the previous process() call that had this image
  };

  // Mode::kInpaint fills the union of `mask` and `regions`. The other modes clone `patch`, through `mask`.
  struct Inputs {
    // NOLINTBEGIN(readability-redundant-member-init): lets designated initialisers omit the fields
    std::optional<Image> patch{};
    std::optional<Image> mask{};      // Scaled to the patch, or for Mode::kInpaint to the frame
    std::span<const Rect> regions{};  // In pixels. They may be empty or extend beyond the frame.
    // NOLINTEND(readability-redundant-member-init)
  };

  virtual ~Blend() = default;

  // Returns the patch's rectangle in frame coordinates, which may extend outside the frame.
  static Rect get_placement(const ImageView& patch, const Settings& settings) {
    // Beyond this offset the patch is outside any frame. Clamping keeps right() and bottom() from
    // overflowing.
    constexpr int kMaxOffset = 2 * kMaxFrameSide;
    const auto round_side = [](double side) {
      return static_cast<int>(clamp<double>(side + 0.5, 1, kMaxOffset));
    };
    const double aspect = settings.relative_pixel_aspect * patch.width / patch.height;
    const int height = settings.height > 0  ? settings.height
                       : settings.width > 0 ? round_side(settings.width / aspect)
                                            : patch.height;
    return {clamp(settings.xpos, -kMaxOffset, kMaxOffset), clamp(settings.ypos, -kMaxOffset, kMaxOffset),
            settings.width > 0 ? settings.width : round_side(height * aspect), height};
  }

  // Needs only the sizes of the images.
  static AccessRegion get_access_region(const FrameView& in, const Inputs& inputs, const Settings& settings) {
    const Rect area = settings.mode == Mode::kInpaint ? get_inpainting_bounds(in.get_bounds(), inputs)
                      : inputs.patch                  ? get_placement(inputs.patch->view, settings)
                                                      : Rect{};
    const Rect roi = area.intersect(in.get_bounds());
    return roi.empty() || settings.alpha == 0 ? AccessRegion::make_empty()
                                              : AccessRegion{in.format.get_plane_count(), roi, true};
  }

  virtual void process(const FrameView& in, const FrameView& out, const Inputs& inputs,
                       const Settings& settings, FrameTime time) = 0;

  // Returns the last frame's number of multigrid cycles. Valid after the executor has been synchronised.
  virtual int get_cycle_count() const = 0;

 private:
  static Rect get_inpainting_bounds(const Rect& frame, const Inputs& inputs) {
    // Includes the boundary samples of interlaced 4:2:0 chroma.
    constexpr int kMargin = 6;
    if (inputs.mask) return frame;
    Point first{frame.width, frame.height};
    Point end{};
    for (const Rect& region : inputs.regions) {
      const Rect visible = region.intersect(frame);
      if (visible.empty()) continue;
      first = {min(first.x, visible.x), min(first.y, visible.y)};
      end = {max(end.x, visible.right()), max(end.y, visible.bottom())};
    }
    return end.x == 0 ? Rect{} : Rect{first.x, first.y, end.x - first.x, end.y - first.y}.inflate(kMargin);
  }
};

}  // namespace cudafilters
