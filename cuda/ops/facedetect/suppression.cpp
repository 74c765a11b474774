#include "ops/facedetect/suppression.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace cudafilters::facedetect {
namespace {

using Candidate = FaceDetect::Candidate;

constexpr float kMaxIntersectionOverUnion = 0.3F;
// Bounds the quadratic cost of a threshold near 0.
constexpr size_t kMaxFaceCount = 4096;

bool are_duplicates(const Candidate& a, const Candidate& b) {
  const float intersection = max(min(a.x + a.width, b.x + b.width) - max(a.x, b.x), 0.0F) *
                             max(min(a.y + a.height, b.y + b.height) - max(a.y, b.y), 0.0F);
  return intersection > kMaxIntersectionOverUnion * (a.width * a.height + b.width * b.height - intersection);
}

// An interval of one axis, as fractions of the image's side.
struct Interval {
  double begin, end;

  Interval(double start, double length, int side, bool is_flipped)
      : begin(is_flipped ? 1 - (start + length) / side : start / side), end(begin + length / side) {}

  // Returns the pixels that the interval touches, of `count` along the axis.
  IndexRange to_pixels(int count) const {
    const int first = static_cast<int>(std::floor(clamp(begin, 0.0, 1.0) * count));
    return {first, static_cast<int>(std::ceil(clamp(end, 0.0, 1.0) * count)) - first};
  }
};

}  // namespace

std::vector<FaceDetect::Face> select_faces(std::span<const Candidate> candidates, Size upright_size,
                                           Size frame_size, const FaceDetect::Settings& settings) {
  std::vector<Candidate> ranked(candidates.begin(), candidates.end());
  std::ranges::sort(ranked, {}, [](const Candidate& candidate) {
    return std::tuple(candidate.is_oversized, -candidate.score, candidate.anchor_index);
  });
  std::vector<Candidate> kept;
  std::vector<FaceDetect::Face> faces;
  for (const Candidate& candidate : ranked) {
    if (kept.size() == kMaxFaceCount) break;
    if (std::ranges::any_of(kept, [&](const Candidate& other) { return are_duplicates(candidate, other); }))
      continue;
    kept.push_back(candidate);

    const FaceDetect::Orientation& orientation = settings.orientation;
    Interval horizontal(candidate.x, candidate.width, upright_size.width,
                        orientation.is_flipped_horizontally);
    Interval vertical(candidate.y, candidate.height, upright_size.height, orientation.is_flipped_vertically);
    if (orientation.is_transposed) std::swap(horizontal, vertical);
    // The factor of 2 allows for the error of the box, so that no face of min_face_size is discarded.
    if (2 * max((horizontal.end - horizontal.begin) * frame_size.width,
                (vertical.end - vertical.begin) * frame_size.height) <
        settings.min_face_size)
      continue;
    const IndexRange columns = horizontal.to_pixels(frame_size.width);
    const IndexRange rows = vertical.to_pixels(frame_size.height);
    const Rect area{columns.first, rows.first, columns.count, rows.count};
    if (!area.empty()) faces.push_back({area, candidate.score});
  }
  std::ranges::stable_sort(faces, std::greater(), &FaceDetect::Face::score);
  return faces;
}

}  // namespace cudafilters::facedetect
