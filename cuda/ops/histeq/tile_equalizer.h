// The host side of EqualizeKernel. Each kind of input has its own source file, so that they compile in
// parallel.
#pragma once

#include "ops/histeq/equalize_kernel.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::histeq {

struct FrameArguments {
  const FrameView &in, &out;
  const HistEq::Settings& settings;
  float history_weight;
};

// Returns input_min and input_max, each negative if it is not set. They are set independently, so input_min
// may be the larger while the pipeline runs.
inline CodeRange get_input_bounds(const HistEq::Settings& settings) {
  if (settings.input_max >= 0 && settings.input_min > settings.input_max)
    return {settings.input_max, settings.input_min};
  return {settings.input_min, settings.input_max};
}

inline CodeRange replace_missing_bounds(CodeRange bounds, CodeRange defaults) {
  return {bounds.black < 0 ? defaults.black : bounds.black, bounds.white < 0 ? defaults.white : bounds.white};
}

// `bin_range` is the nominal range of the 8-bit version. If `bounds` has a bound, that range is stretched to
// it.
inline BinScale make_bin_scale(const FrameView& frame, CodeRange bounds, CodeRange bin_range) {
  const CodeRange nominal_range = get_code_range(frame.format, frame.color);
  const CodeRange range = replace_missing_bounds(bounds, nominal_range);
  const double gain = 1.0 * bin_range.get_span() / max(range.get_span(), 1);
  const bool has_bound = max(bounds.black, bounds.white) >= 0;
  return {
      .input_range = {has_bound ? range.black : 0,
                      has_bound ? max(range.white, range.black + 1) : frame.format.get_max_code()},
      .gain = static_cast<float>(gain),
      .offset = static_cast<float>(bin_range.black - gain * range.black),
      .output_gain = static_cast<float>(nominal_range.get_span()) / static_cast<float>(bin_range.get_span())};
}

inline CodeRange get_8bit_code_range(const Colorimetry& color) {
  return color.full_range ? CodeRange{0, 255} : CodeRange{16, 235};
}

class TileEqualizer {
 public:
  explicit TileEqualizer(Executor& executor) : executor_(executor) {}

  void equalize_gray16(const FrameArguments& frame);  // To GRAY16 or GRAY8
  void equalize_luma(const FrameArguments& frame);    // The first plane of another format with a luma plane
  void equalize_color(const FrameArguments& frame);

 private:
  using Settings = HistEq::Settings;
  using Method = HistEq::Method;

  template <class KernelType, class Accessor>
  EvenPartition partition_chunks(const Accessor& accessor) {
    constexpr int kMinPixelsPerPart = 4096;
    const ImageView& frame = accessor.in;
    const Rect chunks = get_overlapping_chunks<Accessor>(frame, frame.get_bounds());
    return {{chunks.width, chunks.height},
            min(get_max_resident_blocks<KernelType>(executor_),
                ceil_div(frame.width * frame.height, kMinPixelsPerPart))};
  }

  template <KernelMode kMode, class Accessor>
  void equalize_frame(const Accessor& accessor, const FrameArguments& frame) {
    using KernelType = EqualizeKernel<Accessor, kMode>;
    constexpr bool kHasLevelMap = KernelType::kHasLevelMap;
    const Settings& settings = frame.settings;
    const Tiling tiling = make_tiling(frame.in, settings);
    const CodeRange bounds = get_input_bounds(settings);
    const CodeRange input_range = replace_missing_bounds(bounds, {0, 0xffff});
    const CodeRange bin_range =
        kHasLevelMap ? CodeRange{0, kBinCount - 1} : get_8bit_code_range(frame.in.color);
    const bool is_scaled = Accessor::kIsHighBitDepth && !kHasLevelMap;
    const CodeRange scaled_bounds{bounds.black < 0 ? -1 : bin_range.black,
                                  bounds.white < 0 ? -1 : bin_range.white};
    const bool is_linear = settings.method == Method::kLinear;
    const bool is_fixed_scale = is_linear && min(bounds.black, bounds.white) >= 0;
    // With a level map, kLinear is the linear stretch at full weight, and needs no tile histograms.
    const bool uses_luts = !(kHasLevelMap && is_linear);

    const int lut_count = accessor.get_luts_per_tile() * tiling.get_tile_count();
    const auto luts = luts_.advance(static_cast<size_t>(lut_count) * kEdgeCount);
    const uint32_t tile_pixel_count = kHasLevelMap ? 0 : tiling.tile_width * tiling.tile_height;
    const EvenPartition chunk_partition = partition_chunks<KernelType>(accessor);
    const int parts_per_tile =
        uses_luts ? max(chunk_partition.get_part_count() / tiling.get_tile_count(), 1) : 0;
    const auto areas = kMode == KernelMode::kSingleLut ? std::span<const HistogramArea>()
                                                       : histogram_areas_.update<Accessor>(frame.in, tiling);
    const int mirrored_area_count = max(static_cast<int>(areas.size()) - tiling.get_tile_count(), 0);
    const int histogram_task_count = tiling.get_tile_count() * parts_per_tile + mirrored_area_count;
    LevelHistory level_history{};
    typename KernelType::LevelMapStages level_map_kernel{};
    if constexpr (kHasLevelMap) {
      level_history = advance_level_history(frame);
      level_map_kernel = make_level_map_kernel(frame, level_history, input_range, chunk_partition);
    }
    // A chunk that extends beyond the frame reads up to kWidth cells past the last.
    const size_t padded_cell_count =
        accessor.get_luts_per_tile() * tiling.get_cell_count() + Accessor::kWidth;
    const KernelType kernel{
        .accessor = accessor,
        .tiling = tiling,
        .lut_builder = {.bin_range = bin_range,
                        .method = settings.method,
                        .linear_bounds = is_scaled ? scaled_bounds : bounds,
                        .clip_fraction = settings.clip_limit / (bin_range.get_span() + 1),
                        .history_weight = is_fixed_scale ? 0 : frame.history_weight,
                        .level_summary = level_history.current.summary,
                        .tile_pixel_count = tile_pixel_count,
                        .frame_pixel_count = tile_pixel_count * tiling.get_tile_count()},
        .nominal_range = get_code_range(frame.in.format, frame.in.color),
        .output_range = is_scaled ? bin_range : get_code_range(frame.out.format, frame.out.color),
        .input_range = input_range,
        .bin_scale = make_bin_scale(frame.in, bounds, bin_range),
        .strength = uses_luts ? static_cast<float>(settings.strength) : 0,
        .max_noise = static_cast<float>(settings.max_noise / 255),
        .histograms = histograms_.advance(accessor.get_luts_per_tile() *
                                          KernelType::get_histograms_per_channel(tiling) * kBinCount),
        .references = references_.advance(accessor.get_luts_per_tile()),
        .previous_luts = luts.previous,
        .current_luts = luts.current,
        .lut_quads = lut_quads_.reserve_initialized(padded_cell_count * kEdgeCount),
        .level_history = level_history,
        .level_map_kernel = level_map_kernel,
        .chunk_partition = chunk_partition,
        .histogram_areas = areas.data(),
        .parts_per_tile = parts_per_tile,
        .histogram_task_count = histogram_task_count};
    launch_cooperative_kernel(executor_, kernel,
                              max(max(chunk_partition.get_part_count(), max(lut_count, histogram_task_count)),
                                  kHasLevelMap ? LevelMapKernel::kSegmentCount : 0) +
                                  KernelType::kExtraTaskCount);
  }

  LevelHistory advance_level_history(const FrameArguments& frame);
  LevelMapKernel make_level_map_kernel(const FrameArguments& frame, const LevelHistory& history,
                                       CodeRange input_range, const EvenPartition& chunk_partition);

  Executor& executor_;
  HistogramAreas histogram_areas_{executor_};
  DoubleBufferedHistogram histograms_{executor_};
  DoubleBuffer<ReferenceHistogram<kBinCount>> references_{executor_};
  DoubleBuffer<float> luts_{executor_};
  Buffer<LutQuad> lut_quads_{executor_};
  DoubleBufferedHistogram level_histograms_{executor_};
  Buffer<LevelSums> segment_sums_{executor_};
  DoubleBuffer<LevelSpan> level_spans_{executor_};
  DoubleBuffer<uint32_t> cumulative_level_counts_{executor_};
  DoubleBuffer<LevelSummary> level_summaries_{executor_};
};

}  // namespace cudafilters::CF_TARGET::histeq
