// Runs the network on every pyramid level, with a grid barrier between its stages, and decodes the anchors.
#pragma once

#include "ops/facedetect/convolution.h"
#include "ops/facedetect/pyramid.h"

namespace cudafilters::CF_TARGET::facedetect {

struct NetworkKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 3;

  struct SharedStorage {
    alignas(64) Scalar values[kBandValueCount];  // The input of the band's 1×1 convolution
  };

  Topology topology;
  Pyramid pyramid;
  const float* images;
  const Scalar* weights;
  Scalar* workspace;
  float threshold;
  uint32_t* candidate_counter;
  // In pinned host memory, with room for every anchor.
  FaceDetect::Candidate* candidates;
  uint32_t* candidate_count;

  CF_HOST_DEVICE int get_tile_count(int stage) const {
    int count = 0;
    for (int layer = get_first_layer(stage); layer < topology.stage_ends[stage]; ++layer) {
      for (int level = 0; level < pyramid.level_count; ++level)
        count += get_area(get_tile_counts(layer, level));
    }
    return count;
  }

  CF_HOST_DEVICE int get_anchor_count() const {
    static_assert(kHeadCount == 3);
    return (16 + 4 + 1) * pyramid.macroblock_count;
  }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    grid.for_each(1, [&](int /*index*/) { *candidate_counter = 0; });
    for (int stage = 0; stage < topology.stage_count; ++stage) {
      grid.for_each_tile(get_tile_count(stage), [&](Block& block, SharedStorage& storage, int index) {
        int layer = get_first_layer(stage);
        int level = 0;
        while (index >= get_area(get_tile_counts(layer, level))) {
          index -= get_area(get_tile_counts(layer, level));
          if (++level < pyramid.level_count) continue;
          level = 0;
          ++layer;
        }
        const int column_count = get_tile_counts(layer, level).width;
        process_tile(block, storage, layer, level, {index % column_count, index / column_count});
      });
      grid.sync();
    }
    grid.for_each(get_anchor_count(), [&](int anchor_index) { decode_anchor(anchor_index); });
    grid.sync();
    grid.for_each(1, [&](int /*index*/) { *candidate_count = *candidate_counter; });
  }

 private:
  CF_HOST_DEVICE static int get_area(Size size) { return size.width * size.height; }
  CF_HOST_DEVICE int get_first_layer(int stage) const {
    return stage == 0 ? 0 : topology.stage_ends[stage - 1];
  }

  CF_HOST_DEVICE Size get_tensor_size(int layer, int level) const {
    const Size size = pyramid.levels[level].padded_size;
    return {size.width >> topology.layers[layer].shift, size.height >> topology.layers[layer].shift};
  }

  CF_HOST_DEVICE Size get_tile_counts(int layer, int level) const {
    const Size size = get_tensor_size(layer, level);
    return {ceil_div(size.width, kTileWidth),
            ceil_shift_right(size.height, get_tile_height_shift(topology.layers[layer]))};
  }

  CF_DEVICE TensorView<Scalar> get_tensor(int layer_index, int level, int first_channel = 0) const {
    const Layer& layer = topology.layers[layer_index];
    return {workspace + ptrdiff_t{layer.tensor_offset} * pyramid.macroblock_count +
                (pyramid.levels[level].first_macroblock * layer.get_values_per_macroblock() + first_channel),
            get_tensor_size(layer_index, level), layer.output_channel_count};
  }

  CF_DEVICE void process_tile(Block& block, SharedStorage& storage, int layer_index, int level,
                              Point position) const {
    const Layer& layer = topology.layers[layer_index];
    const TensorView<Scalar> out = get_tensor(layer_index, level);
    const int tile_height = 1 << get_tile_height_shift(layer);
    const Rect tile =
        Rect{position.x * kTileWidth, position.y * tile_height, kTileWidth, tile_height}.intersect(
            {0, 0, out.size.width, out.size.height});
    for (int y = tile.y; y < tile.bottom(); y += get_band_height(layer)) {
      const Rect band{tile.x, y, tile.width, min(get_band_height(layer), tile.bottom() - y)};
      for (int term = 0; term < layer.term_count; ++term)
        accumulate_term(block, storage, layer, term, level, band);
      Prefetcher prefetcher;
      if (kBackend == Backend::kCpu && y + 2 < out.size.height)
        add_prefetches(layer, level, out, {band.x, y + 1, band.width, 1}, prefetcher);
      convolve_pointwise(block, layer, weights + layer.weight_offset, storage.values, band, out, prefetcher);
    }
  }

  // Adds the output of `row`, and the inputs of its first term that the row above does not share.
  CF_DEVICE void add_prefetches(const Layer& layer, int level, const TensorView<Scalar>& out, const Rect& row,
                                Prefetcher& prefetcher) const {
    prefetcher.add_range(out.get_pixel(row.x, row.y), row.width * out.channel_count);
    const Term& term = layer.terms[0];
    if (term.kind == Term::Kind::kStem) {
      for (int i = 0; i < 6; ++i)
        prefetcher.add_range(images + pyramid.get_index(level, i / 2, 2 * row.x, 2 * row.y + i % 2),
                             2 * row.width);
    } else if (term.kind != Term::Kind::kUpsampled) {
      const int scale = term.kind == Term::Kind::kPooled ? 2 : 1;
      const TensorView<Scalar> in = get_tensor(term.source, level);
      for (int i = 1; i <= scale; ++i)
        prefetcher.add_range(in.get_pixel(scale * row.x - 1, scale * row.y + i),
                             (scale * row.width + 2) * in.channel_count);
    }
  }

  // Stores the first term of `layer` for the pixels of `band` in `storage`, or adds a later one.
  CF_DEVICE void accumulate_term(Block& block, SharedStorage& storage, const Layer& layer, int term,
                                 int level, const Rect& band) const {
    constexpr int kRunsPerRow = kTileWidth / kRunLength;
    const int stride = get_band_pixel_stride(layer);
    const Rect items{0, 0, layer.input_channel_count / kChannelsPerVector, kRunsPerRow * band.height};
    block.for_each(items, [&](int vector, int run) {
      const Point offset{run % kRunsPerRow * kRunLength, run / kRunsPerRow};
      if (offset.x >= band.width) return;
      const int channel = vector * kChannelsPerVector;
      Scalar* values = storage.values + run * kRunLength * stride + channel;
      const auto accumulate = [&](int i, const Channels& value) {
        (term == 0 ? value : value + Channels::load(values + i * stride)).store(values + i * stride);
      };
      evaluate_term(layer, layer.terms[term], level, channel, {band.x + offset.x, band.y + offset.y},
                    accumulate);
    });
  }

  // Calls use(i, value) for each pixel of the run at `position`.
  template <class F>
  CF_DEVICE void evaluate_term(const Layer& layer, const Term& term, int level, int channel, Point position,
                               F use) const {
    constexpr int kHalfRun = kRunLength / 2;
    const Scalar* term_weights = weights + term.weight_offset + channel;
    if (term.kind == Term::Kind::kPooled) {
      const TensorView<Scalar> in = get_tensor(term.source, level, channel);
      CF_NO_UNROLL
      for (int half = 0; half < 2; ++half) {
        Channels maxima[kHalfRun] = {};
        CF_NO_UNROLL
        for (int row = 0; row < 2; ++row) {
          const Run run = convolve_depthwise(in, term_weights,
                                             {2 * position.x + half * kRunLength, 2 * position.y + row});
          CF_UNROLL_EVERYWHERE
          for (int i = 0; i < kRunLength; ++i) maxima[i / 2] = get_maximum(maxima[i / 2], run.pixels[i]);
        }
        CF_UNROLL_EVERYWHERE
        for (int i = 0; i < kHalfRun; ++i) use(half * kHalfRun + i, maxima[i]);
      }
      return;
    }
    const int shift = term.kind == Term::Kind::kUpsampled ? 1 : 0;
    const Run run =
        term.kind == Term::Kind::kStem
            ? convolve_stem(images + pyramid.get_index(level, 0, 0, 0), pyramid.levels[level].padded_size,
                            term_weights, layer.input_channel_count, position)
            : convolve_depthwise(get_tensor(term.source, level, channel), term_weights,
                                 {position.x >> shift, position.y >> shift});
    if (shift == 0) {
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kRunLength; ++i) use(i, get_maximum(Channels{}, run.pixels[i]));
    } else {
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kRunLength; ++i) use(i, get_maximum(Channels{}, run.pixels[i / 2]));
    }
  }

  CF_DEVICE void decode_anchor(int anchor_index) const {
    int level = 0;
    int head_index = 0;
    int index = anchor_index;
    while (index >= get_area(get_tensor_size(topology.heads[head_index].source, level))) {
      index -= get_area(get_tensor_size(topology.heads[head_index].source, level));
      if (++head_index < kHeadCount) continue;
      head_index = 0;
      ++level;
    }
    const Term& head = topology.heads[head_index];
    const TensorView<Scalar> in = get_tensor(head.source, level);
    const Point anchor{index % in.size.width, index / in.size.width};
    const auto convolve_channel = [&](int channel) {
      const Scalar* head_weights = weights + head.weight_offset + channel;
      float sum = from_scalar(head_weights[0]);
      CF_UNROLL_EVERYWHERE
      for (int tap = 0; tap < 9; ++tap) {
        const Point pixel{anchor.x + tap % 3 - 1, anchor.y + tap / 3 - 1};
        if (Rect{0, 0, in.size.width, in.size.height}.contains(pixel.x, pixel.y))
          sum += from_scalar(head_weights[(1 + tap) * kMinChannelCount]) *
                 from_scalar(in.get_pixel(pixel.x, pixel.y)[channel]);
      }
      return sum;
    };
    const auto get_exponential = [](float exponent) { return fast_exp2(exponent * 1.44269504F); };
    // The geometric mean of two sigmoids.
    const float score = reciprocal(std::sqrt((1 + get_exponential(-convolve_channel(kClassLogit))) *
                                             (1 + get_exponential(-convolve_channel(kObjectLogit)))));
    if (!(score >= threshold)) return;

    const int level_scale = 1 << kLevelShift * level;
    const auto stride = static_cast<float>(level_scale << topology.layers[head.source].shift);
    const float width = get_exponential(convolve_channel(kLogWidth)) * stride;
    const float height = get_exponential(convolve_channel(kLogHeight)) * stride;
    const float x = (static_cast<float>(anchor.x) + convolve_channel(kCenterX)) * stride - width / 2;
    const float y = (static_cast<float>(anchor.y) + convolve_channel(kCenterY)) * stride - height / 2;
    // Arbitrary weights can overflow.
    constexpr float kMaxCoordinate = 1e9F;
    if (!(std::abs(x) + std::abs(y) + width + height < kMaxCoordinate)) return;
    const bool is_oversized = level + 1 < pyramid.level_count &&
                              max(width, height) > static_cast<float>(kMaxNetworkFaceSize * level_scale);
    candidates[atomic_add(*candidate_counter, 1)] = {x, y, width, height, score, anchor_index, is_oversized};
  }
};

}  // namespace cudafilters::CF_TARGET::facedetect
