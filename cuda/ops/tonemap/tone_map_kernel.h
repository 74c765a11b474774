// The cooperative kernel that computes a frame's statistics, builds its tone curve and maps its pixels.
#pragma once

#include "image/histogram.h"
#include "ops/tonemap/decoder.h"
#include "ops/tonemap/equalization_curve.h"
#include "ops/tonemap/pixel_group_range.h"
#include "ops/tonemap/shared_chroma_mapper.h"
#include "ops/tonemap/tone_curves.h"

namespace cudafilters::CF_TARGET::tonemap {

// These are separate instantiations, because the registers and the instruction cache footprint of the options
// would slow the default settings.
enum class KernelVariant {
  kSharedChroma,  // See SharedChromaMapper
  kCurve,         // With k420, it supports neither sRGB output nor RowMapper::luminance_fraction
  kGeneral,       // Adds `detail`, the equalising methods and the colour options
};

template <bool k420, KernelVariant kVariant>
struct ToneMapKernel {
  static constexpr bool kIsGeneral = kVariant == KernelVariant::kGeneral;
  static constexpr bool kIsMinimal = k420 && kVariant == KernelVariant::kCurve;
  static constexpr bool kSharesChroma = kVariant == KernelVariant::kSharedChroma;
  using Group = PixelGroup<k420>;
  using GroupRange = PixelGroupRange<Group>;
  using Row = ColorRow<Group::kWidth>;
  static constexpr int kThreads = k420 && !kIsGeneral ? 1024 : 512;
  static constexpr int kBlocksPerSm = 1;
  // Unrolling the loop over a group's two rows would overflow the GPU's instruction cache.
  static constexpr bool kRollRowLoop = kIsGeneral && kBackend != Backend::kCpu;

  struct MappingStorage {
    SceneStorage scene;
    ToneCurveLut tone_curve_lut;
    union {
      EqualizationStorage equalization;
      float equalization_lut[kBinCount];
      GrayLut gray_lut;
    };
  };
  struct SharedStorage {
    TransferLut transfer_lut;
    union {
      TileHistogram<kBinCount, 4> histogram;
      MappingStorage mapping;
    };
  };

  ImageView in, out;
  ImageView frame;      // The source of the level histogram: `in`, or the frame that it is a strip of
  bool is_first_strip;  // Also set without strips. Later strips reuse the histogram.
  Decoder decoder;
  RowMapper mapper;
  ToneMap::Method method;
  bool is_equalizing;
  float fixed_peak;                        // In units of SDR white, or 0 to detect the peak
  SceneAnalyzer scene_analyzer;            // Valid if needs_level_histogram()
  EqualizationCurveBuilder curve_builder;  // Valid if is_equalizing
  // All groups, and the subsamples for the two histograms. The three have the same part count.
  GroupRange full_range, level_sample_range, luminance_sample_range;

  // The equalising methods use the level histogram to detect scene cuts.
  CF_HOST_DEVICE bool needs_level_histogram() const { return fixed_peak == 0 || is_equalizing; }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    if constexpr (kSharedMemoryPersists)
      grid.for_each_tile(get_part_count(), [&](Block& block, SharedStorage& storage, int /*part*/) {
        storage.transfer_lut.load(block, decoder.transfer_segments);
      });
    const bool counts_levels = needs_level_histogram() && is_first_strip;
    if (counts_levels) {
      grid.for_each_tile(get_part_count(), [&](Block& block, SharedStorage& storage, int part) {
        accumulate_level_histogram(block, storage, part);
      });
      scene_analyzer.histograms.clear_next(grid);
    }
    if constexpr (kIsGeneral) {
      if (is_equalizing) build_equalization_curve(grid);
      if (mapper.detail > 0) compute_local_means(grid);
    }
    if (counts_levels || kIsGeneral) grid.sync();
    grid.for_each_tile(get_part_count(), [&](Block& block, SharedStorage& storage, int part) {
      map_part(block, storage, part);
    });
  }

 private:
  CF_DEVICE int get_part_count() const { return full_range.partition.get_part_count(); }

  // Calls body(y) while row y of each of `groups` is at index 0, since registers cannot be indexed.
  template <class F, class... Groups>
  CF_DEVICE static void for_each_row_rolled(F body, Groups&... groups) {
    CF_NO_UNROLL
    for (int y = 0; y < Group::kHeight; ++y) {
      body(y);
      (groups.swap_rows(), ...);
    }
  }

  // Calls body(linear RGB, position of the row's first pixel) for the part's rows that lie inside `frame`.
  template <class F>
  CF_DEVICE void for_each_decoded_row(Block& block, SharedStorage& storage, const GroupRange& groups,
                                      int part, F body) const {
    if constexpr (!kSharedMemoryPersists) storage.transfer_lut.load(block, decoder.transfer_segments);
    groups.for_each(block, frame, part, [&](const Group& group, Point origin) {
      const auto process_row = [&](const Group& source, int y, int row_index) {
        if (origin.y + y < frame.height)
          body(decoder.decode_row(storage.transfer_lut, source, row_index), Point{origin.x, origin.y + y});
      };
      if constexpr (kRollRowLoop) {
        Group source = group;
        for_each_row_rolled([&](int y) { process_row(source, y, 0); }, source);
      } else {
        CF_UNROLL
        for (int y = 0; y < Group::kHeight; ++y) process_row(group, y, y);
      }
    });
  }

  // Increments frame_counts[get_bin(linear RGB)] for each pixel of the part. A negative bin skips the pixel.
  template <class F>
  CF_DEVICE void accumulate_histogram(Block& block, SharedStorage& storage, const GroupRange& groups,
                                      int part, uint32_t* frame_counts, F get_bin) const {
    storage.histogram.clear(block);
    for_each_decoded_row(block, storage, groups, part, [&](const Row& linear, Point origin) {
      for_each_bin<Group::kWidth>([&](int x) { return get_bin(linear[x]); },
                                  [&](int x, int bin) {
                                    if (origin.x + x < in.width && bin >= 0) storage.histogram.add(bin, x);
                                  });
    });
    storage.histogram.flush(
        block, [&](int bin, uint32_t pixel_count) { atomic_add(frame_counts[bin], pixel_count); });
  }

  CF_DEVICE void accumulate_level_histogram(Block& block, SharedStorage& storage, int part) const {
    accumulate_histogram(block, storage, level_sample_range, part, scene_analyzer.histograms.current,
                         [&](const Color& linear) {
                           return get_level_bin(mapper.get_level<!kIsMinimal>(linear) * mapper.sdr_white);
                         });
  }

  // Returns the range of the part's sampled pixels that are above black.
  CF_DEVICE LogRange find_luminance_range(Block& block, SharedStorage& storage, int part) const {
    // kReplicaCount minima, then as many maxima. Positive floats have the same order as their bit patterns.
    uint32_t* extrema = storage.histogram.counts;
    constexpr int kReplicaCount = get_lut_replica_count(32);
    block.for_each(2 * kReplicaCount,
                   [&](int i) { extrema[i] = i < kReplicaCount ? float_as_uint(INFINITY) : 0; });
    for_each_decoded_row(
        block, storage, luminance_sample_range, part, [&](const Row& linear, Point /*origin*/) {
          uint32_t min_bits = float_as_uint(INFINITY);
          uint32_t max_bits = 0;
          CF_UNROLL
          for (int x = 0; x < Group::kWidth; ++x) {
            const float luminance = mapper.encoder.get_luminance(linear[x]);
            min_bits = min(min_bits,
                           float_as_uint(is_above_black(luminance, mapper.sdr_white) ? luminance : INFINITY));
            max_bits =
                max(max_bits, float_as_uint(is_above_black(luminance, mapper.sdr_white) ? luminance : 0.0F));
          }
          shared_atomic_min(extrema[get_replica_index<kReplicaCount>(0)], min_bits);
          shared_atomic_max(extrema[kReplicaCount + get_replica_index<kReplicaCount>(0)], max_bits);
        });
    return block.reduce(
        kReplicaCount, LogRange::make_empty(),
        [&](int i) {
          return extrema[kReplicaCount + i] == 0
                     ? LogRange::make_empty()
                     : LogRange{
                           to_log_luminance(uint_as_float(extrema[i]), mapper.sdr_white),
                           to_log_luminance(uint_as_float(extrema[kReplicaCount + i]), mapper.sdr_white)};
        },
        RangeUnion());
  }

  CF_DEVICE void build_equalization_curve(CooperativeGrid<SharedStorage>& grid) const {
    LogRange range = grid.reduce_tiles(
        get_part_count(), LogRange::make_empty(),
        [&](Block& block, SharedStorage& storage, int part) {
          return find_luminance_range(block, storage, part);
        },
        RangeUnion());
    if (range.is_empty()) range = {0, 0};
    grid.for_each_tile(get_part_count(), [&](Block& block, SharedStorage& storage, int part) {
      accumulate_histogram(block, storage, luminance_sample_range, part, curve_builder.histograms.current,
                           [&](const Color& linear) {
                             const float luminance = mapper.encoder.get_luminance(linear);
                             return is_above_black(luminance, mapper.sdr_white)
                                        ? range.get_bin(to_log_luminance(luminance, mapper.sdr_white))
                                        : -1;
                           });
    });
    curve_builder.histograms.clear_next(grid);
    grid.sync();
    grid.for_each_tile(1, [&](Block& block, SharedStorage& storage, int /*tile*/) {
      const SceneEstimate estimate =
          scene_analyzer.analyze(block, storage.mapping.scene, /*should_store=*/false);
      curve_builder.build_curve(block, storage.mapping.equalization, range, estimate);
    });
  }

  CF_DEVICE void compute_local_means(CooperativeGrid<SharedStorage>& grid) const {
    grid.for_each_tile(get_part_count(), [&](Block& block, SharedStorage& storage, int part) {
      for_each_decoded_row(block, storage, full_range, part, [&](const Row& linear, Point origin) {
        mapper.local_means.accumulate_row(in, linear, origin);
      });
    });
    grid.sync();
    grid.for_each(mapper.local_means.get_cell_count(),
                  [&](int cell_index) { mapper.local_means.normalize_cell(in, cell_index); });
  }

  // Every block analyses the histogram itself, which saves a grid barrier.
  CF_DEVICE SceneLevels get_scene_levels(Block& block, SharedStorage& storage, int part) const {
    constexpr float kMidGray = 26;  // In cd/m², from BT.2408
    const SceneLevels levels = needs_level_histogram()
                                   ? scene_analyzer.analyze(block, storage.mapping.scene, part == 0).levels
                                   : SceneLevels{};
    return fixed_peak > 0 ? SceneLevels{fast_log2(fixed_peak), fast_log2(kMidGray / mapper.sdr_white)}
                          : levels;
  }

  CF_DEVICE void build_tone_curve(Block& block, SharedStorage& storage, const SceneLevels& levels) const {
    float peak = max(fast_exp2(levels.peak), 1.0F);
    // The spline leaves room for the highlights above the measured percentile.
    if (method == ToneMap::Method::kSpline && fixed_peak == 0) peak += 0.1F * (peak - 1);
    const auto evaluate = [&, average = fast_exp2(levels.average)](float linear) {
      const float output = cudafilters::tonemap::evaluate_tone_curve(
          kSharesChroma ? ToneMap::Method::kSpline : method, linear, peak, average, mapper.sdr_white);
      return kSharesChroma ? approximate_pow(output, mapper.encoder.inverse_gamma) : output;
    };
    storage.mapping.tone_curve_lut.build(block, evaluate, kSharesChroma ? ToneCurveLut::kMinInput : 0);
  }

  CF_DEVICE void map_part(Block& block, SharedStorage& storage, int part) const {
    build_tone_curve(block, storage, get_scene_levels(block, storage, part));
    if constexpr (!kSharedMemoryPersists) storage.transfer_lut.load(block, decoder.transfer_segments);
    if constexpr (kSharesChroma) {
      storage.mapping.gray_lut.build(block, storage.transfer_lut, decoder.ootf_count > 0);
      const SharedChromaMapper group_mapper{decoder, mapper, storage.transfer_lut, storage.mapping.gray_lut,
                                            storage.mapping.tone_curve_lut};
      full_range.for_each(block, in, part, [&](const Group& group, Point origin) {
        store_group(group_mapper.map_group(group, origin), out, origin);
      });
    } else {
      map_pixels(block, storage, part);
    }
  }

  CF_DEVICE void map_pixels(Block& block, SharedStorage& storage, int part) const {
    MappingStorage& mapping = storage.mapping;
    const float equalization_weight = kIsGeneral && is_equalizing ? curve_builder.current->weight : 0;
    const LogRange range = equalization_weight > 0 ? curve_builder.current->range : LogRange{};
    if (equalization_weight > 0)
      block.for_each(kBinCount, [&](int bin) {
        mapping.equalization_lut[bin] = approximate_pow(curve_builder.current->signal[bin], kDisplayGamma);
      });

    // Equalisation without options has a separate loop, which fits in the instruction cache.
    if (kIsGeneral && equalization_weight == 1 && mapper.detail == 0 && mapper.encoder.saturation == 1 &&
        mapper.encoder.should_desaturate && mapper.encoder.decade_count == 0) {
      return transform_rows(block, storage, part, [&](const Row& linear, Point origin) {
        return mapper.apply_equalization<false>(mapping.equalization_lut, range, linear, origin);
      });
    }
    transform_rows(block, storage, part, [&](const Row& linear, Point origin) {
      Row signal = linear;
      if (equalization_weight < 1)
        signal = mapper.apply_tone_curve<kIsGeneral, kIsMinimal>(mapping.tone_curve_lut, linear, origin);
      if (equalization_weight > 0) {
        const Row equalized =
            mapper.apply_equalization<true>(mapping.equalization_lut, range, linear, origin);
        const auto blend_channel = [&](int c, int x) {
          return equalization_weight < 1
                     ? lerp(signal.channel[c][x], equalized.channel[c][x], equalization_weight)
                     : equalized.channel[c][x];
        };
        signal.fill(
            [&](int x) { return Color{blend_channel(0, x), blend_channel(1, x), blend_channel(2, x)}; });
      }
      return signal;
    });
  }

  // Decodes each row of the part, and encodes the R'G'B' that map_row(linear RGB, origin) returns to `out`.
  template <class F>
  CF_DEVICE void transform_rows(Block& block, const SharedStorage& storage, int part, F map_row) const {
    full_range.for_each(block, in, part, [&](const Group& group, Point origin) {
      Group result = group;
      const auto transform_row = [&](const Group& source, int y, int row_index) {
        mapper.encoder.encode_row(map_row(decoder.decode_row(storage.transfer_lut, source, row_index),
                                          Point{origin.x, origin.y + y}),
                                  origin, y, row_index, result);
      };
      if constexpr (kRollRowLoop) {
        Group source = group;
        for_each_row_rolled([&](int y) { transform_row(source, y, 0); }, source, result);
      } else {
        CF_UNROLL_EVERYWHERE
        for (int y = 0; y < Group::kHeight; ++y) transform_row(group, y, y);
      }
      store_group(result, out, origin);
    });
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
