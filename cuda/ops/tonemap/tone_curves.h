// Tone curves. `linear`, `peak` and `average` are in units of SDR white, and `sdr_white` is in cd/m². Each
// curve maps `peak`, which is at least 1, to 1.
#pragma once

#include "ops/tonemap/tonemap.h"

namespace cudafilters::tonemap {

// In the PQ domain, a line from black to a pivot at the scene's `average`, then a hyperbola of the same slope
// to the peak. The pivot is darkened only as far as the scene is bright relative to its peak.
CF_HOST_DEVICE float evaluate_spline(float linear, float peak, float average, float sdr_white) {
  const float scale = sdr_white / kPqPeak;
  const float peak_signal = Pq<float>::from_linear(peak * scale);
  const float white_signal = Pq<float>::from_linear(scale);
  const float key = clamp(Pq<float>::from_linear(average * scale) / peak_signal, 0.1F, 0.8F);
  const float pivot = key * peak_signal;
  const float slope = min(lerp(1, white_signal / peak_signal, 1.1F * key * key), 0.9F * white_signal / pivot);
  const float excess = Pq<float>::from_linear(linear * scale) - pivot;
  const float curvature = slope / (white_signal - slope * pivot) - 1 / (peak_signal - pivot);
  return Pq<float>::to_linear(slope * (pivot + excess / (1 + curvature * max(excess, 0.0F)))) / scale;
}

// The EETF of Report ITU-R BT.2390, with black at 0.
CF_HOST_DEVICE float evaluate_bt2390(float linear, float peak, float sdr_white) {
  const float scale = sdr_white / kPqPeak;
  const float peak_signal = Pq<float>::from_linear(peak * scale);
  const float max_lum = Pq<float>::from_linear(scale) / peak_signal;
  const float knee = max(1.5F * max_lum - 0.5F, 0.0F);
  const float signal = Pq<float>::from_linear(linear * scale) / peak_signal;
  if (signal <= knee || knee >= 1) return linear;
  if (signal >= 1) return 1;
  const float t = (signal - knee) / (1 - knee);
  const float spline = knee + t * (1 - t) * (1 - t) * (1 - knee) + t * t * (3 - 2 * t) * (max_lum - knee);
  return Pq<float>::to_linear(spline * peak_signal) / scale;
}

// Method A of Report ITU-R BT.2446.
CF_HOST_DEVICE float evaluate_bt2446a(float linear, float peak, float sdr_white) {
  const auto get_rho = [](float nits) { return 1 + 32 * fast_pow(nits / kPqPeak, 1 / kDisplayGamma); };
  const float rho_hdr = get_rho(peak * sdr_white);
  const float rho_sdr = get_rho(sdr_white);
  const float perceptual =
      std::log(1 + (rho_hdr - 1) * fast_pow(linear / peak, 1 / kDisplayGamma)) / std::log(rho_hdr);
  const float compressed = perceptual <= 0.7399F  ? 1.077F * perceptual
                           : perceptual < 0.9909F ? (-1.151F * perceptual + 2.7811F) * perceptual - 0.6302F
                                                  : 0.5F * perceptual + 0.5F;
  return fast_pow((fast_pow(rho_sdr, compressed) - 1) / (rho_sdr - 1), kDisplayGamma);
}

// John Hable's filmic curve, (x(Ax + CB) + DE) / (x(Ax + B) + DF) - E/F. A common denominator avoids
// cancellation near 0.
CF_HOST_DEVICE float evaluate_hable(float linear, float peak) {
  constexpr float kA = 0.15F, kB = 0.5F, kC = 0.1F, kD = 0.2F, kE = 0.02F, kF = 0.3F;
  const auto evaluate_unnormalized = [](float x) {
    return x * (kA * (kF - kE) * x + kB * (kC * kF - kE)) / (x * (kA * x + kB) + kD * kF);
  };
  return evaluate_unnormalized(linear) / evaluate_unnormalized(peak);
}

// Reinhard, Stark, Shirley and Ferwerda 2002, with `peak` as the white point.
CF_HOST_DEVICE float evaluate_reinhard(float linear, float peak) {
  return linear * (1 + linear / (peak * peak)) / (1 + linear);
}

// The identity up to kKnee, then the Möbius transformation that has slope 1 at kKnee and maps `peak` to 1.
CF_HOST_DEVICE float evaluate_mobius(float linear, float peak) {
  constexpr float kKnee = 0.3F;
  const float excess = linear - kKnee;
  return excess <= 0 ? linear : kKnee + excess / (1 + excess * (1 / (1 - kKnee) - 1 / (peak - kKnee)));
}

// The result may exceed 1 for kClip, or if linear > peak. kHistogram and kWard fall back to BT.2390.
CF_HOST_DEVICE float evaluate_tone_curve(ToneMap::Method method, float linear, float peak, float average,
                                         float sdr_white) {
  switch (method) {
    case ToneMap::Method::kSpline: return evaluate_spline(linear, peak, average, sdr_white);
    case ToneMap::Method::kBt2446a: return evaluate_bt2446a(linear, peak, sdr_white);
    case ToneMap::Method::kHable: return evaluate_hable(linear, peak);
    case ToneMap::Method::kReinhard: return evaluate_reinhard(linear, peak);
    case ToneMap::Method::kMobius: return evaluate_mobius(linear, peak);
    case ToneMap::Method::kClip: return linear;
    default: return evaluate_bt2390(linear, peak, sdr_white);
  }
}

}  // namespace cudafilters::tonemap
