// Converts between packed 4:2:2 and NV16, since the filters need one step for all channels of a plane.
// Alternate bytes are luma, and the others form the interleaved chroma plane.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET::blur {

struct RepackKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kPixelsPerItem = kBackend == Backend::kCpu ? 64 : 16;
  using SharedStorage = NoSharedStorage;

  ImageView packed, planar;
  bool is_unpacking;

  CF_HOST_DEVICE int get_column_count() const { return ceil_div(packed.width, kPixelsPerItem); }
  CF_HOST_DEVICE int get_item_count() const { return get_column_count() * packed.height; }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each(get_item_count(), [&, row_divider = FastDivmod(get_column_count())](int i) {
      const Point item = row_divider.divmod(i);
      convert_item(item.x * kPixelsPerItem, item.y);
    });
  }

 private:
  CF_DEVICE void convert_item(int x, int y) const {
    using Bytes = PackedVector<uint8_t, kPixelsPerItem>;
    using Words = PackedVector<uint16_t, kPixelsPerItem>;
    const int luma_offset = packed.format.component[0].offset;
    const int pixel_count = packed.width - x;
    const int word_count = round_up(pixel_count, 2);
    uint8_t* row = packed.plane[0].at(2 * x, y);
    uint8_t* planar_rows[] = {planar.plane[luma_offset].at(x, y), planar.plane[1 - luma_offset].at(x, y)};
    const int sample_counts[] = {luma_offset == 0 ? pixel_count : word_count,
                                 luma_offset == 0 ? word_count : pixel_count};
    if (is_unpacking) {
      const Words words = Words::load(row, word_count);
      CF_UNROLL_EVERYWHERE
      for (int byte_index = 0; byte_index < 2; ++byte_index) {
        Bytes bytes;
        CF_UNROLL
        for (int i = 0; i < kPixelsPerItem; ++i) bytes.set(i, words[i] >> (8 * byte_index));
        bytes.store(planar_rows[byte_index], sample_counts[byte_index]);
      }
      return;
    }
    const Bytes low = Bytes::load(planar_rows[0], sample_counts[0]);
    const Bytes high = Bytes::load(planar_rows[1], sample_counts[1]);
    Words words;
    CF_UNROLL
    for (int i = 0; i < kPixelsPerItem; ++i) words.set(i, low[i] | high[i] << 8);
    words.store(row, word_count);
    // At an odd width, the last macropixel's padding luma sample replicates the last pixel.
    if (pixel_count < kPixelsPerItem && pixel_count < word_count)
      row[2 * pixel_count + luma_offset] = *planar.plane[0].at(packed.width - 1, y);
  }
};

}  // namespace cudafilters::CF_TARGET::blur
