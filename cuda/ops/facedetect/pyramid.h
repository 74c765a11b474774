// The sizes of the upright images on which the network runs.
#pragma once

#include "ops/facedetect/facedetect.h"

namespace cudafilters::facedetect {

// The network's range of face sizes, in its own pixels. Recall falls steeply below it, and slowly above it.
constexpr int kMinNetworkFaceSize = 14, kMaxNetworkFaceSize = 256;
constexpr int kLevelShift = 2, kLevelRatio = 1 << kLevelShift;
constexpr int kMaxLevelCount = 4;

struct PyramidLevel {
  Size size;
  Size padded_size;      // A whole number of macroblocks. The padding is black.
  int first_macroblock;  // The number of macroblocks in the preceding levels
};

struct Pyramid {
  static constexpr int kValuesPerMacroblock = 3 * kMacroblockSize * kMacroblockSize;

  PyramidLevel levels[kMaxLevelCount];
  int level_count, macroblock_count;

  // Returns the index of a pixel in an array that holds each level as three planes.
  CF_HOST_DEVICE ptrdiff_t get_index(int level, int plane, int x, int y) const {
    const Size size = levels[level].padded_size;
    return levels[level].first_macroblock * kValuesPerMacroblock + (plane * size.height + y) * size.width + x;
  }
};

// Throws Error if level 0 would be too large.
Pyramid plan_pyramid(Size frame_size, const FaceDetect::Settings& settings);

}  // namespace cudafilters::facedetect
