// Runs of a grey frame's codes as floats.
#pragma once

#include "image/samples.h"

namespace cudafilters::CF_TARGET::histeq {

// The pixels of one item.
constexpr int kGrayRunLength = kBackend == Backend::kCpu ? 32 : kLanes;

// Loads kGrayRunLength codes from `position`, and replicates the right and bottom edges.
CF_DEVICE void load_gray_run(const ImageView& frame, Point position, float* codes) {
  if (frame.format.depth == 8) {
    SampleRowLoader<kGrayRunLength, 1, true>(frame, 0, position.x, position.y, frame.width, frame.height)
        .unpack(codes);
  } else {
    SampleRowLoader<kGrayRunLength, 2, true>(frame, 0, position.x, position.y, frame.width, frame.height)
        .unpack(codes);
  }
}

// Rounds and clamps kGrayRunLength codes, and stores those that lie in the frame.
CF_DEVICE void store_gray_run(const ImageView& frame, Point position, const float* codes) {
  if (frame.format.depth == 8) {
    PackedVector<uint8_t, kGrayRunLength>::pack_saturated_u8([&](int i) {
      return codes[i];
    }).store(frame.plane[0].at(position.x, position.y), frame.width - position.x);
  } else {
    const SampleCodec codec(frame.format);
    store_elements<uint16_t, kGrayRunLength>(frame.plane[0], position.x, position.y, frame.width,
                                             [&](int i) { return codec.encode(quantize(codes[i], 0xffff)); });
  }
}

}  // namespace cudafilters::CF_TARGET::histeq
