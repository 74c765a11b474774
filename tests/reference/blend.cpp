#include <algorithm>
#include <numeric>

#include "reference/reference.h"
#include "reference/resample.h"

namespace cudafilters::reference {
namespace {

constexpr Point kNeighborOffsets[] = {{-1, 0}, {1, 0}, {0, -1}, {0, 1}};

// Three codes of the background's format, and alpha from 0 to 1.
using PatchChannels = std::array<Channel, 4>;

// The operation stores the patch in 16 bits.
double round_to_16_bits(double code, const PixelFormat& format) {
  const double scale = 1 << (16 - format.depth);
  return clamp(std::round(code * scale), 0.0, 65535.0) / scale;
}

bool is_premultiplied(const Picture& patch) {
  if (!patch.format().has_alpha) return false;
  bool has_opaque_pixel = false, has_faint_pixel = false;
  for (int i = 0; i < patch.width() * patch.height(); ++i) {
    const int x = i % patch.width(), y = i / patch.width();
    const double alpha = get_pixel_alpha(patch, x, y);
    if (alpha > 0 && alpha < 1 && get_max_component(get_pixel_rgb(patch, x, y)) > alpha + 2.5 / 255)
      return false;
    has_opaque_pixel |= alpha > 0.9;
    has_faint_pixel |= alpha > 0 && alpha < 0.3;
  }
  return has_opaque_pixel && has_faint_pixel;
}

PatchChannels convert_patch(const FrameView& frame, const Picture& patch, const Blend::Settings& settings) {
  PatchChannels channels;
  channels.fill(Channel(patch.width(), patch.height()));
  const bool divides_by_alpha = is_premultiplied(patch);
  for (int i = 0; i < patch.width() * patch.height(); ++i) {
    const int x = i % patch.width(), y = i / patch.width();
    const double alpha = patch.format().has_alpha ? get_pixel_alpha(patch, x, y) : 1;
    if (alpha == 0) continue;
    const Rgb rgb = transform_channels(
        get_pixel_rgb(patch, x, y), [&](double value) { return divides_by_alpha ? value / alpha : value; });
    if (settings.mask == Blend::Mask::kWhite &&
        std::round(255 * get_min_component(rgb)) >= settings.white_threshold)
      continue;
    const Rgb codes = to_codes(frame, convert_rgb(patch.color(), frame.color, rgb));
    for (int c = 0; c < 3; ++c) channels[c].values[i] = round_to_16_bits(codes[c], frame.format);
    channels[3].values[i] = alpha;
  }
  return channels;
}

// Returns `patch` at `placement` in channels of the frame's size. Scaling weights colour by alpha.
PatchChannels position_patch(const FrameView& frame, PatchChannels patch, const Rect& placement) {
  const auto scale_rows = [](const Channel& channel, int count) {
    return resample_rows(channel, count, {0, 1.0 * channel.width / count, 1, 1, 1, false, false});
  };
  const bool is_scaled = placement.width != patch[0].width || placement.height != patch[0].height;
  for (int c = 0; c < 4; ++c) {
    if (c < 3)
      std::ranges::transform(patch[c].values, patch[3].values, patch[c].values.begin(), std::multiplies());
    if (is_scaled) patch[c] = scale_rows(scale_rows(patch[c], placement.width), placement.height);
  }
  PatchChannels channels;
  channels.fill(Channel(frame.width, frame.height));
  const Rect visible = placement.intersect(frame.get_bounds());
  for (int i = 0; i < visible.width * visible.height; ++i) {
    const int x = visible.x + i % visible.width, y = visible.y + i / visible.width;
    const auto get_value = [&](int c) { return patch[c].at(x - placement.x, y - placement.y); };
    if (get_value(3) * 65535 < 0.5) continue;
    for (int c = 0; c < 3; ++c)
      channels[c].at(x, y) = round_to_16_bits(get_value(c) / get_value(3), frame.format);
    channels[3].at(x, y) = min(get_value(3), 1.0);
  }
  return channels;
}

// Returns 1 for the pixels that are in the mask and not on a soft edge, and 0 for the others.
Channel find_solid_pixels(const Channel& alpha, double max_alpha, const Rect& placement, int input_side) {
  const Rect visible = placement.intersect({0, 0, alpha.width, alpha.height});
  const int side = max(placement.width, placement.height);
  const int max_edge_width = std::max({16, side / 32, 16 * side / input_side});
  const double opaque_code = std::round(255 * max_alpha);
  const auto get_code = [&](int x, int y) { return std::round(255 * alpha.at(x, y)); };
  const auto is_faint = [&](int x, int y) { return get_code(x, y) <= 0.45 * opaque_code + 1e-9; };
  const auto descends_to_faint_pixel = [&](Point position, Point step) {
    for (int distance = 0; distance < max_edge_width; ++distance) {
      const Point next{position.x + step.x, position.y + step.y};
      if (!visible.contains(next.x, next.y) || get_code(next.x, next.y) >= get_code(position.x, position.y))
        return false;
      if (is_faint(next.x, next.y)) return true;
      position = next;
    }
    return false;
  };
  return Channel::generate(alpha.width, alpha.height, [&](int x, int y) {
    const auto descends = [&](Point step) { return descends_to_faint_pixel({x, y}, step); };
    return !is_faint(x, y) &&
           (get_code(x, y) >= opaque_code || std::ranges::none_of(kNeighborOffsets, descends));
  });
}

// The patch on the sample grid of one component of the background.
struct Layer {
  Channel color, guidance, alpha, is_solid;
};

Layer subsample_patch(const FrameView& frame, int c, const PatchChannels& patch, const Channel& is_solid,
                      bool is_monochrome) {
  const Point step{1 << frame.format.get_shift_x(c), 1 << frame.format.get_shift_y(c)};
  const Channel zeros(frame.get_column_count(c), frame.get_row_count(c));
  Layer layer{zeros, zeros, zeros, zeros};
  for (size_t i = 0; i < zeros.values.size(); ++i) {
    const int row = static_cast<int>(i / zeros.width);
    Rect pixels = Rect{static_cast<int>(i % zeros.width) * step.x, row * step.y, step.x, step.y}.intersect(
        frame.get_bounds());
    // Interlaced 4:2:0 chroma takes the pixel row of its own field.
    if (frame.interlaced && pixels.height == 2) pixels = {pixels.x, pixels.y + row % 2, pixels.width, 1};
    if (patch[3].at(pixels.x, pixels.y) == 0) continue;
    const auto crop = [&](const Channel& channel) {
      return Channel::generate(pixels.width, pixels.height,
                               [&](int x, int y) { return channel.at(pixels.x + x, pixels.y + y); });
    };
    if (crop(patch[3]).get_min() == 0) continue;
    const Rgb codes{crop(patch[0]).get_mean(), crop(patch[1]).get_mean(), crop(patch[2]).get_mean()};
    const Rgb rgb = to_rgb(frame, codes);
    const double luma =
        frame.color.kr * rgb[0] + (1 - frame.color.kr - frame.color.kb) * rgb[1] + frame.color.kb * rgb[2];
    layer.color.values[i] = codes[c];
    layer.guidance.values[i] = is_monochrome ? to_codes(frame, {luma, luma, luma})[c] : codes[c];
    layer.alpha.values[i] = crop(patch[3]).get_mean();
    layer.is_solid.values[i] = crop(is_solid).get_min();
  }
  return layer;
}

// Returns 1 for the solid samples whose neighbours are solid, or beyond a side on which the frame clips the
// patch.
Channel erode_solid_samples(const Channel& is_solid, const Rect& placement, const FrameView& frame) {
  const Rect bounds{0, 0, is_solid.width, is_solid.height};
  const Rect visible = placement.intersect(frame.get_bounds());
  const bool is_clipped[] = {placement.x != visible.x, placement.right() != visible.right(),
                             placement.y != visible.y, placement.bottom() != visible.bottom()};
  return Channel::generate(bounds.width, bounds.height, [&](int x, int y) {
    bool is_interior = is_solid.at(x, y) > 0;
    for (int side = 0; side < 4 && is_interior; ++side) {
      const Point neighbor{x + kNeighborOffsets[side].x, y + kNeighborOffsets[side].y};
      is_interior = bounds.contains(neighbor.x, neighbor.y) ? is_solid.at(neighbor.x, neighbor.y) > 0
                                                            : is_clipped[side];
    }
    return is_interior;
  });
}

// One row of the system: neighbor_count * solution[index] - sum(solution[unknown_neighbors]) = rhs.
struct Equation {
  int index;
  double neighbor_count = 0, rhs = 0;
  std::vector<int> unknown_neighbors;  // Sample indices
};

std::vector<Equation> build_equations(const Channel& unknowns, const Channel& guidance,
                                      const Channel& background, bool is_mixed) {
  const Rect bounds{0, 0, background.width, background.height};
  const auto is_unknown = [&](int x, int y) { return unknowns.at(x, y) > 0; };
  std::vector<Equation> equations;
  for (int index = 0; index < background.width * background.height; ++index) {
    const Point position{index % background.width, index / background.width};
    if (!is_unknown(position.x, position.y)) continue;
    Equation equation{index, 0, 0, {}};
    for (const Point& side : kNeighborOffsets) {
      if (!bounds.contains(position.x + side.x, position.y + side.y)) continue;
      const int neighbor = index + side.y * background.width + side.x;
      const double background_gradient = background.values[index] - background.values[neighbor];
      const double rounded_patch_gradient =
          std::floor(guidance.values[index] + 0.51) - std::floor(guidance.values[neighbor] + 0.51);
      equation.rhs += is_mixed && std::abs(background_gradient) > std::abs(rounded_patch_gradient)
                          ? background_gradient
                          : guidance.values[index] - guidance.values[neighbor];
      ++equation.neighbor_count;
      if (is_unknown(position.x + side.x, position.y + side.y)) {
        equation.unknown_neighbors.push_back(neighbor);
      } else {
        equation.rhs += background.values[neighbor];
      }
    }
    equations.push_back(equation);
  }
  return equations;
}

double sum_unknown_neighbors(const Equation& equation, const std::vector<double>& values) {
  return std::accumulate(equation.unknown_neighbors.begin(), equation.unknown_neighbors.end(), 0.0,
                         [&](double sum, int index) { return sum + values[index]; });
}

// Unpreconditioned conjugate gradients. Without a Dirichlet boundary, the mean of `solution` is preserved.
void solve_conjugate_gradient(const std::vector<Equation>& equations, std::vector<double>& solution) {
  std::vector<double> residual(solution.size());
  double residual_norm_squared = 0;
  for (const Equation& equation : equations) {
    residual[equation.index] = equation.rhs + sum_unknown_neighbors(equation, solution) -
                               equation.neighbor_count * solution[equation.index];
    residual_norm_squared += residual[equation.index] * residual[equation.index];
  }
  std::vector<double> direction = residual;
  std::vector<double> laplacian(solution.size());
  while (residual_norm_squared > 1e-9) {
    double curvature = 0;
    for (const Equation& equation : equations) {
      laplacian[equation.index] =
          equation.neighbor_count * direction[equation.index] - sum_unknown_neighbors(equation, direction);
      curvature += direction[equation.index] * laplacian[equation.index];
    }
    double next_norm_squared = 0;
    for (const Equation& equation : equations) {
      solution[equation.index] += residual_norm_squared / curvature * direction[equation.index];
      residual[equation.index] -= residual_norm_squared / curvature * laplacian[equation.index];
      next_norm_squared += residual[equation.index] * residual[equation.index];
    }
    for (const Equation& equation : equations)
      direction[equation.index] =
          residual[equation.index] + next_norm_squared / residual_norm_squared * direction[equation.index];
    residual_norm_squared = next_norm_squared;
  }
}

void run_jacobi(const std::vector<Equation>& equations, const Layer& layer, int step_count,
                std::vector<double>& solution) {
  for (const Equation& equation : equations) solution[equation.index] = layer.color.values[equation.index];
  for (int step = 0; step < step_count; ++step) {
    const std::vector<double> previous = solution;
    for (const Equation& equation : equations)
      solution[equation.index] = clamp(
          (equation.rhs + sum_unknown_neighbors(equation, previous)) / equation.neighbor_count, 0.0, 255.0);
  }
}

// Mixes the harmonic fill of the unknowns with the linear interpolations along their rows and columns.
Channel continue_lines(const Channel& harmonic, const Channel& unknowns, int max_code) {
  constexpr int kMaxDistance = 255;
  const Rect bounds{0, 0, harmonic.width, harmonic.height};
  return Channel::generate(bounds.width, bounds.height, [&](int x, int y) {
    if (unknowns.at(x, y) == 0) return harmonic.at(x, y);
    const auto find_known_sample = [&](Point step) {
      for (int distance = 1; distance < kMaxDistance; ++distance) {
        const Point position{x + distance * step.x, y + distance * step.y};
        if (!bounds.contains(position.x, position.y)) break;
        if (unknowns.at(position.x, position.y) == 0)
          return std::pair{1.0 * distance, harmonic.at(position.x, position.y)};
      }
      return std::pair{1.0 * kMaxDistance, 0.0};
    };
    double sum = 0, weight_sum = 0;
    for (const int side : {0, 2}) {
      const auto [before, start] = find_known_sample(kNeighborOffsets[side]);
      const auto [after, end] = find_known_sample(kNeighborOffsets[side + 1]);
      const double proximity = std::pow(1 / before + 1 / after, 2);
      const double weight = proximity * max(1 - std::pow((before + after) / kMaxDistance, 2), 0.0) /
                            (1 + std::pow(10 * (end - start) / max_code, 2));
      sum += weight * (start * after + end * before) / (before + after) + proximity / 2 * harmonic.at(x, y);
      weight_sum += weight + proximity / 2;
    }
    return sum / weight_sum;
  });
}

}  // namespace

ComponentSamples blend(const Picture& background, const Picture& patch, const Blend::Settings& settings,
                       int jacobi_step_count) {
  const FrameView& frame = background.get_layout();
  ComponentSamples result = background.get_samples();
  const Rect placement = Blend::get_placement(patch.get_layout(), settings);
  const PatchChannels converted = convert_patch(frame, patch, settings);
  const PatchChannels positioned = position_patch(frame, converted, placement);
  const Channel is_solid =
      find_solid_pixels(positioned[3], converted[3].get_max(), placement, max(patch.width(), patch.height()));
  for (int c = 0; c < min(frame.format.components, 3); ++c) {
    const Layer layer =
        subsample_patch(frame, c, positioned, is_solid, settings.mode == Blend::Mode::kMonochrome);
    const auto equations = build_equations(erode_solid_samples(layer.is_solid, placement, frame),
                                           layer.guidance, result[c], settings.mode == Blend::Mode::kMixed);
    std::vector<double> solution = result[c].values;
    if (jacobi_step_count > 0) {
      run_jacobi(equations, layer, jacobi_step_count, solution);
    } else {
      solve_conjugate_gradient(equations, solution);
    }
    for (size_t i = 0; i < solution.size(); ++i) {
      const double cloned = std::lerp(solution[i], layer.color.values[i], settings.color_preservation);
      result[c].values[i] = std::lerp(result[c].values[i], cloned, layer.alpha.values[i] * settings.alpha);
    }
  }
  return result;
}

ComponentSamples inpaint(const Picture& background, const std::function<bool(int, int)>& is_in_hole) {
  const FrameView& frame = background.get_layout();
  ComponentSamples result = background.get_samples();
  for (int c = 0; c < min(frame.format.components, 3); ++c) {
    const Channel zeros(result[c].width, result[c].height);
    Channel unknowns = zeros;
    for (int i = 0; i < frame.width * frame.height; ++i) {
      if (!is_in_hole(i % frame.width, i / frame.width)) continue;
      const int column = i % frame.width >> frame.format.get_shift_x(c);
      const int row = i / frame.width >> frame.format.get_shift_y(c);
      unknowns.at(column, row) = 1;
      // Interlaced 4:2:0 fills the chroma rows of both fields.
      if (frame.interlaced && frame.format.get_shift_y(c) == 1)
        unknowns.at(column, min(row ^ 1, zeros.height - 1)) = 1;
    }
    solve_conjugate_gradient(build_equations(unknowns, zeros, result[c], false), result[c].values);
    result[c] = continue_lines(result[c], unknowns, frame.format.get_max_code());
  }
  return result;
}

}  // namespace cudafilters::reference
