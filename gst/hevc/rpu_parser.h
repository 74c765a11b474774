// Parses Dolby Vision's reference processing units (RPUs), which HEVC carries as NAL units of type 62.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "ops/tonemap/dolby_vision.h"

namespace cudafilters {

// An RPU may refer to the earlier ones of its stream.
class RpuParser {
 public:
  // `payload` follows the NAL unit's header. Throws Error, with a clause such as "it is truncated", if the
  // RPU is damaged, is unsupported or needs an enhancement layer.
  DolbyVision parse(std::span<const uint8_t> payload);

  // Returns whether the last undamaged RPU was of profile 5, whose base layer is not viewable by itself.
  std::optional<bool> is_profile_5() const { return is_profile_5_; }

 private:
  using Curves = std::array<ReshapingCurve, 3>;
  struct Matrices {
    Affine to_signal;
    Matrix to_bt2020;
  };
  class Reader;

  std::optional<bool> is_profile_5_;
  std::array<std::optional<Curves>, 16> curves_;  // By vdr_rpu_id
  std::optional<Matrices> matrices_;
};

}  // namespace cudafilters
