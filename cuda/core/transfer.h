// Transfer functions between a non-linear signal and linear RGB, both in [0, 1].
#pragma once

#include "core/portable.h"

namespace cudafilters {

// kBt1886 is the display function for video from BT.601, BT.709, BT.2020 and SMPTE 240M cameras.
enum class TransferFunction : uint8_t {
  kBt1886,
  kSrgb,
  kPq,
  kHlg,
  kLinear,
  kGamma18,
  kGamma20,
  kGamma22,
  kGamma28,
  kAdobeRgb,
  kLog100,
  kLog316,
};

constexpr float kPqPeak = 10000;         // cd/m²
constexpr float kHlgPeak = 1000;         // cd/m², the nominal display
constexpr float kHlgSystemGamma = 1.2F;  // For that display
constexpr float kReferenceWhite = 203;   // cd/m², BT.2408
constexpr float kDisplayGamma = 2.4F;    // BT.1886 with black at 0

// BT.2100, table 4.
template <class T>
struct Pq {
  static constexpr T kM1 = 2610.0 / 16384, kM2 = 2523.0 / 32;
  static constexpr T kC1 = 3424.0 / 4096, kC2 = 2413.0 / 128, kC3 = 2392.0 / 128;

  CF_HOST_DEVICE static T to_linear(T signal) {
    const T root = fast_pow<T>(signal, 1 / kM2);
    return fast_pow<T>(max(root - kC1, T{0}) / (kC2 - kC3 * root), 1 / kM1);
  }
  CF_HOST_DEVICE static T from_linear(T linear) {
    const T root = fast_pow<T>(linear, kM1);
    return fast_pow<T>((kC1 + kC2 * root) / (1 + kC3 * root), kM2);
  }
};

// BT.2100, table 5. The linear values are scene light, before the OOTF.
template <class T>
struct Hlg {
  static constexpr T kA = 0.17883277, kB = 0.28466892, kC = 0.55991073;

  CF_HOST_DEVICE static T to_linear(T signal) {
    return signal <= T{0.5} ? signal * signal / 3 : (std::exp((signal - kC) / kA) + kB) / 12;
  }
  CF_HOST_DEVICE static T from_linear(T linear) {
    return linear <= T{1} / 12 ? std::sqrt(3 * linear) : kA * std::log(12 * linear - kB) + kC;
  }
};

// IEC 61966-2-1.
template <class T>
struct Srgb {
  static constexpr T kSlope = 12.92, kOffset = 0.055, kGamma = 2.4, kLinearBelow = 0.0031308;

  CF_HOST_DEVICE static T to_linear(T signal) {
    return signal <= kSlope * kLinearBelow ? signal / kSlope
                                           : fast_pow<T>((signal + kOffset) / (1 + kOffset), kGamma);
  }
  // `root` is linear^(1/2.4), which the caller may approximate.
  CF_HOST_DEVICE static T from_linear(T linear, T root) {
    return linear <= kLinearBelow ? kSlope * linear : (1 + kOffset) * root - kOffset;
  }
};

// Returns the exponent from signal to linear RGB of a power function, and kDisplayGamma for the others.
CF_HOST_DEVICE float get_gamma(TransferFunction transfer) {
  switch (transfer) {
    case TransferFunction::kLinear: return 1;
    case TransferFunction::kGamma18: return 1.8F;
    case TransferFunction::kGamma20: return 2;
    case TransferFunction::kGamma22: return 2.2F;
    case TransferFunction::kGamma28: return 2.8F;
    case TransferFunction::kAdobeRgb: return 563.0F / 256;
    default: return kDisplayGamma;
  }
}

// Returns the range in decades of an H.273 logarithmic function, and 0 for the others.
CF_HOST_DEVICE float get_decade_count(TransferFunction transfer) {
  return transfer == TransferFunction::kLog100 ? 2 : transfer == TransferFunction::kLog316 ? 2.5F : 0;
}

// Video and sRGB codes are exchanged without conversion, as videoconvert and displays do.
CF_HOST_DEVICE bool are_equivalent(TransferFunction a, TransferFunction b) {
  const auto is_video_or_srgb = [](TransferFunction transfer) {
    return transfer == TransferFunction::kBt1886 || transfer == TransferFunction::kSrgb;
  };
  return a == b || (is_video_or_srgb(a) && is_video_or_srgb(b));
}

template <class T>
CF_HOST_DEVICE T to_linear(TransferFunction transfer, T signal) {
  if (const T decade_count = get_decade_count(transfer); decade_count > 0)
    return signal > 0 ? fast_pow<T>(10, decade_count * (signal - 1)) : 0;
  switch (transfer) {
    case TransferFunction::kPq: return Pq<T>::to_linear(signal);
    case TransferFunction::kHlg: return Hlg<T>::to_linear(signal);
    case TransferFunction::kSrgb: return Srgb<T>::to_linear(signal);
    default: return fast_pow<T>(signal, get_gamma(transfer));
  }
}

template <class T>
CF_HOST_DEVICE T from_linear(TransferFunction transfer, T linear) {
  if (transfer == TransferFunction::kPq) return Pq<T>::from_linear(linear);
  if (transfer == TransferFunction::kHlg) return Hlg<T>::from_linear(linear);
  if (const T decade_count = get_decade_count(transfer); decade_count > 0)
    return max<T>(1 + std::log10(linear) / decade_count, 0);
  const T root = fast_pow<T>(linear, 1 / T{get_gamma(transfer)});
  return transfer == TransferFunction::kSrgb ? Srgb<T>::from_linear(linear, root) : root;
}

// Returns the luminance in cd/m² of the linear value 1.
CF_HOST_DEVICE float get_nominal_peak(TransferFunction transfer, float sdr_white) {
  if (transfer == TransferFunction::kPq) return kPqPeak;
  return transfer == TransferFunction::kHlg ? kHlgPeak : sdr_white;
}

}  // namespace cudafilters
