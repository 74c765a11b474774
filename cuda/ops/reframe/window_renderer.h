// Writes a window of a frame to the output.
#pragma once

#include <tuple>

#include "core/rect_math.h"
#include "ops/resample/resample.h"
#include "runtime/buffer.h"

namespace cudafilters {

class WindowRenderer {
 public:
  explicit WindowRenderer(Executor& executor) : executor_(executor) {}

  // Returns the window that it rendered. One that has the size of `out` moves to the nearest whole chroma
  // sample, and is copied without loss. Any other is resampled. `settings` supplies the chroma siting.
  Window render(const FrameView& in, const FrameView& out, const Window& window,
                Resample::Settings settings) {
    constexpr double kRoundingError = 1e-6;
    if (max(std::abs(window.width - out.width), std::abs(window.height - out.height)) > kRoundingError) {
      std::tie(settings.x, settings.y, settings.width, settings.height) =
          std::tuple(window.x, window.y, window.width, window.height);
      resample_->process(in, out, settings);
      return window;
    }
    const auto align = [](double origin, int max_origin, int multiple) {
      return clamp(static_cast<int>(std::lround(origin / multiple)), 0, max_origin / multiple) * multiple;
    };
    const Rect area{
        align(window.x, in.width - out.width, 1 << in.format.chroma_shift_x),
        align(window.y, in.height - out.height, (in.interlaced ? 2 : 1) << in.format.chroma_shift_y),
        out.width, out.height};
    copy_frame(executor_, in.crop(area), out);
    return Window::from_rect(area);
  }

 private:
  Executor& executor_;
  std::unique_ptr<Resample> resample_ = create<Resample>(executor_);
};

}  // namespace cudafilters
