#include "ops/histeq/luma_accessor.h"
#include "ops/histeq/tile_equalizer.h"

namespace cudafilters::CF_TARGET::histeq {

void TileEqualizer::equalize_gray16(const FrameArguments& frame) {
  if (frame.out.format.depth > 8)
    return equalize_frame<KernelMode::kLevelMap>(LumaAccessor<uint16_t, uint16_t>{frame.in, frame.out},
                                                 frame);
  equalize_frame<KernelMode::kLevelMap>(LumaAccessor<uint16_t, uint8_t>{frame.in, frame.out}, frame);
}

LevelHistory TileEqualizer::advance_level_history(const FrameArguments& frame) {
  const auto spans = level_spans_.advance(LevelMapKernel::kLevelCount);
  const auto cumulative_counts = cumulative_level_counts_.advance(LevelMapKernel::kLevelCount);
  const auto summaries = level_summaries_.advance(1);
  return {.current = {spans.current, cumulative_counts.current, summaries.current},
          .previous = {spans.previous, cumulative_counts.previous, summaries.previous},
          .history_weight = frame.history_weight,
          .level_count = LevelMapKernel::kLevelCount,
          .sample_count = static_cast<uint32_t>(frame.in.width * frame.in.height)};
}

LevelMapKernel TileEqualizer::make_level_map_kernel(const FrameArguments& frame, const LevelHistory& history,
                                                    CodeRange input_range,
                                                    const EvenPartition& chunk_partition) {
  constexpr uint32_t kUniformLength = kBinCount * 256 / 16;
  return {.accessor = {frame.in, frame.out},
          .input_range = input_range,
          .uniform_length = frame.settings.max_noise > 0 ? kUniformLength : 0,
          .histograms = level_histograms_.advance(LevelMapKernel::kLevelCount),
          .segment_sums = segment_sums_.reserve(LevelMapKernel::kSegmentCount),
          .level_map = history.current,
          .previous_summary = frame.history_weight > 0 ? history.previous.summary : nullptr,
          .chunk_partition = chunk_partition};
}

}  // namespace cudafilters::CF_TARGET::histeq
