// Downsamples the frame to level 0 of the pyramid with a box filter.
#pragma once

#include "image/box_filter.h"
#include "ops/saliency/pyramid.h"

namespace cudafilters::CF_TARGET::saliency {

// A tile is a range of one output row.
struct Downsampler {
  static constexpr int kMaxColumnCount = 1024;    // Input columns per tile
  static constexpr int kChunkWidth = 4 * kLanes;  // Input columns per work item
  // The input rows of a tile are interleaved among this many work items, so that more loads are in flight.
  static constexpr int kSliceCount = kBackend == Backend::kCpu ? 1 : 4;

  struct SharedStorage {
    alignas(16) float column_sums[3][kSliceCount][kMaxColumnCount];
    float means[3][4 * kMaxMapSide];
  };

  // Whole rows, since the loads must stay aligned. The output covers `columns`, from a whole chroma sample.
  ImageView in;
  IndexRange columns;
  Affine to_rgb;
  int width, height;  // Of the output
  EvenPartition row_partition{
      {width, 1},
      ceil_div(width, clamp((kMaxColumnCount - 4 * kChunkWidth) * width / columns.count, 1, width))};
  FastDivmod tile_divider{row_partition.get_part_count()};

  CF_HOST_DEVICE int get_tile_count() const { return row_partition.get_part_count() * height; }

  // Calls store(x, y, rgb) with the R'G'B' of each output sample of `tile`, clamped to [0, 1].
  template <class F>
  CF_DEVICE void process_tile(Block& block, SharedStorage& storage, int tile, F store) const {
    const int y = tile_divider.divmod(tile).y;
    const IndexRange outputs = row_partition.get_range(tile_divider.divmod(tile).x);
    const int component_count = min(in.format.components, 3);
    const auto get_input_columns = [&](int c) {
      const int first = (get_first_sample(c) + make_horizontal_filter(c, outputs.first).get_first()) /
                        kChunkWidth * kChunkWidth;
      return IndexRange{first, get_first_sample(c) +
                                   make_horizontal_filter(c, outputs.first + outputs.count - 1).get_end() -
                                   first};
    };
    const IndexRange luma_columns = get_input_columns(0);
    const IndexRange chroma_columns = get_input_columns(1);
    const int luma_chunk_count = ceil_div(luma_columns.count, kChunkWidth);
    const int chroma_chunk_count = component_count == 1 ? 0 : ceil_div(chroma_columns.count, kChunkWidth);

    block.for_each(
        Rect{0, 0, luma_chunk_count + 2 * chroma_chunk_count, kSliceCount}, [&](int chunk, int slice) {
          const int c = chunk < luma_chunk_count ? 0 : chunk < luma_chunk_count + chroma_chunk_count ? 1 : 2;
          const int column =
              (c == 0 ? chunk : chunk - luma_chunk_count - (c - 1) * chroma_chunk_count) * kChunkWidth;
          const auto vertical = BoxFilter::make_for_sample(y, height, in.height, in.format.get_shift_y(c));
          float sums[kChunkWidth] = {};
          const auto sum_rows = [&]<int kStep>() {
            constexpr int kPrefetchDepth = kBackend == Backend::kCpu || kStep > 2 ? 1 : 3;
            using Loader = SampleRowLoader<kChunkWidth, kStep, false>;
            for (int row = vertical.get_first() + slice; row < vertical.get_end();
                 row += kPrefetchDepth * kSliceCount) {
              const auto load_row = [&](int k) {
                return Loader(in, c, (c == 0 ? luma_columns : chroma_columns).first + column,
                              row + min(k, kPrefetchDepth - 1) * kSliceCount, in.get_column_count(c),
                              vertical.get_end());
              };
              const Loader loaded_rows[] = {load_row(0), load_row(1), load_row(2)};
              CF_UNROLL
              for (int i = 0; i < kPrefetchDepth; ++i) {
                float codes[kChunkWidth];
                loaded_rows[i].unpack(codes);
                const float weight = max(vertical.get_normalized_weight(row + i * kSliceCount), 0.0F);
                CF_UNROLL
                for (int k = 0; k < kChunkWidth; ++k) sums[k] += weight * codes[k];
              }
            }
          };
          dispatch_sample_step(in.format, c, sum_rows);
          CF_UNROLL
          for (int k = 0; k < kChunkWidth; ++k) storage.column_sums[c][slice][column + k] = sums[k];
        });

    block.for_each(Rect{0, 0, outputs.count, component_count}, [&](int i, int c) {
      const BoxFilter horizontal = make_horizontal_filter(c, outputs.first + i);
      const int first = (c == 0 ? luma_columns : chroma_columns).first - get_first_sample(c);
      float mean = 0;
      for (int x = horizontal.get_first(); x < horizontal.get_end(); ++x) {
        float sum = 0;
        CF_UNROLL
        for (int slice = 0; slice < kSliceCount; ++slice) sum += storage.column_sums[c][slice][x - first];
        mean += horizontal.get_normalized_weight(x) * sum;
      }
      storage.means[c][i] = mean;
    });

    block.for_each(outputs.count, [&](int i) {
      const auto get_mean = [&](int c) { return c < component_count ? storage.means[c][i] : 0.0F; };
      const Color rgb = to_rgb({get_mean(0), get_mean(1), get_mean(2)});
      store(outputs.first + i, y, Color{saturate(rgb[0]), saturate(rgb[1]), saturate(rgb[2])});
    });
  }

 private:
  CF_DEVICE int get_first_sample(int component) const {
    return columns.first >> in.format.get_shift_x(component);
  }

  CF_DEVICE BoxFilter make_horizontal_filter(int component, int output_x) const {
    return BoxFilter::make_for_sample(output_x, width, columns.count, in.format.get_shift_x(component));
  }
};

}  // namespace cudafilters::CF_TARGET::saliency
