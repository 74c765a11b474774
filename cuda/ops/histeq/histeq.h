// Histogram equalisation, global or contrast-limited and adaptive (Zuiderveld's CLAHE), and the other
// contrast curves for thermal and night cameras.
#pragma once

#include "core/frame.h"
#include "temporal/frame_time.h"

namespace cudafilters {

class HistEq {
 public:
  enum class Method { kClahe, kGlobal, kLinear, kLowLight };
  enum class Channels { kLuma, kLinked, kSeparate };
  enum class Palette { kWhiteHot, kBlackHot, kInferno, kMagma, kViridis };
  static constexpr int kMaxTileCount = 128;

  struct Settings {
    Method method = Method::kClahe;
    Channels channels = Channels::kLuma;
    double clip_limit = 2;                          // A multiple of a tile's mean bin count; 0 for no limit
    int tiles_x = 8, tiles_y = 8;                   // 1 to kMaxTileCount
    double strength = 1;                            // Weight of the equalised output, 0 to 1
    int input_min = -1, input_max = -1;             // Bounds on the codes; -1 for no bound
    uint64_t smoothing_time_ns = 3 * kSecond / 10;  // Time constant in nanoseconds
    double max_noise = 4;  // For GRAY16: the limit on the output's noise deviation in 8-bit codes; 0 for none
    double max_gain = 12;  // For kLowLight; at least 1
    // For grey input:
    Palette palette = Palette::kWhiteHot;
    double detail = 0;  // 0 to 1
    bool destripe = false;
  };

  virtual ~HistEq() = default;

  // `out` has the format of `in`, or for grey input GRAY8 or any colour format.
  static AccessRegion get_access_region(const FrameView& in, const FrameView& out, const Settings& settings) {
    const bool is_same_format = in.format == out.format;
    if (settings.strength == 0 && is_same_format) return AccessRegion::make_empty();
    const bool is_luma_plane_only = settings.channels == Channels::kLuma &&
                                    settings.method != Method::kLowLight && in.format.has_luma_plane();
    return {is_luma_plane_only ? 1 : in.format.get_plane_count(), in.get_bounds(), is_same_format};
  }

  virtual void process(const FrameView& in, const FrameView& out, const Settings& settings,
                       FrameTime time) = 0;
};

}  // namespace cudafilters
