#include "reference/reference.h"

namespace cudafilters::reference {

ComponentSamples low_light(const Picture& in, const HistEq::Settings& settings) {
  constexpr int kCellSide = 32;
  const FrameView& frame = in.get_layout();
  const auto get_luma = [&](int x, int y) {
    const Rgb rgb = get_pixel_rgb(in, x, y);
    return frame.color.kr * rgb[0] + (1 - frame.color.kr - frame.color.kb) * rgb[1] + frame.color.kb * rgb[2];
  };
  const auto get_value = [&](int x, int y) {
    return clamp(get_max_component(get_pixel_rgb(in, x, y)), 0.0, 1.0);
  };
  const Channel luma = Channel::generate(frame.width, frame.height,
                                         [&](int x, int y) { return clamp(get_luma(x, y), 0.0, 1.0); });
  const double mean = max(luma.get_mean(), 1.0 / 256);
  const double gain = min(std::pow(0.5 / mean, clamp((0.34 - mean) / 0.18, 0.0, 1.0)), settings.max_gain);

  const Channel highlights = Channel::generate(
      ceil_div(frame.width, kCellSide), ceil_div(frame.height, kCellSide), [&](int column, int row) {
        const Rect cell =
            Rect{column * kCellSide, row * kCellSide, kCellSide, kCellSide}.intersect(frame.get_bounds());
        return Channel::generate(
                   cell.width, cell.height,
                   [&](int x, int y) { return std::pow(gain * get_value(cell.x + x, cell.y + y) / 2.5, 4); })
            .get_mean();
      });
  const Channel compressions =
      Channel::generate(highlights.width + 1, highlights.height + 1, [&](int x, int y) {
        constexpr double kWeights[] = {1, 3, 3, 1};
        double highlight = 0;
        for (int i = 0; i < 16; ++i)
          highlight +=
              kWeights[i % 4] * kWeights[i / 4] / 64 * highlights.at_clamped(x - 2 + i % 4, y - 2 + i / 4);
        return 16 * highlight * highlight / (1 + highlight * highlight);
      });

  const auto get_color = [&](int x, int y) {
    // Two rows share a compression. In interlaced 4:2:0, they are those of one field.
    const bool is_paired = frame.interlaced && frame.format.is_420() && y < (frame.height + 1) / 4 * 4;
    const int pair_center = (is_paired ? y / 4 * 4 + y % 2 * 2 : y / 2 * 2) % kCellSide + 1;
    const auto interpolate_row = [&](int row) {
      return std::lerp(compressions.at(x / kCellSide, row), compressions.at(x / kCellSide + 1, row),
                       (x % kCellSide + 0.5) / kCellSide);
    };
    const double compression = std::lerp(interpolate_row(y / kCellSide), interpolate_row(y / kCellSide + 1),
                                         1.0 * pair_center / kCellSide);
    const double v = get_value(x, y);
    const double ratio = gain / std::pow(std::pow(1 + compression * (gain - 1) * v * (1 - v), 2) +
                                             (std::pow(gain, 4) - 1) * std::pow(v, 4),
                                         0.25);
    const Rgb black = to_codes(frame, {0, 0, 0});
    const Rgb gray = to_codes(frame, {luma.at(x, y), luma.at(x, y), luma.at(x, y)});
    Rgb codes = get_pixel_codes(in, x, y);
    const Rgb color{max(codes[0], black[0]), codes[1], codes[2]};
    for (int c = 0; c < 3; ++c) {
      const double signal =
          std::lerp(gray[c], color[c], min(0.2 + 0.1 * 255 * luma.at(x, y), 1.0)) - black[c];
      codes[c] += settings.strength * (ratio - 1) * signal;
    }
    return codes;
  };
  return subsample(frame, get_color, [&](int x, int y) { return get_pixel_alpha(in, x, y); });
}

}  // namespace cudafilters::reference
