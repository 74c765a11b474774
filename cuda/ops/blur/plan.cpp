#include "ops/blur/plan.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/rect_math.h"

namespace cudafilters {
namespace {

constexpr int kWindowAlignment = 16;  // In pixels; aligns a window's loads in every plane

int get_area(const Rect& area) { return area.width * area.height; }

// `area` must lie within the frame.
Rect align_outward(const Rect& area, Size alignment, const Rect& frame) {
  const int left = area.x / alignment.width * alignment.width;
  const int top = area.y / alignment.height * alignment.height;
  return Rect{left, top, round_up(area.right(), alignment.width) - left,
              round_up(area.bottom(), alignment.height) - top}
      .intersect(frame);
}

Rect align_inward(const Rect& area) {
  const Point origin{round_up(area.x, kWindowAlignment), round_up(area.y, kWindowAlignment)};
  const auto round_down = [](int length) { return max(length, 0) / kWindowAlignment * kWindowAlignment; };
  return {origin.x, origin.y, round_down(area.right() - origin.x), round_down(area.bottom() - origin.y)};
}

// Returns the largest aligned rectangle of `area` that lies within one region.
Rect find_largest_interior(const std::vector<RegionShape>& regions, const Rect& area) {
  Rect interior{};
  for (const RegionShape& region : regions) {
    const Rect candidate = align_inward(region.get_interior().intersect(area));
    if (get_area(candidate) > get_area(interior)) interior = candidate;
  }
  return interior;
}

std::array<Rect, 4> get_surrounding_strips(const Rect& interior, const Rect& area) {
  return {{{area.x, area.y, area.width, interior.y - area.y},
           {area.x, interior.y, interior.x - area.x, interior.height},
           {interior.right(), interior.y, area.right() - interior.right(), interior.height},
           {area.x, interior.bottom(), area.width, area.bottom() - interior.bottom()}}};
}

// Adds `window`, merged with every window that it overlaps. If `windows` already has `max_count` entries, it
// is also merged with the one whose area grows least.
void add_window(std::vector<Rect>& windows, Rect window, size_t max_count) {
  while (true) {
    auto other = std::find_if(windows.begin(), windows.end(),
                              [&](const Rect& existing) { return !existing.intersect(window).empty(); });
    if (other == windows.end() && windows.size() < max_count) break;
    if (other == windows.end()) {
      other = std::min_element(windows.begin(), windows.end(), [&](const Rect& a, const Rect& b) {
        return get_area(get_bounding_box(a, window)) - get_area(a) <
               get_area(get_bounding_box(b, window)) - get_area(b);
      });
    }
    window = get_bounding_box(window, *other);
    windows.erase(other);
  }
  windows.push_back(window);
}

}  // namespace

BlurPlan::BlurPlan(const FrameView& frame, const Blur::Settings& settings,
                   std::span<const Rect> input_regions, const BlurShapes& shapes, const Rect& mask_bounds)
    : method(settings.method),
      mode(settings.region_mode),
      sigma_x(settings.sigma),
      sigma_y(settings.sigma_y < 0 ? settings.sigma : settings.sigma_y),
      sharpen_amount(settings.sharpen) {
  using Method = Blur::Method;
  using Mode = Blur::RegionMode;
  const int field_count = frame.interlaced ? 2 : 1;
  const Size alignment{1 << frame.format.chroma_shift_x, frame.format.is_420() ? 2 * field_count : 1};
  int max_short_side = 0;
  std::vector<Rect> selected_areas;  // With their feather
  for (size_t i = 0; mode != Mode::kFrame && i < input_regions.size(); ++i) {
    const Rect& region = input_regions[i];
    const Rect visible = region.intersect(frame.get_bounds());
    if (visible.empty()) continue;
    regions.push_back({align_outward(visible, alignment, frame.get_bounds()), region,
                       shapes.corner_radii.empty() ? Size{} : shapes.corner_radii[i]});
    selected_areas.push_back(regions.back().visible.inflate(settings.feather));
    max_short_side = max(max_short_side, min(min(region.width, region.height), kMaxFrameSide));
  }
  if (shapes.has_mask && !mask_bounds.empty()) {
    selected_areas.push_back(mask_bounds);
    max_short_side = max(max_short_side, min(mask_bounds.width, mask_bounds.height));
  }
  const bool should_redact_frame = mode == Mode::kInside && regions.empty() && !shapes.has_mask &&
                                   settings.on_missing == Blur::OnMissing::kBlurFrame;
  if (should_redact_frame) max_short_side = min(frame.width, frame.height);
  if (mode == Mode::kInside) {
    // The exponential filter and the unsharp mask are invertible, so neither may redact.
    if (method == Method::kExponential) method = Method::kGaussian;
    sharpen_amount = 0;
    sigma_x = max(sigma_x, settings.roi_sigma * max_short_side);
    sigma_y = max(sigma_y, settings.roi_sigma * max_short_side);
  }
  if (method == Method::kPixelate || method == Method::kFill) sharpen_amount = 0;
  cell_size.width = round_up(max(static_cast<int>(std::lround(2 * sigma_x)), 1), alignment.width);
  cell_size.height =
      round_up(max(static_cast<int>(std::lround(2 * sigma_y)), 1), std::lcm(alignment.height, field_count));

  if (should_redact_frame || (selected_areas.empty() && mode == Mode::kOutside)) mode = Mode::kFrame;
  if (sigma_x == 0 && sigma_y == 0 && method != Method::kFill) return;
  const bool is_gaussian = method == Method::kGaussian;
  constexpr double kSupportInSigmas = 3.5;
  const int radius = is_gaussian ? static_cast<int>(kSupportInSigmas * max(sigma_x, sigma_y)) + 2 : 0;
  if (mode == Mode::kFrame || (mode == Mode::kOutside && !is_gaussian)) {
    windows.push_back(frame.get_bounds());
    return;
  }
  if (mode == Mode::kOutside) apron = round_up(radius, kWindowAlignment);
  const Size window_alignment = method == Method::kPixelate
                                    ? Size{std::lcm(cell_size.width, kWindowAlignment), cell_size.height}
                                    : Size{kWindowAlignment, 4};
  for (const Rect& area : selected_areas) {
    const Rect input_rect = area.inflate(radius + apron).intersect(frame.get_bounds());
    add_window(windows, align_outward(input_rect, window_alignment, frame.get_bounds()),
               kMaxWindowCount / field_count);
  }
}

std::vector<Rect> BlurPlan::get_output_rects(const Rect& frame) const {
  std::vector<Rect> output_rects;
  for (const Rect& window : windows) {
    const auto get_inset = [&](int side, int frame_side) { return side == frame_side ? 0 : apron; };
    const Point origin{window.x + get_inset(window.x, 0), window.y + get_inset(window.y, 0)};
    output_rects.push_back({origin.x, origin.y,
                            window.right() - get_inset(window.right(), frame.width) - origin.x,
                            window.bottom() - get_inset(window.bottom(), frame.height) - origin.y});
  }
  return output_rects;
}

BlurPlan::Partition BlurPlan::partition_windows(const Rect& frame) const {
  Partition partition;
  const std::vector<Rect> output_rects = get_output_rects(frame);
  for (size_t i = 0; i < output_rects.size(); ++i) {
    const Rect interior = apron == 0 ? Rect{} : find_largest_interior(regions, output_rects[i]);
    if (2 * int64_t{get_area(interior.inflate(-apron).intersect(interior))} < get_area(windows[i])) {
      partition.filtered_areas.push_back({windows[i], output_rects[i]});
      continue;
    }
    partition.copied_rects.push_back(interior);
    for (const Rect& strip : get_surrounding_strips(interior, output_rects[i])) {
      if (!strip.empty())
        partition.filtered_areas.push_back({strip.inflate(apron).intersect(windows[i]), strip});
    }
  }
  return partition;
}

AccessRegion Blur::get_access_region(const FrameView& input, const Settings& settings,
                                     std::span<const Rect> regions, const BlurShapes& shapes) {
  // The mask's bounds are known only once it is on the device.
  const BlurPlan plan(input, settings, regions, shapes, input.get_bounds());
  if (plan.windows.empty()) return AccessRegion::make_empty();
  if (plan.mode == RegionMode::kOutside && plan.method != Method::kFill)
    return AccessRegion::make_whole(input, false);
  // Only the FIR filter gives the same codes in a strip.
  const double max_sigma = plan.method == Method::kGaussian      ? BlurPlan::kMaxFirGaussianSigma
                           : plan.method == Method::kExponential ? BlurPlan::kMaxFirExponentialSigma
                                                                 : 0;
  if (settings.region_mode == RegionMode::kFrame && max(plan.sigma_x, plan.sigma_y) < max_sigma) {
    AccessRegion region = AccessRegion::make_whole(input, false);
    region.strip_halo = BlurPlan::kMaxFirHalo;
    return region;
  }
  return {input.format.get_plane_count(),
          std::accumulate(plan.windows.begin(), plan.windows.end(), plan.windows[0], get_bounding_box),
          plan.mode != RegionMode::kFrame};
}

}  // namespace cudafilters
