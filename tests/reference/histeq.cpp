#include <algorithm>
#include <numeric>
#include <optional>

#include "reference/gray_filters.h"
#include "reference/reference.h"

namespace cudafilters::reference {
namespace {

int reflect_index(int index, int size) {
  while (size > 1 && (index < 0 || index >= size)) index = index < 0 ? -index : 2 * size - 2 - index;
  return size > 1 ? index : 0;
}

// input_min and input_max, in ascending order.
struct Bounds {
  std::optional<int> low, high;

  explicit Bounds(const HistEq::Settings& settings) {
    if (settings.input_min >= 0) low = settings.input_min;
    if (settings.input_max >= 0) high = settings.input_max;
    if (low && high && *low > *high) std::swap(low, high);
  }
};

// Returns the heights of a histogram's bins after CLAHE's clipping, as OpenCV defines it.
std::vector<int64_t> clip_counts(std::vector<int64_t> counts, const HistEq::Settings& settings) {
  if (settings.method != HistEq::Method::kClahe || settings.clip_limit == 0) return counts;
  const auto bin_count = std::ssize(counts);
  const int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  const int64_t limit = max<int64_t>(
      static_cast<int64_t>(settings.clip_limit * static_cast<double>(total) / static_cast<double>(bin_count)),
      1);
  for (int64_t& count : counts) count = min(count, limit);
  const int64_t excess = total - std::accumulate(counts.begin(), counts.end(), int64_t{0});
  for (int64_t& count : counts) count += excess / bin_count;
  for (int64_t i = 0; i < excess % bin_count; ++i) ++counts[i * (bin_count / (excess % bin_count))];
  return counts;
}

class TileLuts {
 public:
  // get_bin(x, y) returns a pixel's bin, or -1 to skip it. build_lut(counts) returns a tile's LUT.
  template <class GetBin, class BuildLut>
  TileLuts(const FrameView& frame, const HistEq::Settings& settings, int bin_count, GetBin get_bin,
           BuildLut build_lut)
      : tile_count_(settings.method == HistEq::Method::kClahe ? Point{settings.tiles_x, settings.tiles_y}
                                                              : Point{1, 1}) {
    const bool is_divisible = frame.width % tile_count_.x == 0 && frame.height % tile_count_.y == 0;
    const auto get_tile_length = [&](int size, int tile_count) {
      return (is_divisible ? size : size + tile_count - size % tile_count) / tile_count;
    };
    tile_size_ = {get_tile_length(frame.width, tile_count_.x), get_tile_length(frame.height, tile_count_.y)};

    for (int tile = 0; tile < tile_count_.x * tile_count_.y; ++tile) {
      std::vector<int64_t> counts(bin_count);
      for (int i = 0; i < tile_size_.x * tile_size_.y; ++i) {
        const int bin =
            get_bin(reflect_index(tile % tile_count_.x * tile_size_.x + i % tile_size_.x, frame.width),
                    reflect_index(tile / tile_count_.x * tile_size_.y + i / tile_size_.x, frame.height));
        if (bin >= 0) ++counts[bin];
      }
      luts_.push_back(build_lut(clip_counts(counts, settings)));
    }
  }

  // Interpolates between the entries at `position`, and between the four tiles nearest to (x, y).
  double lookup(int x, int y, double position) const {
    const auto lookup_tile = [&](int column, int row) {
      const std::vector<double>& lut =
          luts_[clamp(row, 0, tile_count_.y - 1) * tile_count_.x + clamp(column, 0, tile_count_.x - 1)];
      const auto get_entry = [&](double index) {
        return lut[clamp<ptrdiff_t>(static_cast<ptrdiff_t>(index), 0, std::ssize(lut) - 1)];
      };
      return std::lerp(get_entry(std::floor(position)), get_entry(std::floor(position) + 1),
                       position - std::floor(position));
    };
    const double tile_x = static_cast<double>(x) / tile_size_.x - 0.5;
    const double tile_y = static_cast<double>(y) / tile_size_.y - 0.5;
    const int left = static_cast<int>(std::floor(tile_x));
    const int top = static_cast<int>(std::floor(tile_y));
    return std::lerp(std::lerp(lookup_tile(left, top), lookup_tile(left + 1, top), tile_x - left),
                     std::lerp(lookup_tile(left, top + 1), lookup_tile(left + 1, top + 1), tile_x - left),
                     tile_y - top);
  }

 private:
  Point tile_count_, tile_size_{};
  std::vector<std::vector<double>> luts_;
};

// Returns the output for a code at (x, y), from 0 for black to 1 for white.
using Curve = std::function<double(int x, int y, double code)>;

// For every format but GRAY16. The bins are the 8-bit codes from black to white.
Curve make_video_curve(const Channel& source, const FrameView& frame, const HistEq::Settings& settings) {
  const Bounds bounds(settings);
  const bool is_linear = settings.method == HistEq::Method::kLinear;
  const bool is_stretched = frame.format.depth > 8 && (bounds.low || bounds.high);
  const int last_bin = frame.color.full_range ? 255 : 219;
  const double black = is_stretched && bounds.low ? *bounds.low : get_black_code(frame);
  const double white = is_stretched && bounds.high ? *bounds.high : get_white_code(frame);
  const auto get_position = [=](double code) {
    return ((is_stretched ? clamp(code, black, white) : code) - black) * last_bin / max(white - black, 1.0);
  };
  const auto get_bin = [&](double code) {
    return clamp(static_cast<int>(std::nearbyint(get_position(code))), 0, last_bin);
  };
  const auto build_lut = [&](const std::vector<int64_t>& counts) {
    std::vector<double> lut(counts.size());
    std::partial_sum(counts.begin(), counts.end(), lut.begin());
    const double total = lut.back();
    const double cdf_min = settings.method == HistEq::Method::kGlobal ? *std::ranges::upper_bound(lut, 0) : 0;
    const double low = bounds.low ? get_position(*bounds.low) : get_bin(source.get_min());
    const double high = bounds.high ? get_position(*bounds.high) : get_bin(source.get_max());
    for (int bin = 0; bin <= last_bin; ++bin) {
      lut[bin] = is_linear          ? clamp((bin - low) / max(high - low, 1.0), 0.0, 1.0)
                 : total == cdf_min ? 1.0 * bin / last_bin
                                    : max(lut[bin] - cdf_min, 0.0) / (total - cdf_min);
    }
    return lut;
  };
  const TileLuts luts(
      frame, settings, last_bin + 1, [&](int x, int y) { return get_bin(source.at(x, y)); }, build_lut);
  const bool is_uniform =
      get_bin(source.get_min()) == get_bin(source.get_max()) && !(is_linear && bounds.low && bounds.high);
  return [=](int x, int y, double code) {
    return std::lerp(get_position(code) / last_bin, luts.lookup(x, y, get_position(code)),
                     is_uniform ? 0 : settings.strength);
  };
}

// Maps GRAY16's levels to the 256 bins. A level covers [edges[level], edges[level + 1]), in units of 1/256
// bin. `levels` are sorted.
std::vector<int64_t> compute_level_edges(const std::vector<int>& levels, int64_t uniform_length) {
  std::vector<int64_t> counts(65536);
  for (const int level : levels) ++counts[level];
  const int64_t saturation_count = max<int64_t>(
      std::ssize(levels) / (4 * std::ranges::count_if(counts, [](int64_t count) { return count > 0; })), 1);
  std::vector<int64_t> edges{0};
  for (const int64_t count : counts)
    edges.push_back(edges.back() + (count == 0 ? 0 : clamp<int64_t>(16 * count / saturation_count, 1, 16)));
  const int64_t total = edges.back();
  const int level_count = levels.back() + 1 - levels.front();
  for (int level = 0; level <= 65536; ++level) {
    edges[level] = edges[level] * (65536 - uniform_length) / total +
                   uniform_length * clamp(level - levels.front(), 0, level_count) / level_count;
  }
  return edges;
}

struct BinLimit {
  double max_height, priority;
};

std::vector<BinLimit> compute_bin_limits(const std::vector<int64_t>& edges, std::vector<double> codes,
                                         double max_slope) {
  std::ranges::sort(codes);
  const double low = codes[codes.size() / 100];
  const double high = codes[codes.size() - 1 - codes.size() / 100];
  const auto get_edge_level = [&](int bin) {
    const int64_t position = 256 * int64_t{bin};
    if (bin == 256) return static_cast<double>(std::ranges::lower_bound(edges, position) - edges.begin());
    const auto next = std::ranges::upper_bound(edges, position);
    return static_cast<double>(next - edges.begin()) -
           static_cast<double>(*next - position) / static_cast<double>(*next - next[-1]);
  };
  const auto get_width = [&](int bin) {
    return get_edge_level(clamp(bin, 0, 255) + 1) - get_edge_level(clamp(bin, 0, 255));
  };
  std::vector<BinLimit> limits;
  for (int bin = 0; bin < 256; ++bin) {
    const double distance = std::max({low - get_edge_level(bin + 1), get_edge_level(bin) - high, 0.0});
    limits.push_back(
        {min(max_slope * std::min({get_width(bin), 2 * get_width(bin - 1), 2 * get_width(bin + 1)}), 1.0),
         std::pow(1 + 20 * distance / (high + 1 - low), -2)});
  }
  return limits;
}

// Returns the LUT at the bins' edges. Empty `limits` limit nothing.
std::vector<double> build_limited_lut(const std::vector<int64_t>& counts,
                                      const std::vector<BinLimit>& limits) {
  const auto total = static_cast<double>(std::accumulate(counts.begin(), counts.end(), int64_t{0}));
  const auto build_lut = [&](double factor) {
    std::vector<double> lut{0};
    for (int bin = 0; bin < 256; ++bin) {
      double height = total > 0 ? static_cast<double>(counts[bin]) / total : 1.0 / 256;
      if (!limits.empty()) {
        height = std::lerp(min(height, limits[bin].max_height), limits[bin].max_height,
                           min(factor * limits[bin].priority, 1.0));
      }
      lut.push_back(lut.back() + height);
    }
    return lut;
  };
  double low = -40;
  double high = 60;
  while (high - low > 1e-4)
    (build_lut(std::exp2((low + high) / 2)).back() < 1 ? low : high) = (low + high) / 2;
  std::vector<double> lut = build_lut(std::exp2(low));
  const double margin = (1 - lut.back()) / 2;
  for (double& value : lut) value += margin;
  return lut;
}

Curve make_gray16_curve(const Channel& source, const FrameView& frame, const HistEq::Settings& settings) {
  const Bounds bounds(settings);
  const auto is_included = [=](double code) {
    return code >= bounds.low.value_or(0) && code <= bounds.high.value_or(65535);
  };
  std::vector<int> levels;
  for (const double code : source.values) {
    if (is_included(code)) levels.push_back(static_cast<int>(code));
  }
  std::ranges::sort(levels);
  const bool is_uniform = levels.empty() || source.get_min() == source.get_max();
  const double deviation = estimate_noise_deviation(source);
  const bool is_limited = settings.max_noise > 0 && deviation > 0;
  const double max_slope = is_limited ? max(settings.max_noise / 255 / deviation, 1.0 / 65535) : HUGE_VAL;

  double black = bounds.low.value_or(is_uniform ? static_cast<int>(get_black_code(frame)) : levels.front());
  double white = bounds.high.value_or(is_uniform ? static_cast<int>(get_white_code(frame)) : levels.back());
  const double missing_span = max(1 / max_slope - (white - black), 0.0);
  if (!bounds.low) black -= missing_span / (bounds.high ? 1 : 2);
  if (!bounds.high) white += missing_span / (bounds.low ? 1 : 2);
  const auto stretch = [=](int /*x*/, int /*y*/, double code) {
    return clamp((code - black) / max(white - black, 1.0), 0.0, 1.0);
  };
  if (is_uniform || settings.method == HistEq::Method::kLinear) return stretch;

  const std::vector<int64_t> edges = compute_level_edges(levels, settings.max_noise > 0 ? 4096 : 0);
  const auto get_position = [edges](double code, int fraction_256) {
    const auto level = static_cast<int>(code);
    return static_cast<double>(
               min<int64_t>(edges[level] + (edges[level + 1] - edges[level]) * fraction_256 / 256, 65535)) /
           256;
  };
  const std::vector<BinLimit> limits =
      is_limited ? compute_bin_limits(edges, source.values, max_slope) : std::vector<BinLimit>();
  const TileLuts luts(
      frame, settings, 256,
      [&](int x, int y) {
        return is_included(source.at(x, y))
                   ? static_cast<int>(get_position(source.at(x, y), (193 * x + 145 * y) % 256))
                   : -1;
      },
      [&](const std::vector<int64_t>& counts) { return build_limited_lut(counts, limits); });
  return [=](int x, int y, double code) {
    return std::lerp(stretch(x, y, code), luts.lookup(x, y, get_position(code, 128)),
                     is_included(code) ? settings.strength : 0);
  };
}

}  // namespace

ComponentSamples histeq(const Picture& in, const FrameView& out, const HistEq::Settings& settings) {
  if (settings.method == HistEq::Method::kLowLight) return low_light(in, settings);
  const FrameView& frame = in.get_layout();
  const bool is_rgb = frame.format.model == ColorModel::kRgb;
  const HistEq::Channels mode =
      frame.format.model == ColorModel::kGray ? HistEq::Channels::kLuma : settings.channels;
  const double black = get_black_code(frame);
  const double code_range = get_white_code(frame) - black;

  const Channel luma = Channel::generate(frame.width, frame.height, [&](int x, int y) {
    const Rgb codes = get_pixel_codes(in, x, y);
    return is_rgb ? std::floor((13933 * codes[0] + 46871 * codes[1] + 4732 * codes[2]) / 65536 + 0.5)
                  : codes[0];
  });
  std::vector<Channel> mapped_channels{luma};
  if (mode != HistEq::Channels::kLuma) {
    mapped_channels.clear();
    for (int c = 0; c < 3; ++c) {
      mapped_channels.push_back(Channel::generate(frame.width, frame.height, [&](int x, int y) {
        return clamp<double>(std::round(black + code_range * get_pixel_rgb(in, x, y)[c]), 0,
                             frame.format.get_max_code());
      }));
    }
  }
  const bool is_gray16 = frame.format.model == ColorModel::kGray && frame.format.depth == 16;
  std::vector<Curve> curves;
  curves.reserve(mapped_channels.size());
  for (const Channel& channel : mapped_channels) {
    curves.push_back((is_gray16 ? make_gray16_curve : make_video_curve)(
        mode == HistEq::Channels::kSeparate ? channel : luma, frame, settings));
  }

  // Returns the change of channel `c` as a fraction of `code_range`.
  const auto get_delta = [&](int c, int x, int y) {
    const double code = mapped_channels[c].at(x, y);
    return curves[c](x, y, code) - (code - black) / code_range;
  };
  return encode(
      out,
      [&](int x, int y) {
        Rgb color = get_pixel_rgb(in, x, y);
        if (mode != HistEq::Channels::kLuma)
          return Rgb{color[0] + get_delta(0, x, y), color[1] + get_delta(1, x, y),
                     color[2] + get_delta(2, x, y)};
        const double input_luma = (luma.at(x, y) - black) / code_range;
        const double output_luma = input_luma + get_delta(0, x, y);
        double chroma_scale = 1;
        if (is_rgb && get_max_component(color) > input_luma)
          chroma_scale = min(chroma_scale, (1 - output_luma) / (get_max_component(color) - input_luma));
        if (is_rgb && get_min_component(color) < input_luma)
          chroma_scale = min(chroma_scale, output_luma / (input_luma - get_min_component(color)));
        return transform_channels(color,
                                  [&](double v) { return output_luma + chroma_scale * (v - input_luma); });
      },
      [&](int x, int y) { return get_pixel_alpha(in, x, y); });
}

}  // namespace cudafilters::reference
