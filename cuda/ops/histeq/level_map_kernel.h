// The first stages of the GRAY16 kernel, which build a frame's LevelMap from a histogram with one counter per
// level.
#pragma once

#include "image/percentile.h"
#include "ops/histeq/level_map.h"
#include "ops/histeq/luma_accessor.h"
#include "ops/histeq/pixel_chunks.h"
#include "temporal/histogram_buffers.h"

namespace cudafilters::CF_TARGET::histeq {

// Sums over a range of levels. The width of a level's span is proportional to its weight.
struct LevelSums {
  uint32_t sample_count, weight;

  CF_DEVICE LevelSums operator+(const LevelSums& other) const {
    return {sample_count + other.sample_count, weight + other.weight};
  }
};

struct LevelMapKernel {
  using Accessor = LumaAccessor<uint16_t, uint16_t>;
  static constexpr int kLevelCount = 1 << 16;
  // Consecutive levels that have dedicated counters in shared memory.
  static constexpr int kWindowSize = kBackend == Backend::kCpu ? kLevelCount : 4096;
  static constexpr int kCacheSize = 8192;    // Direct-mapped counters for the other levels
  static constexpr int kSegmentSize = 1024;  // Levels that one block scans
  static constexpr int kSegmentCount = kLevelCount / kSegmentSize;
  static constexpr uint32_t kMaxWeight = 16;

  struct ScanStorage {
    uint32_t sample_counts[kSegmentSize], weights[kSegmentSize];
  };
  union SharedStorage {
    alignas(16) uint32_t counters[kWindowSize + kCacheSize];
    ScanStorage scan;
  };

  Accessor accessor;
  CodeRange input_range;  // Levels outside this range have weight 0
  // The part of the bin axis, in 1/256 bin, that all levels of the occupied range share equally. It gives a
  // wide gap its own bins.
  uint32_t uniform_length;
  HistogramBuffers histograms;
  LevelSums* segment_sums;
  LevelMap level_map;
  const LevelSummary* previous_summary;  // Null without history
  EvenPartition chunk_partition;

  // `Storage` has a member level_map of the type SharedStorage.
  template <class Storage>
  CF_DEVICE void run(CooperativeGrid<Storage>& grid) const {
    histograms.clear_next(grid);
    grid.for_each_tile(chunk_partition.get_part_count(), [&](Block& block, Storage& storage, int part) {
      accumulate_histogram(block, storage.level_map.counters, part);
    });
    grid.sync();

    const Occupancy occupancy = grid.reduce_tiles(
        kSegmentCount, Occupancy{},
        [&](Block& block, Storage& /*storage*/, int segment) {
          return block.reduce(
              kSegmentSize, Occupancy{}, [&](int i) { return get_occupancy(segment * kSegmentSize + i); },
              Plus());
        },
        Plus());
    // A level's weight is proportional to its count up to 1/4 of the mean count. A small object that spans
    // many levels, such as a hot spot in a thermal image, therefore takes few bins.
    const uint32_t saturation_count = max(occupancy.sample_count / (4 * max(occupancy.level_count, 1U)), 1U);

    // If all samples lie in a few levels, each block sums those levels itself, which saves a grid barrier.
    const CodeRange occupied_range = occupancy.get_range();
    const bool is_narrow =
        occupancy.sample_count == get_frame_pixel_count() && occupied_range.get_span() < 2 * kSegmentSize;
    if (!is_narrow) {
      grid.for_each_tile(kSegmentCount, [&](Block& block, Storage& /*storage*/, int segment) {
        const LevelSums sums = block.reduce(
            kSegmentSize, LevelSums{},
            [&](int i) { return get_level_sums(segment * kSegmentSize + i, saturation_count); }, Plus());
        block.invoke_one([&] { segment_sums[segment] = sums; });
      });
      grid.sync();
    }
    grid.for_each_tile(kSegmentCount, [&](Block& block, Storage& storage, int segment) {
      const auto get_sums = [&](int i) {
        const int level = is_narrow ? occupied_range.black + i : i * kSegmentSize;
        const LevelSums sums = is_narrow ? get_level_sums(level, saturation_count) : segment_sums[i];
        const uint32_t is_before = level < segment * kSegmentSize ? 1 : 0;
        return SegmentBounds{{is_before * sums.sample_count, is_before * sums.weight}, sums};
      };
      const SegmentBounds bounds = block.reduce(is_narrow ? occupied_range.get_span() + 1 : kSegmentCount,
                                                SegmentBounds{}, get_sums, Plus());
      assign_spans(block, storage.level_map.scan, segment, bounds, saturation_count, occupied_range);
    });
    grid.for_each(1, [&](int /*item*/) {
      level_map.summary->is_uniform =
          occupancy.level_count == 0 ||
          (occupancy.level_count == 1 && occupancy.sample_count == get_frame_pixel_count());
      level_map.summary->is_blank =
          occupancy.level_count == 0 || is_blank_histogram(occupancy.max_count, get_frame_pixel_count());
      level_map.summary->occupied_range = occupied_range;
    });
  }

 private:
  struct SegmentBounds {
    LevelSums prefix, total;  // Of the levels before a segment, and of all levels

    CF_DEVICE SegmentBounds operator+(const SegmentBounds& other) const {
      return {prefix + other.prefix, total + other.total};
    }
  };

  struct Occupancy {
    uint32_t level_count, sample_count;      // The occupied levels within input_range, and their samples
    uint32_t max_level, max_inverted_level;  // An inverted level is 0xffff minus the level
    uint32_t max_count;                      // Of any level

    CF_DEVICE CodeRange get_range() const {
      return {static_cast<int>(min(0xffff - max_inverted_level, max_level)), static_cast<int>(max_level)};
    }
    CF_DEVICE Occupancy operator+(const Occupancy& other) const {
      return {level_count + other.level_count, sample_count + other.sample_count,
              max(max_level, other.max_level), max(max_inverted_level, other.max_inverted_level),
              max(max_count, other.max_count)};
    }
  };

  CF_DEVICE uint32_t get_frame_pixel_count() const { return accessor.in.width * accessor.in.height; }
  CF_DEVICE uint32_t get_included_count(int level) const {
    return is_in_range(level, input_range) ? histograms.current[level] : 0;
  }

  CF_DEVICE Occupancy get_occupancy(int level) const {
    const uint32_t included_count = get_included_count(level);
    return {.level_count = included_count > 0 ? 1U : 0U,
            .sample_count = included_count,
            .max_level = included_count > 0 ? level : 0U,
            .max_inverted_level = included_count > 0 ? 0xffffU - level : 0U,
            .max_count = histograms.current[level]};
  }

  CF_DEVICE LevelSums get_level_sums(int level, uint32_t saturation_count) const {
    const uint32_t included_count = get_included_count(level);
    return {.sample_count = histograms.current[level],
            .weight = included_count == 0
                          ? 0
                          : max(min(included_count, saturation_count) * kMaxWeight / saturation_count, 1U)};
  }

  // The window is centred on the previous frame's levels. The first other level that maps to a cache entry
  // claims it, and stores its tag, page + 1, above the low kCountBits bits. Levels that miss use global
  // atomics.
  CF_DEVICE void accumulate_histogram(Block& block, uint32_t* counters, int part) const {
    constexpr int kCountBits = 28;
    constexpr int kCounterCount = kWindowSize == kLevelCount ? kWindowSize : kWindowSize + kCacheSize;
    const int window_center =
        previous_summary != nullptr ? (previous_summary->low_level + previous_summary->high_level) / 2 : 0;
    const uint32_t window_start = clamp(window_center - kWindowSize / 2, 0, kLevelCount - kWindowSize);
    const auto add_sample = [&](int /*x*/, int /*y*/, uint32_t level, bool is_inside) {
      if (!is_inside) return;
      if (kWindowSize > 0xffff || level - window_start < kWindowSize) {
        shared_atomic_increment(counters[level - window_start]);
        return;
      }
      const uint32_t page = level / kCacheSize;
      uint32_t& cache_entry = counters[kWindowSize + (level + page) % kCacheSize];
      if (shared_atomic_set_if_zero(cache_entry, (page + 1) << kCountBits) >> kCountBits == page + 1) {
        shared_atomic_increment(cache_entry);
      } else {
        atomic_add(histograms.current[level], 1);
      }
    };
    using Counters = PackedVector<uint32_t, 4>;
    const auto clear_counters = [&] {
      block.for_each(kCounterCount / 4,
                     [&](ptrdiff_t i) { Counters{}.store(reinterpret_cast<uint8_t*>(counters + 4 * i)); });
    };
    for_each_chunk(block, accessor, ChunkRange::from_part(chunk_partition, part), clear_counters,
                   [&](const Accessor::PixelChunk& chunk, Point origin) {
                     const auto for_each_level = [&](auto body) {
                       accessor.for_each_histogram_level(chunk, 0, body);
                     };
                     // A whole chunk within the window needs no branch per pixel.
                     if (kWindowSize < kLevelCount && origin.x + Accessor::kWidth <= accessor.in.width) {
                       uint32_t max_offset = 0;
                       for_each_level([&](int /*x*/, int /*y*/, uint32_t level) {
                         max_offset = max(max_offset, level - window_start);
                       });
                       if (max_offset < kWindowSize)
                         return for_each_level([&](int /*x*/, int /*y*/, uint32_t level) {
                           shared_atomic_increment(counters[level - window_start]);
                         });
                     }
                     visit_levels_in_area(accessor, chunk, origin, 0, accessor.in.get_bounds(), add_sample);
                   });
    block.for_each(kCounterCount, [&](int i) {
      if (counters[i] == 0) return;
      const uint32_t page = (counters[i] >> kCountBits) - 1;
      const uint32_t level =
          i < kWindowSize ? window_start + i : page * kCacheSize + (i - kWindowSize - page) % kCacheSize;
      atomic_add(histograms.current[level], counters[i] % (1 << kCountBits));
    });
  }

  // Writes level_map for the levels of `segment`, from the prefix sums of their counts and weights.
  CF_DEVICE void assign_spans(Block& block, ScanStorage& scan, int segment, SegmentBounds bounds,
                              uint32_t saturation_count, CodeRange occupied_range) const {
    const LevelSums segment_prefix = bounds.prefix;
    const LevelSums total = bounds.total;
    block.for_each(kSegmentSize, [&](int i) {
      const LevelSums sums = get_level_sums(segment * kSegmentSize + i, saturation_count);
      scan.sample_counts[i] = sums.sample_count + (i == 0 ? segment_prefix.sample_count : 0);
      scan.weights[i] = sums.weight + (i == 0 ? segment_prefix.weight : 0);
    });
    block.inclusive_sum(scan.sample_counts, kSegmentSize);
    block.inclusive_sum(scan.weights, kSegmentSize);
    block.for_each(kSegmentSize, [&](int i) {
      const int level = segment * kSegmentSize + i;
      const LevelSums prefix =
          i == 0 ? segment_prefix : LevelSums{scan.sample_counts[i - 1], scan.weights[i - 1]};
      const auto get_position = [&](uint32_t weight, int edge_level) {
        const int level_count = occupied_range.get_span() + 1;
        return static_cast<int>(
            uint64_t{weight} * (kBinCount * 256 - uniform_length) / max(total.weight, 1U) +
            uniform_length * clamp(edge_level - occupied_range.black, 0, level_count) / level_count);
      };
      const int start = get_position(prefix.weight, level);
      const int end = get_position(scan.weights[i], level + 1);
      level_map.spans[level] = LevelSpan::create(start, end - start);
      level_map.cumulative_counts[level] = scan.sample_counts[i];

      const RankRange ranks{prefix.sample_count, scan.sample_counts[i]};
      if (ranks.contains(get_1st_percentile_rank(total.sample_count))) level_map.summary->low_level = level;
      if (ranks.contains(get_99th_percentile_rank(total.sample_count))) level_map.summary->high_level = level;
      for (int edge = ceil_div(start, 256); edge * 256 < end; ++edge) {
        level_map.summary->level_at_edge[edge] =
            to_float(level) + to_float(edge * 256 - start) / to_float(end - start);
      }
      if (end > start && end == kBinCount * 256)
        level_map.summary->level_at_edge[kBinCount] = to_float(level + 1);
    });
  }
};

}  // namespace cudafilters::CF_TARGET::histeq
