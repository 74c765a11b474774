// Recursive (IIR) filters, whose cost does not depend on sigma. A line is split into segments that run in
// parallel: compute_carry() filters each from a zero state, propagate_carries() accumulates those results
// into each segment's initial state, and filter_segment() computes the output.
#pragma once

#include <complex>

#include "ops/blur/exponential.h"
#include "ops/blur/plane_task.h"

namespace cudafilters::CF_TARGET::blur {

constexpr int kSegmentLength = PlanarFloatImage::kAlignment;
constexpr int kLinesPerItem = kBackend == Backend::kCpu ? kLanes : 1;
using LineVector = FloatVector<kLinesPerItem>;  // One sample of each of an item's lines

template <class T>
struct Complex {
  T re, im;

  static Complex from_double(std::complex<double> z) {
    return {static_cast<float>(z.real()), static_cast<float>(z.imag())};
  }
  std::complex<double> to_double() const { return {re, im}; }

  // Returns *this + a × b.
  CF_DEVICE Complex add_product(const Complex& a, const Complex<float>& b) const {
    return {re + a.re * b.re - a.im * b.im, im + a.re * b.im + a.im * b.re};
  }
  CF_DEVICE Complex add_product(const T& a, const Complex<float>& b) const {
    return {re + a * b.re, im + a * b.im};
  }
  // Returns input + *this × pole, the next state of a one-pole filter.
  CF_DEVICE Complex get_next_state(const Complex<float>& pole, const T& input) const {
    return {input + re * pole.re - im * pole.im, re * pole.im + im * pole.re};
  }
  // Returns sum + Re(*this × residue).
  CF_DEVICE T accumulate_output(const T& sum, const Complex<float>& residue) const {
    return sum + re * residue.re - im * residue.im;
  }
};

// Complex's interface for a real pole, at a quarter of the arithmetic.
template <class T>
struct Real {
  T re;

  static Real from_double(std::complex<double> z) { return {static_cast<float>(z.real())}; }
  std::complex<double> to_double() const { return re; }

  CF_DEVICE Real add_product(const Real& a, const Real<float>& b) const { return add_product(a.re, b); }
  CF_DEVICE Real add_product(const T& a, const Real<float>& b) const { return {re + a * b.re}; }
  CF_DEVICE Real get_next_state(const Real<float>& pole, const T& input) const {
    return {input + re * pole.re};
  }
  CF_DEVICE T accumulate_output(const T& sum, const Real<float>& residue) const {
    return sum + re * residue.re;
  }
};

// A symmetric filter in parallel form: the real part of a weighted sum of forward and backward one-pole
// filters, minus a multiple of the input. In single precision it is accurate at any sigma, unlike the
// fourth-order direct form.
template <template <class> class Number, int kPoleCount>
class RecursiveFilter {
 public:
  using State = Number<LineVector>;
  static constexpr int kStateCount = 2 * kPoleCount;  // The forward states, then the backward states

  // States are relative to `base`, the segment's first sample, so a constant line is reproduced exactly.
  struct Carry {
    LineVector base;
    State states[kStateCount];
  };
  struct SingleCarry {
    LineVector base;
    State state;
  };

  RecursiveFilter() = default;
  // Normalises `residues` and `center_weight` to unit DC gain for the poles as rounded to float.
  RecursiveFilter(const std::complex<double> (&poles)[kPoleCount],
                  const std::complex<double> (&residues)[kPoleCount], double center_weight) {
    const auto from_double = Number<float>::from_double;
    double gain = -center_weight;
    for (int k = 0; k < kPoleCount; ++k) {
      const std::complex<double> pole = from_double(poles[k]).to_double();
      sections_[k] = {.pole = from_double(pole),
                      .residue = {},
                      .segment_decay = from_double(std::pow(pole, kSegmentLength)),
                      .steady_state_gain = from_double(1.0 / (1.0 - pole))};
      gain += 2 * (residues[k] / (1.0 - pole)).real();
    }
    for (int k = 0; k < kPoleCount; ++k) sections_[k].residue = from_double(residues[k] / gain);
    center_weight_ = static_cast<float>(center_weight / gain);
  }

  // Returns the final states of the segment get_sample(0 … kSegmentLength - 1), from zero initial states. If
  // is_last_segment, the backward states start as if the last sample were replicated indefinitely.
  template <class GetSample>
  CF_DEVICE Carry compute_carry(GetSample get_sample, bool is_last_segment) const {
    Carry carry{get_sample(0), {}};
    const Segment segment = load_segment(get_sample, carry, is_last_segment);
    CF_UNROLL
    for (int n = 0; n < kSegmentLength; ++n) {
      advance_states(carry.states, segment.samples[n]);
      advance_states(carry.states + kPoleCount, segment.samples[kSegmentLength - 1 - n]);
    }
    return carry;
  }

  // An exclusive scan of one state along a line. load_carry(segment) returns that state of compute_carry()'s
  // result, and store_state(segment, state) receives the segment's initial state.
  template <int kPrefetchDepth, class LoadCarry, class StoreState>
  CF_DEVICE void propagate_carries(int state_index, int segment_count, LoadCarry load_carry,
                                   StoreState store_state) const {
    const Section section = sections_[state_index % kPoleCount];
    const int direction = state_index < kPoleCount ? 1 : -1;
    const auto get_segment = [&, start = state_index < kPoleCount ? 0 : segment_count - 1](int step) {
      return start + direction * step;
    };
    SingleCarry incoming{load_carry(get_segment(0)).base, {}};
    for (int first = 0; first < segment_count; first += kPrefetchDepth) {
      SingleCarry carries[kPrefetchDepth];
      CF_UNROLL
      for (int i = 0; i < kPrefetchDepth; ++i)
        carries[i] = load_carry(get_segment(i == 0 ? first : min(first + i, segment_count - 1)));
      CF_UNROLL
      for (int i = 0; i < kPrefetchDepth; ++i) {
        const State state =
            incoming.state.add_product(incoming.base - carries[i].base, section.steady_state_gain);
        if (first + i < segment_count) store_state(get_segment(first + i), state);
        incoming = {carries[i].base, carries[i].state.add_product(state, section.segment_decay)};
      }
    }
  }

  // `carry` holds the initial states from propagate_carries().
  template <class GetSample>
  CF_DEVICE void filter_segment(GetSample get_sample, Carry carry, bool is_last_segment,
                                LineVector (&outputs)[kSegmentLength]) const {
    const Segment segment = load_segment(get_sample, carry, is_last_segment);
    const auto add_response = [&](LineVector sum, State* states, const LineVector& input) {
      advance_states(states, input);
      CF_UNROLL
      for (int k = 0; k < kPoleCount; ++k) sum = states[k].accumulate_output(sum, sections_[k].residue);
      return sum;
    };
    CF_UNROLL
    for (int n = 0; n < kSegmentLength; ++n)
      outputs[n] =
          add_response(carry.base - segment.samples[n] * center_weight_, carry.states, segment.samples[n]);
    CF_UNROLL
    for (int n = kSegmentLength - 1; n >= 0; --n)
      outputs[n] = add_response(outputs[n], carry.states + kPoleCount, segment.samples[n]);
  }

 private:
  struct Section {
    Number<float> pole, residue;
    Number<float> segment_decay;      // pole^kSegmentLength
    Number<float> steady_state_gain;  // 1 / (1 - pole)
  };
  struct Segment {
    LineVector samples[kSegmentLength];
  };

  // Subtracts carry.base from the samples. If is_last_segment, also sets the backward states of `carry`.
  template <class GetSample>
  CF_DEVICE Segment load_segment(GetSample get_sample, Carry& carry, bool is_last_segment) const {
    Segment segment;
    CF_UNROLL
    for (int n = 0; n < kSegmentLength; ++n) segment.samples[n] = get_sample(n) - carry.base;
    CF_UNROLL
    for (int k = 0; k < kPoleCount; ++k) {
      if (is_last_segment)
        carry.states[kPoleCount + k] =
            State{}.add_product(segment.samples[kSegmentLength - 1], sections_[k].steady_state_gain);
    }
    return segment;
  }

  CF_DEVICE void advance_states(State* states, const LineVector& input) const {
    CF_UNROLL
    for (int k = 0; k < kPoleCount; ++k) states[k] = states[k].get_next_state(sections_[k].pole, input);
  }

  Section sections_[kPoleCount];
  float center_weight_;
};

using RecursiveGaussian = RecursiveFilter<Complex, 2>;
using RecursiveExponential = RecursiveFilter<Real, 1>;

// Deriche 1993: approximates exp(-x²/2) by two damped sinusoids.
inline RecursiveGaussian make_recursive_gaussian(double sigma) {
  using ComplexDouble = std::complex<double>;
  const double scale = 1 / max(sigma, 0.1);
  const ComplexDouble residues[] = {{1.68, -3.735}, {-0.6803, 0.2598}};
  return {{std::exp(ComplexDouble(-1.783, 0.6318) * scale), std::exp(ComplexDouble(-1.723, 1.997) * scale)},
          residues,
          (residues[0] + residues[1]).real()};
}

inline RecursiveExponential make_recursive_exponential(double sigma) {
  return {{get_exponential_pole(sigma)}, {1.0}, 0};
}

}  // namespace cudafilters::CF_TARGET::blur
