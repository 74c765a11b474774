// Percentile search in a cumulative histogram. A rank is a sample's zero-based index in ascending order. Each
// thread tests its own bin, and exactly one bin contains the rank unless the histogram is empty.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

// The ranks [begin, end) of one bin's samples: the cumulative counts at its lower and upper edges.
struct RankRange {
  uint32_t begin, end;

  CF_DEVICE bool contains(uint32_t rank) const { return begin <= rank && rank < end; }

  // Returns the fraction of the bin's samples whose rank is at most `rank`. Requires contains(rank).
  CF_DEVICE float get_fraction_at(uint32_t rank) const {
    return static_cast<float>(rank + 1 - begin) / static_cast<float>(end - begin);
  }
};

// `cumulative_counts` is the inclusive prefix sum of the histogram.
template <class Counts>
CF_DEVICE RankRange get_rank_range(const Counts& cumulative_counts, int bin) {
  return {bin == 0 ? 0 : cumulative_counts[bin - 1], cumulative_counts[bin]};
}

CF_DEVICE uint32_t get_1st_percentile_rank(uint32_t sample_count) { return sample_count / 100; }

CF_DEVICE uint32_t get_99th_percentile_rank(uint32_t sample_count) {
  return sample_count - 1 - sample_count / 100;
}

// Returns the rank above which floor(tail_fraction * sample_count) samples lie, or 0 if that is all of them.
CF_DEVICE uint32_t get_upper_tail_rank(uint32_t sample_count, float tail_fraction) {
  const uint32_t max_rank = sample_count - 1;
  return max_rank - min(static_cast<uint32_t>(tail_fraction * static_cast<float>(sample_count)), max_rank);
}

}  // namespace cudafilters::CF_TARGET
