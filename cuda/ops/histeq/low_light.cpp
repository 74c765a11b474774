#include "image/pixel_group.h"
#include "ops/histeq/stages.h"
#include "temporal/flash.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::histeq {
namespace {

struct Exposure {
  float mean_luma;           // From 0 to 1
  float log_gain;            // In base 2
  bool is_last_frame_blank;  // If that frame was a flash, the other fields are those of the frame before it
};

// Multiplies each pixel's R'G'B' by one ratio, which keeps its hue and saturation. With v the largest of the
// three, the ratio is
//
//   gain / ((1 + compression (gain - 1) v (1 - v))² + (gain⁴ - 1) v⁴)^(1/4).
//
// This curve has the slope `gain` at black, keeps white, and is increasing. `compression` rises around light
// sources, so that their glow stays small while the shadows beside them keep the full gain.
struct LowLightKernel {
  using Group = PixelGroup<false>;
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kCellSide = 32;
  static constexpr int kCellsPerTile = 8;  // In one row
  static constexpr int kGroupsPerCellRow = kCellSide / Group::kWidth;
  static constexpr int kGroupRowCount = kCellSide / Group::kHeight;

  struct SharedStorage {
    float luma_sums[kCellsPerTile];
    float compressions[2][kCellsPerTile + 1];  // At the cells' corners
  };

  ImageView in, out;
  Affine codes_to_rgb;
  Color luma_weights;
  Color black_codes, white_signal;  // white_signal is the codes of white minus black_codes
  float max_gain, strength, history_weight;
  float* highlights;  // Each cell's mean of v⁴
  const Exposure* previous_exposure;
  Exposure* exposure;
  Size cell_grid{ceil_div(in.width, kCellSide), ceil_div(in.height, kCellSide)};
  FastDivmod tile_divider{ceil_div(cell_grid.width, kCellsPerTile)};

  CF_HOST_DEVICE int get_tile_count() const {
    return ceil_div(cell_grid.width, kCellsPerTile) * cell_grid.height;
  }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const float luma_sum = grid.reduce_tiles(
        get_tile_count(), 0.0F,
        [&](Block& block, SharedStorage& storage, int tile) {
          return measure_tile(block, storage, get_cells(tile));
        },
        Plus());
    const Exposure current = compute_exposure(luma_sum / to_float(in.width * in.height));
    grid.for_each(1, [&](int /*item*/) {
      const bool is_flash = history_weight > 0 &&
                            detect_flash(current.is_last_frame_blank, previous_exposure->is_last_frame_blank);
      *exposure =
          is_flash ? Exposure{previous_exposure->mean_luma, previous_exposure->log_gain, true} : current;
    });
    grid.for_each_tile(get_tile_count(), [&](Block& block, SharedStorage& storage, int tile) {
      map_tile(block, storage, get_cells(tile), fast_exp2(current.log_gain));
    });
  }

 private:
  CF_DEVICE Rect get_cells(int tile) const {
    const Point position = tile_divider.divmod(tile);
    const int first_column = position.x * kCellsPerTile;
    return {first_column, position.y, min(kCellsPerTile, cell_grid.width - first_column), 1};
  }

  // Writes the cells' highlights, and returns the sum of their luma.
  CF_DEVICE float measure_tile(Block& block, SharedStorage& storage, const Rect& cells) const {
    constexpr float kOne = 1 << 20;  // The fixed point of the sums
    block.for_each_warp(cells.width, [&](const Warp& warp, int i) {
      const Rect area = Rect{(cells.x + i) * kCellSide, cells.y * kCellSide, kCellSide, kCellSide}.intersect(
          in.get_bounds());
      uint32_t luma_sum = 0, highlight_sum = 0;
      // A lane's loop stays rolled, so that the code for loading a group exists once.
      warp.for_each<kWarpSize>([&](int lane) {
        CF_NO_UNROLL
        for (int index = lane; index < kGroupsPerCellRow * kGroupRowCount; index += kWarpSize) {
          const Point offset = Group::get_origin({index % kGroupsPerCellRow, index / kGroupsPerCellRow});
          if (offset.x >= area.width || offset.y >= area.height) continue;
          const Group group = Group::load(in, {area.x + offset.x, area.y + offset.y});
          Group::for_each_pixel([&](int x, int y) {
            const Color rgb = codes_to_rgb(group.at(x, y));
            const float value = saturate(rgb.get_max());
            const float weight =
                to_float(min(area.width - offset.x - x, area.height - offset.y - y) > 0 ? 1 : 0) * kOne;
            luma_sum += round_to_uint(weight * saturate(luma_weights.dot(rgb)));
            highlight_sum += round_to_uint(weight * (value * value) * (value * value));
          });
        }
      });
      warp.invoke_one([&, luma = warp.reduce_sum(luma_sum), highlight = warp.reduce_sum(highlight_sum)] {
        storage.luma_sums[i] = to_float(luma) / kOne;
        highlights[cells.y * cell_grid.width + cells.x + i] =
            to_float(highlight) / (kOne * to_float(area.width * area.height));
      });
    });
    return block.reduce(cells.width, 0.0F, [&](int i) { return storage.luma_sums[i]; }, Plus());
  }

  CF_DEVICE Exposure compute_exposure(float mean_luma) const {
    // A frame up to kDarkLuma is brought to kTargetLuma before the curve, and one from kWellLitLuma is kept.
    constexpr float kTargetLuma = 0.5F, kDarkLuma = 0.16F, kWellLitLuma = 0.34F;
    // In stops: how far the smoothed gain may lag, and the change of the mean that is a cut.
    constexpr float kMaxExcess = 0.25F, kMaxDeficit = 1, kCutThreshold = 0.75F;
    const bool is_blank = mean_luma < 1.0F / 256 || mean_luma > 31.0F / 32;
    mean_luma = max(mean_luma, 1.0F / 256);
    const float darkness = saturate((kWellLitLuma - mean_luma) / (kWellLitLuma - kDarkLuma));
    float log_gain = min(darkness * fast_log2(kTargetLuma / mean_luma), fast_log2(max_gain));
    if (history_weight > 0 && std::abs(fast_log2(mean_luma / previous_exposure->mean_luma)) < kCutThreshold)
      log_gain += clamp(history_weight * (previous_exposure->log_gain - log_gain), -kMaxDeficit, kMaxExcess);
    return {mean_luma, max(log_gain, 0.0F), is_blank};
  }

  CF_DEVICE float compute_compression(Point corner, float gain) const {
    // The compression is half its maximum where the amplified highlights' 4-norm is kHalfLevel times white.
    constexpr float kMaxCompression = 16, kHalfLevel = 2.5F;
    float highlight = 0;
    CF_UNROLL
    for (int i = 0; i < 16; ++i) {
      const auto get_weight = [](int tap) { return tap == 0 || tap == 3 ? 0.125F : 0.375F; };
      const int column = clamp(corner.x - 2 + i % 4, 0, cell_grid.width - 1);
      const int row = clamp(corner.y - 2 + i / 4, 0, cell_grid.height - 1);
      highlight += get_weight(i % 4) * get_weight(i / 4) * highlights[row * cell_grid.width + column];
    }
    const float scale = gain * gain / (kHalfLevel * kHalfLevel);
    const float level = highlight * scale * scale;
    return kMaxCompression * (1 - reciprocal(1 + level * level));
  }

  CF_DEVICE void map_tile(Block& block, SharedStorage& storage, const Rect& cells, float gain) const {
    block.for_each({0, 0, cells.width + 1, 2}, [&](int x, int y) {
      storage.compressions[y][x] = (gain - 1) * compute_compression({cells.x + x, cells.y + y}, gain);
    });
    const Rect area =
        Rect{cells.x * kCellSide, cells.y * kCellSide, cells.width * kCellSide, kCellSide}.intersect(
            in.get_bounds());
    const Rect groups{0, 0, ceil_div(area.width, Group::kWidth), ceil_div(area.height, Group::kHeight)};
    block.for_each(groups, [&](int column, int row) {
      const Point offset = Group::get_origin({column, row});
      const Point origin{area.x + offset.x, area.y + offset.y};
      // A group's two rows share their compression.
      const auto get_edge_compression = [&](int edge) {
        const int x = offset.x / kCellSide + edge;
        return lerp(storage.compressions[0][x], storage.compressions[1][x],
                    to_float(offset.y + 1) / kCellSide);
      };
      const float left = get_edge_compression(0), right = get_edge_compression(1);
      const float shoulder = gain * gain * gain * gain - 1;
      const int last_x = in.width - 1 - origin.x;
      Group group = Group::load(in, origin);
      Group::for_each_pixel([&](int x, int y) {
        const Color codes = group.at(x, y);
        const Color rgb = codes_to_rgb(codes);
        const float value = saturate(rgb.get_max());
        const float compression =
            lerp(left, right, (to_float(offset.x % kCellSide + min(x, last_x)) + 0.5F) / kCellSide);
        const float knee = 1 + compression * value * (1 - value);
        const float denominator = knee * knee + shoulder * (value * value) * (value * value);
        const float excess_ratio = strength * (gain * reciprocal(std::sqrt(std::sqrt(denominator))) - 1);
        // Luma below black is not amplified, so limited range stays limited. In the lowest few codes, chroma
        // is mostly quantisation error, so less of it is amplified.
        constexpr float kMinColorWeight = 0.2F, kFullColorLuma = 8.0F / 255;
        const float luma = saturate(luma_weights.dot(rgb));
        const float color_weight =
            saturate(kMinColorWeight + luma * ((1 - kMinColorWeight) / kFullColorLuma));
        const auto amplify = [&](int c) {
          const float signal = codes[c] - black_codes[c];
          return codes[c] + excess_ratio * lerp(luma * white_signal[c],
                                                c == 0 ? 0.5F * (signal + std::abs(signal)) : signal,
                                                color_weight);
        };
        group.set(x, y, {amplify(0), amplify(1), amplify(2)});
      });
      group.store(out, origin);
    });
  }
};

class LowLightImplementation : public LowLightEnhancer {
 public:
  explicit LowLightImplementation(Executor& executor) : executor_(executor) {}

  void process(const FrameView& in, const FrameView& out, const HistEq::Settings& settings,
               float history_weight) override {
    const auto exposures = exposures_.advance(1);
    const auto kr = static_cast<float>(in.color.kr), kb = static_cast<float>(in.color.kb);
    const Affine rgb_to_codes = get_rgb_to_codes(in.format, in.color);
    LowLightKernel kernel{
        .in = in,
        .out = out,
        .codes_to_rgb = get_codes_to_rgb(in.format, in.color),
        .luma_weights = {kr, 1 - kr - kb, kb},
        .black_codes = rgb_to_codes.offset,
        .white_signal = Matrix{{rgb_to_codes.row[0], rgb_to_codes.row[1], rgb_to_codes.row[2]}}({1, 1, 1}),
        .max_gain = static_cast<float>(settings.max_gain),
        .strength = static_cast<float>(settings.strength),
        .history_weight = history_weight,
        .highlights = nullptr,
        .previous_exposure = exposures.previous,
        .exposure = exposures.current};
    kernel.highlights =
        highlights_.reserve(static_cast<size_t>(kernel.cell_grid.width) * kernel.cell_grid.height);
    launch_cooperative_kernel(executor_, kernel, kernel.get_tile_count());
  }

 private:
  Executor& executor_;
  Buffer<float> highlights_{executor_};
  DoubleBuffer<Exposure> exposures_{executor_};
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::histeq

CF_DEFINE_OPERATION(LowLightEnhancer, histeq::LowLightImplementation)
