#pragma once

#include "kernel/kernel.h"
#include "ops/facedetect/network.h"

namespace cudafilters::CF_TARGET::facedetect {

using namespace cudafilters::facedetect;

// The consecutive pixels of one work item.
constexpr int kRunLength = 4;

// A layer's output at one pyramid level.
template <class T>
struct TensorView {
  T* data;
  Size size;
  int channel_count;

  CF_DEVICE T* get_pixel(int x, int y) const { return data + (y * size.width + x) * channel_count; }
};

}  // namespace cudafilters::CF_TARGET::facedetect
