// Tone mapping from HDR to SDR, with scaling and colorimetry conversion, which also apply to SDR video.
#pragma once

#include "core/frame.h"
#include "ops/resample/resample.h"
#include "ops/tonemap/dolby_vision.h"
#include "temporal/frame_time.h"

namespace cudafilters {

class ToneMap {
 public:
  enum class Method { kBt2390, kBt2446a, kHable, kReinhard, kMobius, kClip, kHistogram, kWard, kSpline };
  enum class GamutMode { kDesaturate, kClip };

  struct Settings {
    Method method = Method::kSpline;
    double source_peak = 0;                // In cd/m²; 0 selects the detected or the metadata's peak
    double target_peak = kReferenceWhite;  // The luminance of SDR white, in cd/m²
    bool peak_detection = true;
    double peak_percentile = 99.9;             // Of the tone curve's input, without outliers
    uint64_t smoothing_time_ns = kSecond / 2;  // Time constant in nanoseconds
    double exposure = 0;                       // In stops
    double saturation = 1;                     // Exponent on each channel's ratio to luminance
    GamutMode gamut_mode = GamutMode::kDesaturate;
    double detail = 0;  // Fraction of the local contrast to preserve, 0 to 1
    bool dither = true;
    // The stream's MaxCLL and mastering display peak in cd/m², or 0 if absent.
    double max_content_light = 0, mastering_peak = 0;
    // These two need HDR input in a YCbCr format, and override its matrix. The first overrides all of its
    // colorimetry, and must remain valid during process().
    const DolbyVision* dolby_vision = nullptr;
    bool is_ictcp = false;
    Resample::Settings scaling{};

    bool is_equalizing() const { return method == Method::kHistogram || method == Method::kWard; }
    bool detects_peak(const FrameView& in) const {
      return in.color.is_hdr() && peak_detection && source_peak <= 0;
    }
    bool needs_scaling(const ImageView& in, const ImageView& out) const {
      return in.get_bounds() != out.get_bounds() ||
             (!scaling.output_area.empty() && scaling.output_area != out.get_bounds());
    }
  };

  virtual ~ToneMap() = default;

  static AccessRegion get_access_region(const FrameView& in, const FrameView& out, const Settings& settings) {
    if (settings.needs_scaling(in, out)) return AccessRegion::make_whole(in, false);
    const bool is_identity =
        !in.color.is_hdr() && !settings.is_equalizing() && in.format == out.format && in.color == out.color;
    if (is_identity) return AccessRegion::make_empty();
    AccessRegion region = AccessRegion::make_whole(in, in.format == out.format);
    if (!settings.is_equalizing() && settings.detail == 0 && settings.dolby_vision == nullptr)
      region.strip_halo = 0;
    region.samples_frame = settings.detects_peak(in);
    return region;
  }

  // `out.color` selects the output encoding, and must be SDR. The input is scaled to the size of `out`.
  // If `strip` is not null, `in` and `out` hold that strip. The access region must allow strips.
  virtual void process(const FrameView& in, const FrameView& out, const Settings& settings, FrameTime time,
                       const Strip* strip = nullptr) = 0;
};

}  // namespace cudafilters
