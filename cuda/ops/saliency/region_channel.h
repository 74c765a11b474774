// The channel of detected objects: one Gaussian each, whose peak is the square of the confidence.
#pragma once

#include "ops/saliency/pyramid.h"
#include "ops/saliency/saliency.h"

namespace cudafilters::CF_TARGET::saliency {

class RegionChannel {
 public:
  RegionChannel() = default;
  // `map_size` cells cover `area` of the frame.
  RegionChannel(std::span<const DetectedObject> objects, const Rect& area, Size map_size, double weight)
      : weight_(static_cast<float>(weight)) {
    // Gaze concentrates just below the centre of a face's box, which includes the forehead.
    constexpr double kFaceSigma = 0.1, kFaceCenterY = 0.6, kObjectSigma = 0.25;
    constexpr double kMinSigmaCells = 0.55;
    const double scale_x = static_cast<double>(map_size.width) / area.width;
    const double scale_y = static_cast<double>(map_size.height) / area.height;
    for (const DetectedObject& object : objects) {
      const Rect box = object.area.to_crop_coordinates(area);
      if (box.empty() || weight == 0 || count_ == Saliency::kMaxObjectCount) continue;
      const auto get_falloff = [&](double cell_count) {
        const double sigma =
            std::hypot((object.is_face ? kFaceSigma : kObjectSigma) * cell_count, kMinSigmaCells);
        return static_cast<float>(0.5 / (sigma * sigma));
      };
      gaussians_[count_++] = {
          static_cast<float>((box.x + 0.5 * box.width) * scale_x - 0.5),
          static_cast<float>((box.y + (object.is_face ? kFaceCenterY : 0.5) * box.height) * scale_y - 0.5),
          get_falloff(box.width * scale_x), get_falloff(box.height * scale_y),
          -2 * std::log(object.confidence)};
    }
  }

  CF_DEVICE bool empty() const { return count_ == 0; }

  // Returns the weighted maximum of the Gaussians at cell (x, y).
  CF_DEVICE float sample(int x, int y) const {
    float min_exponent = INFINITY;
    for (int i = 0; i < count_; ++i) {
      const float dx = to_float(x) - gaussians_[i].x;
      const float dy = to_float(y) - gaussians_[i].y;
      min_exponent = min(min_exponent, dx * dx * gaussians_[i].falloff_x + dy * dy * gaussians_[i].falloff_y +
                                           gaussians_[i].attenuation);
    }
    return weight_ * std::exp(-min_exponent);
  }

 private:
  struct Gaussian {
    float x, y;                  // In cells
    float falloff_x, falloff_y;  // 1 / (2 sigma²)
    float attenuation;           // -ln(peak)
  };

  float weight_ = 0;
  int count_ = 0;
  Gaussian gaussians_[Saliency::kMaxObjectCount] = {};
};

}  // namespace cudafilters::CF_TARGET::saliency
