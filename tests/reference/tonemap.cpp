#include <algorithm>
#include <numeric>

#include "reference/reference.h"

namespace cudafilters::reference {
namespace {

using Method = ToneMap::Method;

// In cd/m².
struct Scene {
  double peak, average, max_level;
};

// A line from the origin to (x0, y0), then (a x + b) / (x + c) with the same slope there, through (x1, y1).
double apply_spline(double nits, const Scene& scene, double white) {
  const double x1 = nits_to_pq(scene.peak);
  const double y1 = nits_to_pq(white);
  const double x0 = clamp(nits_to_pq(scene.average), 0.1 * x1, 0.8 * x1);
  const double y0 = min(x0 * (1 - 1.1 * std::pow(x0 / x1, 2) * (1 - y1 / x1)), 0.9 * y1);
  const double x = min(nits_to_pq(nits), x1);
  if (x <= x0) return pq_to_nits(x * y0 / x0);
  const double t = (x - x0) / (x1 - x0);
  const double initial_slope = y0 / x0 * (x1 - x0) / (y1 - y0);
  return pq_to_nits(y0 + (y1 - y0) * initial_slope * t / (1 + (initial_slope - 1) * t));
}

// `nits`, `white` and the result are in cd/m².
double apply_tone_curve(Method method, double nits, const Scene& scene, double white) {
  const double peak = scene.peak;
  const double x = nits / white;
  const double p = peak / white;
  switch (method) {
    case Method::kSpline: return apply_spline(nits, scene, white);
    case Method::kClip: return nits;
    case Method::kReinhard: return white * x * (1 + x / (p * p)) / (1 + x);
    case Method::kHable: {
      const auto hable = [](double v) {
        return (v * (0.15 * v + 0.05) + 0.004) / (v * (0.15 * v + 0.5) + 0.06) - 0.02 / 0.3;
      };
      return white * hable(x) / hable(p);
    }
    case Method::kMobius: {
      constexpr double kKnee = 0.3;
      if (x <= kKnee || p <= 1) return nits;
      const double a = -kKnee * kKnee * (p - 1) / (kKnee * kKnee - 2 * kKnee + p);
      const double b = (kKnee * kKnee - 2 * kKnee * p + p) / (p - 1);
      return white * (b + kKnee) * (b + kKnee) / (b - a) * (x + a) / (x + b);
    }
    case Method::kBt2446a: {
      const double rho_hdr = 1 + 32 * std::pow(peak / 10000, 1 / 2.4);
      const double rho_sdr = 1 + 32 * std::pow(white / 10000, 1 / 2.4);
      const double yp = std::log(1 + (rho_hdr - 1) * std::pow(nits / peak, 1 / 2.4)) / std::log(rho_hdr);
      const double yc = yp <= 0.7399  ? 1.0770 * yp
                        : yp < 0.9909 ? -1.1510 * yp * yp + 2.7811 * yp - 0.6302
                                      : 0.5 * yp + 0.5;
      return white * std::pow((std::pow(rho_sdr, yc) - 1) / (rho_sdr - 1), 2.4);
    }
    default: {
      const double e1 = min(nits_to_pq(nits) / nits_to_pq(peak), 1.0);
      const double max_lum = nits_to_pq(white) / nits_to_pq(peak);
      const double ks = 1.5 * max_lum - 0.5;
      if (e1 <= ks) return nits;
      const double t = (e1 - ks) / (1 - ks);
      const double e2 = (2 * t * t * t - 3 * t * t + 1) * ks + (t * t * t - 2 * t * t + t) * (1 - ks) +
                        (-2 * t * t * t + 3 * t * t) * max_lum;
      return pq_to_nits(e2 * nits_to_pq(peak));
    }
  }
}

// The histogram has 64 equal bins per stop, from 0.5 cd/m².
double get_bin_edge(int bin) { return std::ldexp(1 + (bin + 64) % 64 / 64.0, (bin + 64) / 64 - 2); }

// Returns the sorted `levels` without the outliers among the brightest 1.5%.
std::vector<double> remove_outliers(std::vector<double> levels, double tail_fraction) {
  std::ranges::sort(levels);
  if (tail_fraction == 0) return levels;
  const auto find_bin = [&](int bin) {
    return bin <= 0      ? levels.begin()
           : bin >= 1024 ? levels.end()
                         : std::ranges::lower_bound(levels, get_bin_edge(bin));
  };
  const auto count_eighth_stop = [&](int bin) {
    return static_cast<double>(find_bin(bin + 8) - find_bin(bin));
  };
  const auto total = static_cast<double>(levels.size());
  std::vector<double> kept;
  for (int bin = 0; bin < 1024; ++bin) {
    ptrdiff_t count = find_bin(bin + 1) - find_bin(bin);
    if (static_cast<double>(find_bin(bin) - levels.begin()) >= 0.985 * total) {
      if (count_eighth_stop(bin) < min(tail_fraction, 0.001) * total / 8) break;
      const double above = count_eighth_stop(bin + 8);
      if (count_eighth_stop(bin - 4) > 3 * max(above, count_eighth_stop(bin - 16)))
        count = std::lround(static_cast<double>(count) * above / count_eighth_stop(bin - 4));
    }
    kept.insert(kept.end(), find_bin(bin), find_bin(bin) + count);
  }
  return kept;
}

Scene measure_scene(const std::vector<double>& all_levels, const Picture& in,
                    const ToneMap::Settings& settings) {
  const double tail_fraction = 1 - settings.peak_percentile / 100;
  const std::vector<double> levels = remove_outliers(all_levels, tail_fraction);
  const auto excluded_count = static_cast<size_t>(tail_fraction * static_cast<double>(levels.size()));
  double log_sum = 0;
  double lit_count = 0;
  for (const double level : levels) {
    log_sum += level > 0.005 ? std::log(max(level, 0.512)) : 0;
    lit_count += level > 0.005 ? 1 : 0;
  }
  Scene scene{levels[levels.size() - 1 - min(excluded_count, levels.size() - 1)],
              std::exp(log_sum / max(lit_count, 1.0)), levels.back()};

  const auto is_plausible = [](double nits) { return nits >= 100 && nits <= 10000; };
  const double fixed_peak = settings.source_peak > 0                   ? settings.source_peak
                            : !in.color().is_hdr()                     ? settings.target_peak
                            : settings.peak_detection                  ? 0
                            : is_plausible(settings.max_content_light) ? settings.max_content_light
                            : is_plausible(settings.mastering_peak)    ? settings.mastering_peak
                                                                       : 1000;
  if (fixed_peak > 0) scene = {fixed_peak * std::exp2(settings.exposure), 26, scene.max_level};
  scene.peak = max(scene.peak, settings.target_peak);
  if (settings.method == Method::kSpline && fixed_peak == 0)
    scene.peak = 1.1 * scene.peak - 0.1 * settings.target_peak;
  return scene;
}

// Returns a function from luminance in cd/m² to encoded luminance.
std::function<double(double)> build_equalization_curve(const std::vector<Rgb>& linear_rgb,
                                                       const Colorimetry& color, bool is_ward,
                                                       double max_level) {
  constexpr int kBinCount = 1024;
  std::vector<double> log_luminances;
  for (const Rgb& pixel : linear_rgb) {
    if (get_luminance(color, pixel) > 1e-8)
      log_luminances.push_back(std::log10(get_luminance(color, pixel) + 0.001));
  }
  const double min_log = *std::min_element(log_luminances.begin(), log_luminances.end());
  const double bin_width =
      (*std::max_element(log_luminances.begin(), log_luminances.end()) - min_log) / kBinCount;
  const auto get_bin_index = [=](double log) {
    return clamp(static_cast<int>((log - min_log) / bin_width), 0, kBinCount - 1);
  };
  std::vector<double> counts(kBinCount);
  for (const double log : log_luminances) ++counts[get_bin_index(log)];

  // For Ward's method the last occupied bin below the outliers is white.
  if (is_ward) counts.resize(get_bin_index(std::log10(1.0001 * max_level + 0.001)) + 1);
  while (counts.size() > 1 && counts.back() == 0) counts.pop_back();

  const double display_decades = 10 * std::log10(2.0);
  const auto get_total = [&] { return std::accumulate(counts.begin(), counts.end() - 1, 0.0); };
  for (double previous_total = INFINITY; is_ward && get_total() < previous_total;) {
    previous_total = get_total();
    const double ceiling = max(std::floor(previous_total * bin_width / display_decades), 1.0);
    for (double& count : counts) count = min(count, ceiling);
  }
  const double empty_bin_count = static_cast<double>(std::count(counts.begin(), counts.end() - 1, 0.0));
  const double empty_bin_value =
      clamp((display_decades / bin_width - get_total()) / max(empty_bin_count, 1.0), 0.0, 1.0);
  if (is_ward) std::replace(counts.begin(), counts.end(), 0.0, empty_bin_value);
  std::vector<double> cdf(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), cdf.begin(), 0.0);
  return [=](double nits) {
    if (nits <= 1e-8) return 0.0;
    const double fraction =
        cdf[min<size_t>(get_bin_index(std::log10(nits + 0.001)), cdf.size() - 1)] / cdf.back();
    return is_ward ? std::pow(10, (fraction - 1) * min(display_decades, cdf.back() * bin_width) / 2.4)
                   : fraction;
  };
}

// `linear_rgb` is relative to the target's white.
Rgb map_to_gamut(Rgb linear_rgb, const Colorimetry& color, const ToneMap::Settings& settings) {
  const bool should_desaturate = settings.gamut_mode == ToneMap::GamutMode::kDesaturate;
  const auto desaturate = [&](double y, double chroma_scale) {
    linear_rgb = transform_channels(linear_rgb, [&](double v) { return y + chroma_scale * (v - y); });
  };
  double y = max(get_luminance(color, linear_rgb), 0.0);
  if (should_desaturate && get_min_component(linear_rgb) < 0)
    desaturate(y, y / (y - get_min_component(linear_rgb)));
  linear_rgb = transform_channels(linear_rgb, [](double v) { return max(v, 0.0); });
  y = get_luminance(color, linear_rgb);
  if (y > 0)
    linear_rgb =
        transform_channels(linear_rgb, [&](double v) { return y * std::pow(v / y, settings.saturation); });
  y = min(get_luminance(color, linear_rgb), 1.0);
  if (should_desaturate && get_max_component(linear_rgb) > 1)
    desaturate(y, (1 - y) / (get_max_component(linear_rgb) - y));
  return linear_rgb;
}

// Maps the pixels of one frame.
class FrameMapper {
 public:
  FrameMapper(const Picture& in, const Colorimetry& out_color, const ToneMap::Settings& settings)
      : in_(in), color_(out_color), settings_(settings) {
    std::vector<Rgb> linear_rgb;
    std::vector<double> levels;
    for (int i = 0; i < in.width() * in.height(); ++i) {
      linear_rgb.push_back(decode(get_pixel_rgb(in, i % in.width(), i / in.width())));
      levels.push_back(get_level(linear_rgb.back()));
    }
    scene_ = measure_scene(levels, in, settings);
    if (!settings.is_equalizing()) return;
    equalize_ =
        build_equalization_curve(linear_rgb, color_, settings.method == Method::kWard, scene_.max_level);
    if (color_.transfer == TransferFunction::kSrgb) color_.transfer = TransferFunction::kBt1886;
  }

  Rgb map_pixel(int x, int y) const {
    const Rgb pixel = decode(get_pixel_rgb(in_, x, y));
    const double level = equalize_ ? get_luminance(color_, pixel) : get_level(pixel);
    return encode_at_level(pixel, level, equalize_ ? std::pow(equalize_(level), 2.4) : apply_curve(level));
  }

  // The four pixels of a chroma sample have the chromaticity of their mean, and their largest signals set
  // their brightness relative to it.
  std::array<Rgb, 4> map_with_shared_chroma(const std::array<Point, 4>& pixels) const {
    std::array<double, 4> values{};
    const auto get_mean = [&] { return std::accumulate(values.begin(), values.end(), 0.0) / 4; };
    for (int i = 0; i < 4; ++i)
      values[i] = clamp(get_max_component(get_pixel_rgb(in_, pixels[i].x, pixels[i].y)), 0.0, max_signal_);
    const double mean_signal = get_mean();
    if (mean_signal == 0) return {};
    const Rgb first = get_pixel_rgb(in_, pixels[0].x, pixels[0].y);
    const Rgb mean = decode(
        transform_channels(first, [&](double v) { return v - get_max_component(first) + mean_signal; }));
    const double gain = get_level(mean) / decode({mean_signal, mean_signal, mean_signal})[1];
    const double gamma = get_gamma(color_.transfer);
    for (double& v : values) v = std::pow(apply_curve(gain * decode({v, v, v})[1]), 1 / gamma);
    const Rgb output = encode_at_level(mean, get_level(mean), std::pow(get_mean(), gamma));
    std::array<Rgb, 4> outputs{};
    for (int i = 0; i < 4; ++i)
      outputs[i] = transform_channels(output, [&](double v) { return v * values[i] / get_mean(); });
    return outputs;
  }

 private:
  Rgb decode(const Rgb& signal) const {
    return transform_channels(
        convert_primaries(in_.color(), color_,
                          to_nits(in_.color(), signal, settings_.target_peak, max_signal_)),
        [&](double v) { return v * std::exp2(settings_.exposure); });
  }

  double get_level(const Rgb& nits) const {
    return settings_.method == Method::kSpline
               ? (3 * get_max_component(nits) + get_luminance(color_, nits)) / 4
               : get_max_component(nits);
  }

  double apply_curve(double nits) const {
    const double white = settings_.target_peak;
    return min(apply_tone_curve(settings_.method, nits, scene_, white) / white, 1.0);
  }

  Rgb encode_at_level(const Rgb& nits, double level, double output_level) const {
    if (level <= 0) return {};
    if (!equalize_) level += (get_max_component(nits) - level) * std::pow(output_level, 3);
    return from_nits(
        color_,
        map_to_gamut(transform_channels(nits, [&](double v) { return v * output_level / level; }), color_,
                     settings_),
        1);
  }

  const Picture& in_;
  Colorimetry color_;
  const ToneMap::Settings& settings_;
  double max_signal_ = in_.color().transfer == TransferFunction::kHlg ? 128.0 / 116 : 1;
  Scene scene_{};
  std::function<double(double)> equalize_;
};

}  // namespace

ComponentSamples tonemap(const Picture& in, const FrameView& out, const ToneMap::Settings& settings) {
  const auto get_alpha = [&](int x, int y) { return get_pixel_alpha(in, x, y); };
  if (!in.color().is_hdr() && !settings.is_equalizing())
    return encode(
        out, [&](int x, int y) { return convert_rgb(in.color(), out.color, get_pixel_rgb(in, x, y)); },
        get_alpha);

  const FrameMapper mapper(in, out.color, settings);
  const bool shares_chroma =
      settings.method == Method::kSpline && in.format().is_420() && out.format.is_420() &&
      settings.saturation == 1 && settings.gamut_mode == ToneMap::GamutMode::kDesaturate &&
      out.color.transfer != TransferFunction::kSrgb && get_decade_count(out.color.transfer) == 0;
  if (!shares_chroma) return encode(out, [&](int x, int y) { return mapper.map_pixel(x, y); }, get_alpha);

  std::vector<std::vector<int>> rows_by_chroma_row(in.get_layout().get_row_count(1));
  for (int y = 0; y < in.height(); ++y)
    rows_by_chroma_row[get_sample_row(in.get_layout(), 1, y)].push_back(y);
  std::vector<Rgb> outputs(static_cast<size_t>(in.width()) * in.height());
  for (const std::vector<int>& rows : rows_by_chroma_row) {
    for (int x = 0; x < in.width(); x += 2) {
      const int right = min(x + 1, in.width() - 1);
      const std::array<Point, 4> pixels{
          {{x, rows.front()}, {right, rows.front()}, {x, rows.back()}, {right, rows.back()}}};
      const std::array<Rgb, 4> colors = mapper.map_with_shared_chroma(pixels);
      for (int i = 0; i < 4; ++i) outputs[pixels[i].y * in.width() + pixels[i].x] = colors[i];
    }
  }
  return encode(out, [&](int x, int y) { return outputs[y * in.width() + x]; }, get_alpha);
}

}  // namespace cudafilters::reference
