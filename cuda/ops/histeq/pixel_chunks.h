// Iteration over a frame in chunks of kWidth × kHeight pixels, through an accessor such as LumaAccessor. A
// level is the integer value that is equalised: luma, R, G or B. An accessor provides:
//
//   load_chunk(origin)
//       Returns the PixelChunk whose first pixel is at `origin`.
//   for_each_histogram_level(chunk, channel, body)
//       Calls body(x, y, level) for the levels that the LUTs are built from.
//   get_level(chunk, x)
//       Optional, if kHeight is 1. Returns one of those levels, which is faster at a tile's edge on the CPU.
//   map_and_store(chunk, origin, lut)
//       Stores the output codes lut(slot, channel, x, y, level), which are floats.
//   for_each_slot_range(chunk, origin, body)
//       Calls body(first_slot, slot_count, invoke_at), where invoke_at(i, lut) makes map_and_store()'s call
//       for slot first_slot + i.
//
// x and y are relative to `origin`. A slot is a look-up's index in a Gather, below kSlotCount.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET::histeq {

// Returns the chunks that overlap `area`, in units of chunks.
template <class Accessor>
Rect get_overlapping_chunks(const ImageView& frame, const Rect& area) {
  // Field pairing moves a chunk's rows by up to one frame row.
  const int margin = Accessor::kHeight > 1 && frame.field_paired_row_count > 0 ? 1 : 0;
  const Point first_chunk{area.x / Accessor::kWidth, max(area.y - margin, 0) / Accessor::kHeight};
  return {first_chunk.x, first_chunk.y, ceil_div(area.right(), Accessor::kWidth) - first_chunk.x,
          ceil_div(min(area.bottom() + margin, frame.height), Accessor::kHeight) - first_chunk.y};
}

// Consecutive chunks of a rectangle, whose top left chunk is `first_chunk`.
struct ChunkRange {
  Point first_chunk;
  RowMajorOrder order;
  IndexRange indices;

  CF_DEVICE static ChunkRange from_part(const EvenPartition& partition, int part) {
    return {{}, partition, partition.get_range(part)};
  }
};

// Calls body(chunk, origin) for each of `chunks`. The block calls prepare() once, while the first loads are
// in flight.
template <class Accessor, class Prepare, class F>
CF_DEVICE void for_each_chunk(Block& block, const Accessor& accessor, const ChunkRange& chunks,
                              Prepare prepare, F body) {
  const auto get_origin = [=](int i) {
    const Point position = chunks.order.get_position(chunks.indices.first + i);
    return Point{(chunks.first_chunk.x + position.x) * Accessor::kWidth,
                 (chunks.first_chunk.y + position.y) * Accessor::kHeight};
  };
  block.for_each_prefetched<Accessor::kPrefetchDepth>(
      chunks.indices.count, [&](int i) { return accessor.load_chunk(get_origin(i)); }, prepare,
      [&](int i, const Accessor::PixelChunk& chunk) { body(chunk, get_origin(i)); });
}

// Calls body(x, frame row, level, is_inside) for the pixels of the chunk at `origin` that lie in `area`, and
// may call it for the others, so that the GPU needs no branch per pixel.
template <class Accessor, class F>
CF_DEVICE void visit_levels_in_area(const Accessor& accessor, const typename Accessor::PixelChunk& chunk,
                                    Point origin, int channel, const Rect& area, F body) {
  const ImageView& frame = accessor.in;
  const auto for_each_level = [&](auto use) { accessor.for_each_histogram_level(chunk, channel, use); };
  const int first_row = Accessor::kHeight > 1 ? frame.get_frame_row(origin.y, 0) : origin.y;
  const int last_row = Accessor::kHeight > 1 ? frame.get_frame_row(origin.y, 1) : origin.y;
  if (area.contains(origin.x, first_row) && area.contains(origin.x + Accessor::kWidth - 1, last_row)) {
    for_each_level([&](int x, int y, int level) { body(x, y == 0 ? first_row : last_row, level, true); });
  } else if constexpr (kBackend == Backend::kCpu && requires { accessor.get_level(chunk, 0); }) {
    const int end = min(area.right() - origin.x, Accessor::kWidth);
    for (int x = max(area.x - origin.x, 0); x < end; ++x)
      body(x, origin.y, accessor.get_level(chunk, x), true);
  } else {
    for_each_level([&](int x, int y, int level) {
      const int row = y == 0 ? first_row : last_row;
      body(x, row, level, area.contains(origin.x + x, row));
    });
  }
}

}  // namespace cudafilters::CF_TARGET::histeq
