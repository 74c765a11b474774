// Converts the pixel format, matrix and range of SDR video. R'G'B' is neither linearised nor clamped.
#pragma once

#include "image/pixel_group_io.h"
#include "ops/tonemap/encoder.h"

namespace cudafilters::CF_TARGET::tonemap {

template <bool k420>
struct ConvertFormatKernel {
  using Group = PixelGroup<k420>;
  using SharedStorage = NoSharedStorage;
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 3;

  ImageView in, out;
  Affine codes_to_signal;
  Encoder encoder;

  CF_HOST_DEVICE int get_group_count() const {
    return Group::get_column_count(in) * Group::get_row_count(in);
  }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each(get_group_count(), [&, row_divider = FastDivmod(Group::get_column_count(in))](int index) {
      const Point origin = Group::get_origin(row_divider.divmod(index));
      const Group source = load_group<Group>(in, origin);
      Group result = source;
      CF_UNROLL_EVERYWHERE
      for (int y = 0; y < Group::kHeight; ++y) {
        ColorRow<Group::kWidth> signal;
        signal.fill([&, get_codes = source.row(y)](int x) { return codes_to_signal(get_codes(x)); });
        encoder.encode_row(signal, origin, y, y, result);
      }
      store_group(result, out, origin);
    });
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
