// A flash is a blank frame, such as a white or a black one, after a frame that is not blank. It is left out
// of the history, so the next frame continues from the one before it. A second blank frame is a scene cut.
#pragma once

#include "kernel/kernel.h"

namespace cudafilters::CF_TARGET {

// A blank frame may keep a logo or a subtitle.
CF_DEVICE bool is_blank_histogram(uint32_t max_bin_count, uint32_t pixel_count) {
  return max_bin_count >= pixel_count - pixel_count / 32;
}

// Requires a valid history.
CF_DEVICE bool detect_flash(bool is_blank, bool is_previous_blank) { return is_blank && !is_previous_blank; }

// Returns the largest of kBins counts. The whole warp calls it.
template <int kBins>
CF_DEVICE uint32_t get_max_bin_count(const Warp& warp, const uint32_t* counts) {
  uint32_t max_count = 0;
  warp.for_each<kBins>([&](int bin) { max_count = max(max_count, counts[bin]); });
  return warp.reduce_max(max_count);
}

// Copies `count` elements with the threads of `group`, which is a Block or a Grid.
template <class Group, class T>
CF_DEVICE void copy_history(Group& group, const T* previous, T* current, int count) {
  static_assert(alignof(T) >= 4);
  group.for_each(count * static_cast<int>(sizeof(T)) / 4, [=](ptrdiff_t i) {
    store_value(reinterpret_cast<uint8_t*>(current) + 4 * i,
                load_value<uint32_t>(reinterpret_cast<const uint8_t*>(previous) + 4 * i));
  });
}

// The histogram of the last frame that was not a flash, for the next frame to be compared with.
template <int kBins>
struct ReferenceHistogram {
  uint32_t counts[kBins];
  bool is_last_frame_blank;

  // Writes one bin for a frame with `count` pixels in it. `previous` is read only for a flash.
  CF_DEVICE void store_bin(int bin, uint32_t count, bool is_blank, bool is_flash,
                           const ReferenceHistogram& previous) {
    counts[bin] = is_flash ? previous.counts[bin] : count;
    if (bin == 0) is_last_frame_blank = is_blank;
  }
};

}  // namespace cudafilters::CF_TARGET
