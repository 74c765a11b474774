#pragma once

#include <opencv2/imgproc.hpp>

#include "core/frame.h"

namespace cudafilters::test {

// Wraps the first plane of `frame`, which must be 8-bit and in host memory, without copying.
inline cv::Mat to_mat(const FrameView& frame) {
  return {frame.height, frame.width, CV_8UC(frame.format.component[0].step), frame.plane[0].data,
          static_cast<size_t>(frame.plane[0].stride)};
}

}  // namespace cudafilters::test
