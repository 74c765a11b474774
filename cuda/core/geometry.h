#pragma once

#include <bit>

#include "core/portable.h"

namespace cudafilters {

struct Point {
  int x, y;
};

struct Size {
  int width, height;

  bool operator==(const Size&) const = default;
};

struct Rect {
  int x, y, width, height;

  CF_HOST_DEVICE int right() const { return x + width; }
  CF_HOST_DEVICE int bottom() const { return y + height; }
  CF_HOST_DEVICE bool empty() const { return width <= 0 || height <= 0; }
  CF_HOST_DEVICE bool contains(int px, int py) const {
    return px >= x && px < right() && py >= y && py < bottom();
  }
  CF_HOST_DEVICE Rect inflate(int margin) const {
    return {x - margin, y - margin, width + 2 * margin, height + 2 * margin};
  }

  CF_HOST_DEVICE Rect intersect(const Rect& other) const {
    const int left = max(x, other.x);
    const int top = max(y, other.y);
    return {left, top, max(min(right(), other.right()) - left, 0),
            max(min(bottom(), other.bottom()) - top, 0)};
  }

  // The part that is visible in `window`, relative to that window's origin.
  CF_HOST_DEVICE Rect to_crop_coordinates(const Rect& window) const {
    const Rect visible = intersect(window);
    return {visible.x - window.x, visible.y - window.y, visible.width, visible.height};
  }

  // The samples that these pixels touch in a subsampled plane.
  CF_HOST_DEVICE Rect to_subsampled(int shift_x, int shift_y) const {
    const int left = x >> shift_x;
    const int top = y >> shift_y;
    return {left, top, ceil_shift_right(right(), shift_x) - left, ceil_shift_right(bottom(), shift_y) - top};
  }

  bool operator==(const Rect&) const = default;
};

// Divides by a constant with a multiplication, since a GPU has no integer divider.
class FastDivmod {
 public:
  CF_HOST_DEVICE explicit FastDivmod(int divisor)
      : divisor_(divisor), reciprocal_(0xffffffffU / max(divisor, 1)) {}

  // Returns the remainder as x and the quotient as y: the position of `index` in rows of `divisor` items.
  // `index` must not be negative.
  CF_HOST_DEVICE Point divmod(int index) const {
    const int quotient =
        static_cast<int>((static_cast<uint64_t>(static_cast<uint32_t>(index)) * reciprocal_) >> 32);
    const int remainder = index - quotient * divisor_;
    return remainder < divisor_ ? Point{remainder, quotient} : Point{remainder - divisor_, quotient + 1};
  }

 private:
  int divisor_;
  uint32_t reciprocal_;
};

struct IndexRange {
  int first, count;

  CF_HOST_DEVICE int get_end() const { return first + count; }
};

// Numbers the items of a 2D grid in row-major order. It needs half of FastDivmod's instructions, but only the
// host can construct it.
class RowMajorOrder {
 public:
  RowMajorOrder() = default;
  explicit RowMajorOrder(int width)
      : width_(max(width, 1)),
        shift_(std::bit_width(width_ - 1)),
        multiplier_(static_cast<uint32_t>(ceil_div<uint64_t>(uint64_t{1} << (31 + shift_), width_))) {}

  // `index` must not be negative.
  CF_HOST_DEVICE Point get_position(int index) const {
    const uint32_t doubled_index = 2 * static_cast<uint32_t>(index);
    const uint32_t row = static_cast<uint32_t>(uint64_t{doubled_index} * multiplier_ >> 32) >> shift_;
    return {static_cast<int>(index - row * width_), static_cast<int>(row)};
  }

 private:
  uint32_t width_ = 1, shift_ = 0, multiplier_ = 1U << 31;
};

// Splits the items of a 2D grid, in row-major order, into parts whose sizes differ by one at most.
class EvenPartition : public RowMajorOrder {
 public:
  EvenPartition() = default;
  EvenPartition(Size size, int part_count)
      : RowMajorOrder(size.width),
        part_count_(part_count),
        min_part_size_(size.width * size.height / part_count),
        larger_part_count_(size.width * size.height - min_part_size_ * part_count) {}

  CF_HOST_DEVICE int get_part_count() const { return part_count_; }
  CF_HOST_DEVICE IndexRange get_range(int part) const {
    return {part * min_part_size_ + min(part, larger_part_count_),
            min_part_size_ + (part < larger_part_count_ ? 1 : 0)};
  }

 private:
  int part_count_ = 0, min_part_size_ = 0, larger_part_count_ = 0;
};

}  // namespace cudafilters
