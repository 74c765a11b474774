// The coefficients that every form of the FIR filter shares.
#pragma once

#include "kernel/kernel.h"
#include "ops/blur/exponential.h"

namespace cudafilters::CF_TARGET::blur {

// A symmetric filter whose weights sum to 1.
struct Taps {
  static constexpr int kRadii[] = {3, 7, 10, 13, 17, 20};  // The radii for which kernels are instantiated
  static constexpr double kGaussianSupport = 3.37, kExponentialSupport = 5;  // In sigmas
  static constexpr double kMaxSupport = 20.5;                                // In samples

  int radius;
  float weights[32];  // By distance from the centre. The zeros beyond `radius` are read too.

  static auto get_gaussian_response(double sigma) {
    return [=](int n) { return std::exp(-n * n / max(2 * sigma * sigma, 1e-6)); };
  }

  static Taps make_gaussian(double sigma) {
    return sample_response(kGaussianSupport * sigma, get_gaussian_response(sigma));
  }

  static Taps make_exponential(double sigma) {
    return sample_response(kExponentialSupport * sigma + 0.5, [&](int n) {
      return std::pow(get_exponential_pole(sigma), n) * (n == 0 ? 2 : 1);
    });
  }

  // Returns the smallest of kRadii that covers `support`, or else the largest.
  static constexpr int select_radius(double support) {
    for (const int radius : kRadii) {
      if (radius + 0.5 >= support) return radius;
    }
    return std::end(kRadii)[-1];
  }

  // Samples get_response(distance) out to select_radius(support).
  template <class GetResponse>
  static Taps sample_response(double support, GetResponse get_response) {
    Taps taps{select_radius(support), {}};
    sample_weights(taps.radius, get_response, taps.weights);
    return taps;
  }

  // Sets weights[0] to weights[radius]. The weight of each tail, under 0.1%, is added to the outermost tap.
  template <class GetResponse>
  static void sample_weights(int radius, GetResponse get_response, float* weights) {
    double sum = 0;
    weights[radius] = 0;
    for (int n = 0; n <= 2 * radius; ++n) {
      const double response = get_response(n);
      sum += n == 0 ? response : 2 * response;
      weights[min(n, radius)] = static_cast<float>(n < radius ? response : weights[radius] + response);
    }
    for (int n = 0; n <= radius; ++n) weights[n] = static_cast<float>(weights[n] / sum);
  }

  // Calls body.operator()<radius>(), so that loops over the taps unroll.
  template <class F>
  CF_DEVICE void dispatch_radius(F body) const {
    switch (radius) {
      case 3: return body.template operator()<3>();
      case 7: return body.template operator()<7>();
      case 10: return body.template operator()<10>();
      case 13: return body.template operator()<13>();
      case 17: return body.template operator()<17>();
      default: return body.template operator()<20>();
    }
  }
};

}  // namespace cudafilters::CF_TARGET::blur
