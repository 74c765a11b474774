#include "ops/facedetect/pyramid.h"

#include <format>

#include "core/error.h"

namespace cudafilters::facedetect {

Pyramid plan_pyramid(Size frame_size, const FaceDetect::Settings& settings) {
  // A smaller image would save little time, and lose occluded faces.
  constexpr double kMinLongerSide = 640;
  // The workspace takes about 60 bytes per pixel.
  constexpr int kMaxPixelCount = 1 << 25;
  constexpr double kMaxPixelAspectRatio = 4;

  // Pixels become square at constant area.
  const double stretch =
      std::sqrt(clamp(settings.pixel_aspect_ratio, 1 / kMaxPixelAspectRatio, kMaxPixelAspectRatio));
  const double width = frame_size.width * stretch;
  const double height = frame_size.height / stretch;
  const double scale = max(static_cast<double>(kMinNetworkFaceSize) / settings.min_face_size,
                           min(kMinLongerSide / max(width, height), 1.0));
  Size size{max(static_cast<int>(std::lround(width * scale)), 1),
            max(static_cast<int>(std::lround(height * scale)), 1)};
  if (int64_t{size.width} * size.height > kMaxPixelCount) {
    throw Error(
        std::format("min-face-size={} is too small for frames of {}x{}; it must be at least {}",
                    settings.min_face_size, frame_size.width, frame_size.height,
                    1 + std::floor(kMinNetworkFaceSize * std::sqrt(1.01 * width * height / kMaxPixelCount))));
  }
  if (settings.orientation.is_transposed) size = {size.height, size.width};

  Pyramid pyramid{};
  while (true) {
    const Size macroblocks{ceil_div(size.width, kMacroblockSize), ceil_div(size.height, kMacroblockSize)};
    pyramid.levels[pyramid.level_count++] = {
        size,
        {macroblocks.width * kMacroblockSize, macroblocks.height * kMacroblockSize},
        pyramid.macroblock_count};
    pyramid.macroblock_count += macroblocks.width * macroblocks.height;
    static_assert(int64_t{kMaxNetworkFaceSize} * kMaxNetworkFaceSize
                      << 2 * kLevelShift * (kMaxLevelCount - 1) >
                  kMaxPixelCount);
    if (min(size.width, size.height) <= kMaxNetworkFaceSize) return pyramid;
    size = {ceil_div(size.width, kLevelRatio), ceil_div(size.height, kLevelRatio)};
  }
}

}  // namespace cudafilters::facedetect
