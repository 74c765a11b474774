#include "ops/reframe/bar_detector.h"

#include <algorithm>
#include <optional>
#include <ranges>

namespace cudafilters {
namespace {

constexpr int kMaxBlackLevel = 20;  // Limited-range black is 16 if it is read as full range
constexpr int kNoiseLevel = 4;
constexpr double kMaxBarFraction = 0.38;  // 9:16 in 21:9 leaves that on each side
constexpr int kResamplerRadius = 2;
constexpr uint64_t kConfirmationTimeNs = kSecond / 2;

// The lines of a frame, from one of its sides inward.
class Side {
 public:
  Side(std::span<const LineLevel> levels, bool is_trailing) : levels_(levels), is_trailing_(is_trailing) {}

  // The lines that scaling and compression may blur on each side of an edge.
  int get_edge_width() const { return 2 + get_line_count() / 400; }

  int get_black_level() const { return at(0).median; }

  int count_black_lines() const {
    int count = 0;
    while (count < get_line_count() && at(count).median <= get_black_level() + kNoiseLevel) ++count;
    return count;
  }

  // Returns whether a bar of `width` lines, no brighter than `black_level`, is there. Subtitles may cover
  // some of its lines, and a logo some samples of most lines.
  bool has_black_bar(int width, int black_level) const {
    if (width == 0) return true;
    const int core_width = max(width - 2 * get_edge_width(), 1);
    const auto is_partly_lit = [&](int index) {
      return at(index).maximum > black_level + kMaxBlackLevel / 2;
    };
    return get_black_level() <= black_level + kNoiseLevel &&
           4 * count_lit_lines(0, core_width) <= core_width &&
           count_lit_lines(core_width - 1, core_width) == 0 &&
           !std::ranges::all_of(std::views::iota(0, core_width), is_partly_lit);
  }

  // Returns the index of the picture's first line, if the black lines end in a straight edge.
  std::optional<int> find_edge() const {
    const int black_count = count_black_lines();
    const int picture_count = max(get_line_count() / 10, 3 * get_edge_width());
    if (black_count < 2 || black_count > kMaxBarFraction * get_line_count() + 1 ||
        black_count + picture_count >= get_line_count() ||
        4 * count_lit_lines(black_count, black_count + picture_count) < 3 * picture_count)
      return std::nullopt;
    const int step = at(black_count + 2 * get_edge_width()).median - get_black_level();
    // The outline of an object or a shadow reaches some samples of a line before it reaches half of them.
    if (step <= kNoiseLevel ||
        at(max(black_count - get_edge_width(), 0)).maximum - get_black_level() > max(kNoiseLevel, step / 4))
      return std::nullopt;
    // A vignette keeps rising beyond the edge.
    const auto get_rise = [&](int center) {
      return at(center + get_edge_width()).median - at(max(center - get_edge_width(), 0)).median;
    };
    if (get_rise(black_count) < 2 * get_rise(black_count + 2 * get_edge_width())) return std::nullopt;
    int edge = black_count;
    while (4 * (at(edge).median - get_black_level()) < 3 * step) ++edge;
    return edge;
  }

 private:
  int get_line_count() const { return static_cast<int>(levels_.size()); }
  const LineLevel& at(int index) const {
    return levels_[is_trailing_ ? get_line_count() - 1 - index : index];
  }

  int count_lit_lines(int first, int end) const {
    int count = 0;
    for (int index = first; index < end; ++index)
      count += at(index).median > get_black_level() + kNoiseLevel ? 1 : 0;
    return count;
  }

  std::span<const LineLevel> levels_;
  bool is_trailing_;
};

std::optional<BarDetector::Bars> find_bars(const Side& leading, const Side& trailing) {
  const std::optional<int> first = leading.find_edge();
  const std::optional<int> last = trailing.find_edge();
  const int black_level = max(leading.get_black_level(), trailing.get_black_level());
  if (black_level > kMaxBlackLevel) return std::nullopt;
  if (first && last && max(*first, *last) <= 2 * min(*first, *last)) return {{*first, *last, black_level}};
  // Where the picture is dark along one bar, that mirrors the other.
  for (const std::optional<int>& width : {first, last}) {
    if (width && std::abs(leading.get_black_level() - trailing.get_black_level()) <= kNoiseLevel &&
        leading.has_black_bar(*width, black_level) && trailing.has_black_bar(*width, black_level))
      return {{*width, *width, black_level}};
  }
  return std::nullopt;
}

}  // namespace

void BarDetector::Axis::update(std::span<const LineLevel> levels, uint64_t delta_ns, bool has_scene_cut) {
  const Side leading(levels, false);
  const Side trailing(levels, true);
  const auto are_similar = [&](const Bars& a, const Bars& b) {
    return max(std::abs(a.leading - b.leading), std::abs(a.trailing - b.trailing)) <=
           2 * leading.get_edge_width();
  };
  const std::optional<Bars> found = find_bars(leading, trailing);
  if (!leading.has_black_bar(bars.leading, bars.black_level) ||
      !trailing.has_black_bar(bars.trailing, bars.black_level))
    bars = found.value_or(Bars{});
  if (!found || (bars.leading > 0 && are_similar(*found, bars))) {
    pending_time_ns = 0;
    return;
  }
  pending_time_ns = are_similar(*found, pending_bars) ? pending_time_ns + delta_ns : 0;
  pending_bars = *found;
  if (has_scene_cut || pending_time_ns >= kConfirmationTimeNs) bars = *found;
}

bool BarDetector::update(const FrameView& frame, std::span<const LineLevel> levels, uint64_t delta_ns,
                         bool has_scene_cut) {
  const Rect previous_area = get_picture_area(frame);
  if (frame_size_ != Size{frame.width, frame.height}) *this = {};
  frame_size_ = {frame.width, frame.height};
  rows_.update(levels.first(frame.height), delta_ns, has_scene_cut);
  columns_.update(levels.subspan(frame.height), delta_ns, has_scene_cut);
  return get_picture_area(frame) != previous_area;
}

Rect BarDetector::get_picture_area(const FrameView& frame) const {
  if (frame_size_ != Size{frame.width, frame.height}) return frame.get_bounds();
  const auto get_range = [](const Bars& bars, int line_count, int alignment) {
    if (bars.leading == 0) return IndexRange{0, line_count};
    const int first = round_up(bars.leading + kResamplerRadius, alignment);
    return IndexRange{first, (line_count - bars.trailing - kResamplerRadius) / alignment * alignment - first};
  };
  const IndexRange columns = get_range(columns_.bars, frame.width, 2);
  const IndexRange rows = get_range(rows_.bars, frame.height, frame.interlaced ? 4 : 2);
  const Rect area{columns.first, rows.first, columns.count, rows.count};
  return area.empty() ? frame.get_bounds() : area;
}

}  // namespace cudafilters
