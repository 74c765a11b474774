#pragma once

#include "runtime/buffer.h"
#include "support/picture.h"

namespace cudafilters::test {

// A copy of a Picture in an executor's memory. The allocation has no spare bytes, so sanitizers detect
// overruns.
class DevicePicture {
 public:
  DevicePicture(Executor& executor, Picture picture)
      : executor_(executor), picture_(std::move(picture)), bytes_(executor) {
    // CUDA kernels require aligned frames, and may read the last row's padding.
    if (executor.backend() == Backend::kCuda) {
      picture_ = picture_.make_aligned_copy();
      picture_.bytes().resize(round_up<size_t>(picture_.bytes().size(), kGpuAlignment), Picture::kPadding);
    }
    view_ = picture_.make_view(bytes_.assign(picture_.bytes()));
  }

  const FrameView& view() const { return view_; }

  const Picture& download() {
    const int size = static_cast<int>(picture_.bytes().size());
    executor_.copy_2d_async({bytes_.data(), size}, {picture_.bytes().data(), size}, size, 1);
    executor_.synchronize();
    return picture_;
  }

 private:
  Executor& executor_;
  Picture picture_;
  Buffer<uint8_t> bytes_;
  FrameView view_;
};

}  // namespace cudafilters::test
