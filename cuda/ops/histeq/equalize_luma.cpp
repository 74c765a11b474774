#include "ops/histeq/luma_accessor.h"
#include "ops/histeq/tile_equalizer.h"

namespace cudafilters::CF_TARGET::histeq {

void TileEqualizer::equalize_luma(const FrameArguments& frame) {
  if (frame.in.format.depth > 8)
    return equalize_frame<KernelMode::kTiled>(LumaAccessor<uint16_t, uint16_t>{frame.in, frame.out}, frame);
  const LumaAccessor<uint8_t, uint8_t> accessor{frame.in, frame.out};
  if (make_tiling(frame.in, frame.settings).get_tile_count() == 1)
    return equalize_frame<KernelMode::kSingleLut>(accessor, frame);
  // With two blocks per multiprocessor, one stream's LUT stage overlaps another's pixel loops. A single
  // stream would be slower.
  using ConcurrentAccessor = LumaAccessor<uint8_t, uint8_t, kBackend == Backend::kCuda ? 2 : 1>;
  if (executor_.get_concurrent_stream_count() > 1)
    return equalize_frame<KernelMode::kTiled>(ConcurrentAccessor{frame.in, frame.out}, frame);
  equalize_frame<KernelMode::kTiled>(accessor, frame);
}

}  // namespace cudafilters::CF_TARGET::histeq
