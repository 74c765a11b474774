// The rectangles of a frame that each tile's histogram counts. The host lists them, since every thread of a
// block would otherwise repeat that arithmetic before its first load.
#pragma once

#include <vector>

#include "ops/histeq/pixel_chunks.h"
#include "ops/histeq/tiling.h"

namespace cudafilters::CF_TARGET::histeq {

struct alignas(16) HistogramArea {
  Rect pixels;
  int tile_index;
  ChunkRange chunks;  // Those that overlap `pixels`
};

// The first areas are the parts of the tiles within the frame, one per tile. The others are the sources of
// the mirrored pixels beyond the frame.
class HistogramAreas {
 public:
  explicit HistogramAreas(Executor& executor) : areas_(executor) {}

  // Uploads the areas if they have changed.
  template <class Accessor>
  std::span<const HistogramArea> update(const ImageView& frame, const Tiling& tiling) {
    const Key key{.frame_size = {frame.width, frame.height},
                  .tile_counts = {tiling.column_count, tiling.row_count},
                  .chunk_size = {Accessor::kWidth, Accessor::kHeight},
                  .field_paired_row_count = frame.field_paired_row_count};
    if (key != key_) {
      std::vector<HistogramArea> areas = list_areas<Accessor>(frame, tiling);
      areas_.assign(areas);
      area_count_ = areas.size();
      key_ = key;
    }
    return {areas_.data(), area_count_};
  }

 private:
  struct Key {
    Size frame_size, tile_counts, chunk_size;
    int field_paired_row_count;

    bool operator==(const Key&) const = default;
  };

  // Extends a line of `size` pixels by reflection about its end pixels (OpenCV's BORDER_REFLECT_101). Returns
  // the source pixels of [begin, end) as runs. The first is the part within the line, and may be empty.
  static std::vector<IndexRange> get_source_runs(int begin, int end, int size) {
    std::vector<IndexRange> runs{{min(begin, size), min(end, size) - min(begin, size)}};
    const int period = max(2 * size - 2, 1);
    for (int position = max(begin, size); position < end; position += runs.back().count) {
      const int phase = position % period;
      const int count = min(end - position, (phase < size ? size : period) - phase);
      runs.push_back({phase < size ? phase : period - phase - count + 1, count});
    }
    return runs;
  }

  template <class Accessor>
  static std::vector<HistogramArea> list_areas(const ImageView& frame, const Tiling& tiling) {
    std::vector<HistogramArea> areas(tiling.get_tile_count());
    for (int tile_index = 0; tile_index < tiling.get_tile_count(); ++tile_index) {
      const Point tile = tiling.get_tile_position(tile_index);
      const Point origin{tile.x * tiling.tile_width, tile.y * tiling.tile_height};
      areas[tile_index].tile_index = tile_index;
      bool is_within_frame = true;
      for (const IndexRange rows : get_source_runs(origin.y, origin.y + tiling.tile_height, frame.height)) {
        for (const IndexRange columns :
             get_source_runs(origin.x, origin.x + tiling.tile_width, frame.width)) {
          const bool is_first = std::exchange(is_within_frame, false);
          const Rect pixels{columns.first, rows.first, columns.count, rows.count};
          if (pixels.empty()) continue;
          const Rect chunks = get_overlapping_chunks<Accessor>(frame, pixels);
          (is_first ? areas[tile_index] : areas.emplace_back()) = HistogramArea{
              pixels,
              tile_index,
              {{chunks.x, chunks.y}, RowMajorOrder(chunks.width), {0, chunks.width * chunks.height}}};
        }
      }
    }
    return areas;
  }

  Buffer<HistogramArea> areas_;
  size_t area_count_ = 0;
  Key key_{};
};

}  // namespace cudafilters::CF_TARGET::histeq
