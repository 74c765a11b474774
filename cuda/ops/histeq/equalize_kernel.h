// The cooperative kernel that computes each tile's histogram, builds its LUT and applies the LUTs.
#pragma once

#include "image/histogram.h"
#include "ops/histeq/histogram_areas.h"
#include "ops/histeq/level_history.h"
#include "ops/histeq/level_map_kernel.h"
#include "ops/histeq/tile_mapper.h"
#include "temporal/histogram_buffers.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::histeq {

enum class KernelMode {
  kTiled,
  kSingleLut,  // For 8-bit input. Every block builds the LUT itself, which saves a grid barrier.
  kLevelMap,   // For GRAY16. Other high-bit-depth input goes through BinScale.
};

template <class Accessor, KernelMode kMode>
struct EqualizeKernel {
  using PixelChunk = Accessor::PixelChunk;
  static constexpr int kThreads = Accessor::kThreads;
  static constexpr int kBlocksPerSm = Accessor::kBlocksPerSm;
  static constexpr bool kHasSingleLut = kMode == KernelMode::kSingleLut;
  static constexpr bool kHasLevelMap = kMode == KernelMode::kLevelMap;
  static constexpr bool kIsHighBitDepth = Accessor::kIsHighBitDepth;
  static constexpr int kExtraTaskCount = kHasLevelMap ? 2 : 0;
  using Mapper = TileMapper<Accessor, kHasLevelMap>;

  // The extra bin is discarded. It counts pixels outside the tile, and levels outside a level map's
  // input_range.
  static constexpr int kBinsPerChannel = kBinCount + 1;

  // Turing has 64 KiB of shared memory for a multiprocessor's blocks.
  static constexpr int kReplicaCount = Accessor::kMaxLutsPerTile == 1 ? 32 / kBlocksPerSm : 8;
  using Histogram = TileHistogram<Accessor::kMaxLutsPerTile * kBinsPerChannel, kReplicaCount>;
  struct MappingStorage {
    LutStorage builder;
    uint8_t lut[kBinCount];
  };
  union SharedStorage {
    Histogram histogram;
    MappingStorage mapping;
    std::conditional_t<kHasLevelMap, MagnitudeHistogram, NoSharedStorage> noise_histogram;
    std::conditional_t<kHasLevelMap, LevelMapKernel::SharedStorage, NoSharedStorage> level_map;
  };

  Accessor accessor;
  Tiling tiling;
  LutBuilder<kHasLevelMap> lut_builder;
  CodeRange nominal_range, output_range;  // Black and white of the input, and of the LUTs' output
  CodeRange input_range;                  // From input_min to input_max
  BinScale bin_scale;
  float strength;
  float max_noise;              // As a fraction of the output range, or 0
  HistogramBuffers histograms;  // Per channel: the frame's, then each tile's if there are several tiles
  DoubleBuffer<ReferenceHistogram<kBinCount>>::Pair references;  // Per channel, without a level map
  const float* previous_luts;
  float* current_luts;
  LutQuad* lut_quads;
  LevelHistory level_history;
  using LevelMapStages = std::conditional_t<kHasLevelMap, LevelMapKernel, NoSharedStorage>;
  LevelMapStages level_map_kernel;
  EvenPartition chunk_partition;         // Of the whole frame
  const HistogramArea* histogram_areas;  // Unless kHasSingleLut
  int parts_per_tile;
  int histogram_task_count;
  FastDivmod part_divider{parts_per_tile};
  const LevelSpan* spans = level_history.current.spans;

  CF_HOST_DEVICE static int get_histograms_per_channel(const Tiling& tiling) {
    return tiling.get_tile_count() == 1 ? 1 : tiling.get_tile_count() + 1;
  }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    if constexpr (kHasLevelMap) {
      level_map_kernel.run(grid);
      grid.sync();
    }
    const int lut_count = accessor.get_luts_per_tile() * tiling.get_tile_count();
    const int part_count = chunk_partition.get_part_count();
    // The histograms do not depend on the level history or the noise, so extra tasks update those
    // concurrently.
    grid.for_each_tile(histogram_task_count + kExtraTaskCount,
                       [&](Block& block, SharedStorage& storage, int task_index) {
                         if (kHasLevelMap && task_index >= histogram_task_count)
                           return run_extra_task(block, storage, task_index - histogram_task_count);
                         accumulate_histograms(block, storage.histogram, task_index);
                       });
    histograms.clear_next(grid);
    // Without a level map the histogram totals are known, and LutBuilder spin-waits for them instead.
    if (kHasLevelMap) grid.sync();
    if constexpr (kHasSingleLut) {
      grid.for_each_tile(part_count, [&](Block& block, SharedStorage& storage, int part) {
        apply_single_lut(block, storage.mapping, part);
      });
    } else {
      grid.for_each_tile(
          lut_count + (kHasLevelMap ? 1 : 0), [&](Block& block, SharedStorage& storage, int lut_index) {
            if (kHasLevelMap && lut_index == lut_count)
              return block.invoke_one(
                  [&] { level_history.update_linear_range(lut_builder.linear_bounds, nominal_range); });
            build_lut_quads(block, storage.mapping.builder, lut_index);
          });
      grid.sync();
      grid.for_each_tile(part_count, [&](Block& block, SharedStorage& /*storage*/, int part) {
        apply_tile_luts(block, part);
      });
      if constexpr (kHasLevelMap) level_history.discard_flash(grid);
    }
  }

 private:
  CF_DEVICE int get_frame_histogram_offset(int lut_index) const {
    return kHasSingleLut ? 0 : tiling.get_channel(lut_index) * get_histograms_per_channel(tiling) * kBinCount;
  }
  CF_DEVICE int get_tile_histogram_offset(int lut_index) const {
    return get_frame_histogram_offset(lut_index) + (kHasSingleLut || tiling.get_tile_count() == 1
                                                        ? 0
                                                        : (tiling.get_tile_index(lut_index) + 1) * kBinCount);
  }

  CF_DEVICE LutBuffers get_lut_buffers(int lut_index, bool should_store) const {
    const int channel = kHasSingleLut ? 0 : tiling.get_channel(lut_index);
    return {.tile_counts = histograms.current + get_tile_histogram_offset(lut_index),
            .frame_counts = histograms.current + get_frame_histogram_offset(lut_index),
            .previous_reference = references.previous + channel,
            .current_reference = should_store && lut_index == channel * tiling.get_tile_count()
                                     ? references.current + channel
                                     : nullptr,
            .previous_lut = previous_luts + lut_index * kEdgeCount,
            .current_lut = should_store ? current_luts + lut_index * kEdgeCount : nullptr};
  }

  CF_DEVICE void run_extra_task(Block& block, SharedStorage& storage, int task_index) const {
    if constexpr (kHasLevelMap) {
      if (task_index == 0)
        return level_history.update_summary(block, storage.mapping.builder.shift_estimator);
      level_history.update_max_slope(block, storage.noise_histogram, accessor.in, max_noise);
    }
  }

  // Branchless, so that the loads from `spans` for all pixels of a chunk are issued together.
  CF_DEVICE int get_bin(int x, int y, int level) const {
    if constexpr (!kHasLevelMap) return kIsHighBitDepth ? bin_scale.get_nearest_bin(level) : level;
    return max(spans[level].get_dithered_bin(x, y), is_in_range(level, input_range) ? 0 : kBinCount);
  }

  // The tasks are the parts of each tile's first area, and then the other areas.
  CF_DEVICE HistogramArea get_histogram_task(int task_index) const {
    if (kHasSingleLut)
      return {accessor.in.get_bounds(), 0, ChunkRange::from_part(chunk_partition, task_index)};
    const int extra_index = task_index - tiling.get_tile_count() * parts_per_tile;
    const auto [tile_index, part] = tiling.tile_count_divider.divmod(task_index);
    HistogramArea area =
        histogram_areas[extra_index < 0 ? tile_index : tiling.get_tile_count() + extra_index];
    IndexRange& indices = area.chunks.indices;
    const int part_size = part_divider.divmod(indices.count + parts_per_tile - 1).y;
    if (extra_index < 0) indices = {part * part_size, clamp(indices.count - part * part_size, 0, part_size)};
    return area;
  }

  // Adds the task's pixels to a tile's histograms, and without a level map to the frame's.
  CF_DEVICE void accumulate_histograms(Block& block, Histogram& histogram, int task_index) const {
    const HistogramArea area = get_histogram_task(task_index);
    const int tile_index = area.tile_index;
    for_each_chunk(
        block, accessor, area.chunks, [&] { histogram.clear(block); },
        [&](const PixelChunk& chunk, Point origin) {
          CF_NO_UNROLL
          for (int channel = 0; channel < accessor.get_luts_per_tile(); ++channel) {
            visit_levels_in_area(
                accessor, chunk, origin, channel, area.pixels, [&](int x, int y, int level, bool is_inside) {
                  const int bin = get_bin(origin.x + x, y, level);
                  histogram.add(channel * kBinsPerChannel + (is_inside ? bin : kBinCount), x);
                });
          }
        });
    histogram.flush(block, [&](int counter_index, uint32_t pixel_count) {
      const int channel = Accessor::kMaxLutsPerTile == 1 ? 0 : counter_index / kBinsPerChannel;
      const int bin = counter_index - channel * kBinsPerChannel;
      uint32_t* tile_counts =
          histograms.current + get_tile_histogram_offset(channel * tiling.get_tile_count() + tile_index);
      uint32_t* frame_counts =
          histograms.current + get_frame_histogram_offset(channel * tiling.get_tile_count() + tile_index);
      if (bin == kBinCount) return;
      atomic_add(tile_counts[bin], pixel_count);
      if (!kHasLevelMap && frame_counts != tile_counts) atomic_add(frame_counts[bin], pixel_count);
    });
  }

  // Without a level map: scales `value`, the LUT's entry for `code`, to output_range and applies `strength`.
  CF_DEVICE float get_output_code(int code, float value, bool is_uniform) const {
    return lerp(to_float(code), to_float(output_range.black) + value * to_float(output_range.get_span()),
                is_uniform ? 0 : strength);
  }

  CF_DEVICE void apply_single_lut(Block& block, MappingStorage& mapping, int part) const {
    const auto build_lut = [&] {
      lut_builder.build_lut(
          block, mapping.builder, get_lut_buffers(0, part == 0), [&](int code, float value, bool is_uniform) {
            mapping.lut[code] = static_cast<uint8_t>(round_to_uint(get_output_code(code, value, is_uniform)));
          });
    };
    for_each_chunk(block, accessor, ChunkRange::from_part(chunk_partition, part), build_lut,
                   [&](const PixelChunk& chunk, Point origin) {
                     accessor.look_up_and_store(chunk, origin, mapping.lut);
                   });
  }

  CF_DEVICE void build_lut_quads(Block& block, LutStorage& storage, int lut_index) const {
    lut_builder.build_lut(
        block, storage, get_lut_buffers(lut_index, true), [&](int entry_index, float value, bool is_uniform) {
          const float scaled_value =
              kHasLevelMap ? value * 0xffff : get_output_code(entry_index, value, is_uniform) * 256;
          Mapper::store_entry(lut_quads, tiling, lut_index, entry_index, round_to_uint(scaled_value));
        });
  }

  CF_DEVICE LinearStretch make_linear_stretch() const {
    const LevelSummary& summary = *lut_builder.level_summary;
    return {.input_range = input_range,
            .black = summary.linear_black,
            .gain = reciprocal(summary.linear_white - summary.linear_black),
            .lut_weight = summary.is_uniform ? 0 : strength,
            .output_black = to_float(output_range.black),
            .output_span = to_float(output_range.get_span())};
  }

  CF_DEVICE void apply_tile_luts(Block& block, int part) const {
    const Mapper mapper{accessor,  tiling, bin_scale,
                        lut_quads, spans,  kHasLevelMap ? make_linear_stretch() : LinearStretch{}};
    for_each_chunk(
        block, accessor, ChunkRange::from_part(chunk_partition, part), [] {},
        [&](const PixelChunk& chunk, Point origin) { mapper.map_chunk(chunk, origin); });
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
