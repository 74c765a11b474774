#include "core/geometry.h"

#include <gtest/gtest.h>

#include <climits>

namespace cudafilters::test::geometry_test {
namespace {

TEST(RowMajorOrder, MatchesIntegerDivision) {
  for (int width = 1; width <= 70000; ++width) {
    const RowMajorOrder order(width);
    const int last_row_start = INT_MAX / width * width;
    for (const int index : {0, width - 1, width, last_row_start - 1, last_row_start, INT_MAX,
                            static_cast<int>(width * 2654435761U / 2)}) {
      const Point position = order.get_position(index);
      ASSERT_TRUE(position.x == index % width && position.y == index / width) << index << " / " << width;
    }
  }
}

}  // namespace
}  // namespace cudafilters::test::geometry_test
