#pragma once

#include "kernel/kernel.h"
#include "ops/blur/plan.h"

namespace cudafilters::CF_TARGET::blur {

// The plan's sizes, in the samples of the planes with one PlaneTask::filter_index.
struct FilterSize {
  double sigma_x, sigma_y;
  Size cell_size;  // For method=pixelate

  FilterSize(const BlurPlan& plan, const FrameView& frame, int filter_index) {
    const int step_x = 1 << frame.format.get_shift_x(filter_index);
    const int step_y = (frame.interlaced ? 2 : 1) << frame.format.get_shift_y(filter_index);
    sigma_x = plan.sigma_x / step_x;
    sigma_y = plan.sigma_y / step_y;
    cell_size = {plan.cell_size.width / step_x, plan.cell_size.height / step_y};
  }
};

}  // namespace cudafilters::CF_TARGET::blur
