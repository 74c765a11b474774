// PixelGroup::load() and store() for kernels that call them from several stages.
#pragma once

#include "image/pixel_group.h"

// A CPU tile inlines all its calls, and the code for every pixel format would take most of its compile time.
#if defined(CF_AVX2_TILES) && !defined(__clang__)
#define CF_OUT_OF_LINE_ON_CPU [[gnu::noinline, gnu::flatten, gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define CF_OUT_OF_LINE_ON_CPU CF_DEVICE
#endif

namespace cudafilters::CF_TARGET {

template <class Group>
CF_OUT_OF_LINE_ON_CPU Group load_group(const ImageView& frame, Point origin) {
  return Group::load(frame, origin);
}

template <class Group>
CF_OUT_OF_LINE_ON_CPU void store_group(const Group& group, const ImageView& frame, Point origin) {
  group.store(frame, origin);
}

}  // namespace cudafilters::CF_TARGET
