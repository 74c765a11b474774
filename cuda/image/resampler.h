// The antialiasing resampler: a separable Catmull-Rom filter, widened by the ratio when it reduces.
#pragma once

#include "image/samples.h"
#include "kernel/float_vector.h"
#include "kernel/transpose.h"

namespace cudafilters::CF_TARGET {

// Maps destination samples to source positions along one axis. Sample i lies at position i.
class ResampleAxis {
 public:
  ResampleAxis() = default;
  // Destination sample i lies at source position offset + i × scale.
  CF_HOST_DEVICE ResampleAxis(float scale, float offset, int source_size)
      : scale_(scale),
        offset_(offset),
        inverse_width_(1 / max(scale, 1.0F)),
        radius_(2 * max(scale, 1.0F)),
        source_size_(source_size) {}

  // Returns the source samples that contribute to destination sample `index`. Those outside the image are
  // omitted, so the caller divides by the sum of the weights.
  CF_DEVICE IndexRange get_taps(int index) const {
    const int first = max(static_cast<int>(std::ceil(get_center(index) - radius_)), 0);
    return {first, min(static_cast<int>(get_center(index) + radius_) + 1, source_size_) - first};
  }

  CF_DEVICE float get_weight(int index, int tap) const {
    return evaluate_filter(to_float(tap) - get_center(index));
  }

  // Returns an upper bound on the source samples that `count` consecutive destination samples read.
  int get_max_source_count(int count) const {
    return static_cast<int>(static_cast<float>(count - 1) * scale_ + 2 * radius_) + 2;
  }
  // The inverse of get_max_source_count(), at most `source_count`.
  int get_max_destination_count(int source_count) const {
    const auto span = static_cast<float>(source_count);
    return static_cast<int>(min((span - 2 * radius_ - 2) / scale_ + 1, span));
  }

#ifndef __CUDACC__
  // Returns the weights of kLanes consecutive taps.
  Lanes get_weights(int index, int first_tap) const {
    return {evaluate_filter(Lanes::generate(to_float).lane + (to_float(first_tap) - get_center(index)))};
  }
#endif

 private:
  // T is float, or on the host a vector of floats.
  template <class T>
  CF_DEVICE T evaluate_filter(T distance) const {
    const T magnitude = (distance < 0 ? -distance : distance) * inverse_width_;
    const T t = magnitude < 2 ? magnitude : 2;
    return t < 1 ? (1.5F * t - 2.5F) * t * t + 1 : ((-0.5F * t + 2.5F) * t - 4) * t + 2;
  }

  CF_DEVICE float get_center(int index) const {
    return clamp(offset_ + to_float(index) * scale_, -0.5F, to_float(source_size_) - 0.5F);
  }

  float scale_ = 1, offset_ = 0, inverse_width_ = 1, radius_ = 2;
  int source_size_ = 0;
};

struct Resampler {
  static constexpr int kTileWidth = 128, kTileHeight = 8;
  static constexpr int kChunkWidth = 512;  // Source columns in shared memory at once
  static constexpr int kRunLength = 2 * kLanes;
  // Added to alpha, in codes, so that a transparent area keeps its colour.
  static constexpr float kAlphaEpsilon = 1e-4F;

  // The horizontal pass computes each weight once for this many rows.
  static constexpr int kRowsPerItem = kLanes;

  struct SharedStorage {
    alignas(kLanes * sizeof(float)) float columns[kTileHeight * kChunkWidth];
    float sums[kTileHeight][kTileWidth], weight_sums[kTileHeight / kRowsPerItem][kTileWidth];

    // The CPU vectorises across the rows of a column. On the GPU that layout would cause bank conflicts.
    CF_DEVICE float& at(int column, int row) {
      return columns[kBackend == Backend::kCpu ? column * kTileHeight + row : row * kChunkWidth + column];
    }
    CF_DEVICE Lanes load_rows(int column, int first_row) {
      if constexpr (kBackend == Backend::kCpu) return Lanes::load(&at(column, first_row));
      return Lanes::generate([&](int i) { return at(column, first_row + i); });
    }
  };

  ImageView source;
  ResampleAxis horizontal, vertical;

  // Calls use(x, y, code) for each destination sample of `tile`, which is at most kTileWidth × kTileHeight.
  // The code is neither rounded nor clamped. With `premultiplies`, each source code is multiplied by its
  // alpha code plus kAlphaEpsilon. The whole block calls this.
  template <class F>
  CF_DEVICE void resample_tile(Block& block, SharedStorage& storage, int component, bool premultiplies,
                               const Rect& tile, F use) const {
    const int begin = horizontal.get_taps(tile.x).first / kRunLength * kRunLength;
    const int end = horizontal.get_taps(tile.right() - 1).get_end();
    for (int chunk = begin; chunk < end; chunk += kChunkWidth) {
      const int chunk_end = min(chunk + kChunkWidth, end);
      filter_chunk(block, storage, component, premultiplies, {chunk, tile.y, chunk_end - chunk, tile.height});
      block.for_each(Rect{0, 0, tile.width, ceil_div(tile.height, kRowsPerItem)}, [&](int column, int item) {
        const int first_row = item * kRowsPerItem;
        Lanes sums =
            Lanes::generate([&](int i) { return chunk == begin ? 0 : storage.sums[first_row + i][column]; });
        float weight_sum = chunk == begin ? 0 : storage.weight_sums[item][column];
        const IndexRange taps = horizontal.get_taps(tile.x + column);
        const auto add_tap = [&](int tap, float weight) {
          sums = sums + storage.load_rows(tap - chunk, first_row) * weight;
          weight_sum += weight;
        };
        for_each_tap(tile.x + column, max(taps.first, chunk), min(taps.get_end(), chunk_end), add_tap);
        storage.weight_sums[item][column] = weight_sum;
        const Lanes codes = sums * reciprocal(weight_sum);
        CF_UNROLL
        for (int i = 0; i < kRowsPerItem; ++i) {
          if (chunk_end != end) {
            storage.sums[first_row + i][column] = sums[i];
          } else if (first_row + i < tile.height) {
            use(tile.x + column, tile.y + first_row + i, codes[i]);
          }
        }
      });
    }
  }

 private:
  // filter_chunk() is the vertical pass. `area` has source columns and destination rows. It defines the rows
  // of `storage` up to the next multiple of kRowsPerItem. for_each_tap() calls use(tap, weight) for the
  // horizontal taps of column `x` from `first` to `end` - 1.
#if !defined(__CUDACC__) && !defined(CF_CHECKED)
  // Unpacks each source row once, and adds it to every destination row that it contributes to.
  void filter_chunk(Block& block, SharedStorage& storage, int component, bool premultiplies,
                    const Rect& area) const {
    const int width = round_up(area.width, kUnpackedRunLength);
    alignas(64) float sums[kTileHeight][kChunkWidth];
    float weight_sums[kTileHeight] = {};
    IndexRange taps[kTileHeight] = {};
    for (int row = 0; row < kTileHeight; ++row) {
      if (row < area.height) taps[row] = vertical.get_taps(area.y + row);
      if (row >= area.height) std::memset(sums[row], 0, width * sizeof(float));
    }
    for (int tap = taps[0].first; tap < taps[area.height - 1].get_end(); ++tap) {
      alignas(64) float codes[2][kChunkWidth];
      for (int i = 0; i < (premultiplies ? 2 : 1); ++i)
        unpack_row(i == 0 ? component : 3, area, tap, codes[i]);
      if (premultiplies)
        block.for_each_independent(width, [&](int x) { codes[0][x] *= codes[1][x] + kAlphaEpsilon; });
      for (int row = 0; row < area.height; ++row) {
        if (tap < taps[row].first || tap >= taps[row].get_end()) continue;
        const float weight = vertical.get_weight(area.y + row, tap);
        weight_sums[row] += weight;
        const auto for_each_vector = [&](auto get_sum) {
          for (int x = 0; x < width; x += kUnpackedRunLength) {
            CF_UNROLL_EVERYWHERE
            for (int i = 0; i < kUnpackedRunLength; i += kLanes)
              get_sum(x + i, Lanes::load(codes[0] + x + i) * weight).store(sums[row] + x + i);
          }
        };
        if (tap == taps[row].first) {
          for_each_vector([](int /*x*/, const Lanes& product) { return product; });
        } else {
          for_each_vector([&](int x, const Lanes& product) { return product + Lanes::load(sums[row] + x); });
        }
      }
    }
    for (int row = 0; row < area.height; row += kLanes) {
      const Lanes gains =
          Lanes::generate([&](int i) { return row + i < area.height ? 1 / weight_sums[row + i] : 0; });
      for (int x = 0; x < area.width; x += kLanes) {
        Lanes vectors[kLanes];
        CF_UNROLL_EVERYWHERE
        for (int i = 0; i < kLanes; ++i) vectors[i] = Lanes::load(sums[row + i] + x);
        transpose(vectors);
        CF_UNROLL_EVERYWHERE
        for (int i = 0; i < kLanes; ++i) (vectors[i] * gains).store(&storage.at(x + i, row));
      }
    }
  }

  // GCC leaves the unpacking of shorter runs scalar.
  static constexpr int kUnpackedRunLength = 32;

  void unpack_row(int component, const Rect& area, int row, float* codes) const {
    dispatch_sample_step(source.format, component, [&]<int kStep>() {
      for (int x = 0; x < area.width; x += kUnpackedRunLength) {
        SampleRowLoader<kUnpackedRunLength, kStep, false>(source, component, area.x + x, row,
                                                          source.get_column_count(component), row + 1)
            .unpack(codes + x);
      }
    });
  }

  template <class F>
  void for_each_tap(int x, int first, int end, F use) const {
    for (; first < end; first += kLanes) {
      float weights[kLanes];
      horizontal.get_weights(x, first).store(weights);
      CF_UNROLL_EVERYWHERE
      for (int i = 0; i < kLanes; ++i) {
        if (first + i >= end) break;
        use(first + i, weights[i]);
      }
    }
  }
#else
  CF_DEVICE void filter_chunk(Block& block, SharedStorage& storage, int component, bool premultiplies,
                              const Rect& area) const {
    const Rect items{0, 0, ceil_div(area.width, kRunLength), round_up(area.height, kRowsPerItem)};
    block.for_each(items, [&](int run, int row) {
      float codes[kRunLength];
      filter_columns(component, premultiplies,
                     {area.x + run * kRunLength, area.y + min(row, area.height - 1)}, codes);
      CF_UNROLL
      for (int i = 0; i < kRunLength; ++i) storage.at(run * kRunLength + i, row) = codes[i];
    });
  }

  template <class F>
  CF_DEVICE void for_each_tap(int x, int first, int end, F use) const {
    for (int tap = first; tap < end; ++tap) use(tap, horizontal.get_weight(x, tap));
  }

  // Filters kRunLength source columns from position.x for destination row position.y.
  CF_DEVICE void filter_columns(int component, bool premultiplies, Point position, float* results) const {
    const IndexRange taps = vertical.get_taps(position.y);
    const int end = taps.get_end();
    float sums[kRunLength] = {};
    float weight_sum = 0;
    dispatch_sample_step(source.format, component, [&]<int kStep>() {
      const auto load_row = [&](int index, int row) {
        return SampleRowLoader<kRunLength, kStep, false>(source, index, position.x, row,
                                                         source.get_column_count(index), end);
      };
      const auto add_row = [&](const auto& loader, int row) {
        float codes[kRunLength];
        loader.unpack(codes);
        if (kStep >= 4 && premultiplies) {
          float alphas[kRunLength];
          load_row(3, row).unpack(alphas);
          CF_UNROLL
          for (int i = 0; i < kRunLength; ++i) codes[i] *= alphas[i] + kAlphaEpsilon;
        }
        const float weight = row < end ? vertical.get_weight(position.y, row) : 0;
        CF_UNROLL
        for (int i = 0; i < kRunLength; ++i) sums[i] += weight * codes[i];
        weight_sum += weight;
      };
      // Two rows are loaded before either is used, so that their latencies overlap.
      CF_NO_UNROLL
      for (int row = taps.first; row < end; row += 2) {
        const auto first = load_row(component, row);
        const auto last = load_row(component, row + 1);
        add_row(first, row);
        add_row(last, row + 1);
      }
    });
    CF_UNROLL
    for (int i = 0; i < kRunLength; ++i) results[i] = sums[i] * reciprocal(weight_sum);
  }
#endif
};

}  // namespace cudafilters::CF_TARGET
