#include "image/noise_estimate.h"
#include "ops/histeq/gray_rows.h"
#include "ops/histeq/stages.h"

namespace cudafilters::CF_TARGET::histeq {
namespace {

// Adds a band-pass filtered copy: the mean difference between a 3×3 average and those on two rings around it.
// Pixel noise lies mostly above that band. A difference far above the frame's typical one counts little, so a
// hot object has no halo.
struct DetailKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kTileWidth = kBackend == Backend::kCpu ? 256 : 64, kTileHeight = 32;
  static constexpr int kRadius = 6;
  static constexpr int kHaloWidth = round_up(kRadius + 1, kGrayRunLength);
  static constexpr int kPaddedWidth = kTileWidth + 2 * kHaloWidth;

  struct TileStorage {
    float codes[kTileHeight + 2 * kRadius + 2][kPaddedWidth];
    float averages[kTileHeight + 2 * kRadius][kTileWidth + 2 * kRadius];
  };
  union SharedStorage {
    TileStorage tile;
    MagnitudeHistogram histogram;
  };

  ImageView in, out;
  float gain;
  FastDivmod tile_divider{ceil_div(in.width, kTileWidth)};

  CF_HOST_DEVICE int get_tile_count() const {
    return ceil_div(in.width, kTileWidth) * ceil_div(in.height, kTileHeight);
  }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    const auto get_typical_difference = [&](Block& block, SharedStorage& storage, int /*tile*/) {
      return compute_median_diagonal_difference(block, storage.histogram, in, kRadius);
    };
    // A difference of this many codes counts half.
    const float edge_threshold = 8 * max(grid.reduce_tiles(1, 0.0F, get_typical_difference, Maximum()), 1.0F);
    grid.for_each_tile(get_tile_count(), [&](Block& block, SharedStorage& storage, int tile) {
      const Point position = tile_divider.divmod(tile);
      enhance_tile(block, storage.tile, {position.x * kTileWidth, position.y * kTileHeight}, edge_threshold);
    });
  }

 private:
  CF_DEVICE void load_tile(Block& block, TileStorage& tile, Point origin) const {
    block.for_each({0, 0, kPaddedWidth / kGrayRunLength, kTileHeight + 2 * kRadius + 2},
                   [&](int run, int row) {
                     const int x = origin.x + run * kGrayRunLength - kHaloWidth;
                     const int y = clamp(origin.y + row - kRadius - 1, 0, in.height - 1);
                     float* codes = &tile.codes[row][run * kGrayRunLength];
                     if (x >= 0 && x < in.width) return load_gray_run(in, {x, y}, codes);
                     const float edge_code = to_float(load_code(in, 0, x < 0 ? 0 : in.width - 1, y));
                     for (int i = 0; i < kGrayRunLength; ++i) codes[i] = edge_code;
                   });
    block.for_each({0, 0, kTileWidth + 2 * kRadius, kTileHeight + 2 * kRadius}, [&](int x, int y) {
      const auto sum_row = [&](int row) {
        const int center = x + kHaloWidth - kRadius;
        return tile.codes[row][center - 1] + 2 * tile.codes[row][center] + tile.codes[row][center + 1];
      };
      tile.averages[y][x] = (sum_row(y) + 2 * sum_row(y + 1) + sum_row(y + 2)) / 16;
    });
  }

  CF_DEVICE void enhance_tile(Block& block, TileStorage& tile, Point origin, float edge_threshold) const {
    load_tile(block, tile, origin);
    const float falloff = reciprocal(edge_threshold * edge_threshold);
    block.for_each({0, 0, kTileWidth, kTileHeight}, [&tile, falloff, gain = gain](int x, int y) {
      const auto get_difference = [&](int dx, int dy) {
        const float difference =
            tile.averages[kRadius + y][kRadius + x] - tile.averages[kRadius + y + dy][kRadius + x + dx];
        return difference * reciprocal(1 + difference * difference * falloff);
      };
      const auto sum_rotations = [&](int dx, int dy) {
        return get_difference(dx, dy) + get_difference(-dy, dx) + get_difference(-dx, -dy) +
               get_difference(dy, -dx);
      };
      tile.codes[kRadius + 1 + y][kHaloWidth + x] +=
          gain / 16 *
          (sum_rotations(3, 0) + sum_rotations(2, 2) + sum_rotations(kRadius, 0) + sum_rotations(4, 4));
    });
    const Rect runs{0, 0, ceil_div(min(kTileWidth, in.width - origin.x), kGrayRunLength),
                    min(kTileHeight, in.height - origin.y)};
    block.for_each(runs, [&](int run, int y) {
      store_gray_run(out, {origin.x + run * kGrayRunLength, origin.y + y},
                     &tile.codes[kRadius + 1 + y][kHaloWidth + run * kGrayRunLength]);
    });
  }
};

class DetailEnhancerImplementation : public DetailEnhancer {
 public:
  explicit DetailEnhancerImplementation(Executor& executor) : executor_(executor) {}

  void process(const FrameView& in, const FrameView& out, float amount) override {
    constexpr float kMaxGain = 4;
    const DetailKernel kernel{.in = in, .out = out, .gain = kMaxGain * amount};
    launch_cooperative_kernel(executor_, kernel, kernel.get_tile_count());
  }

 private:
  Executor& executor_;
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::histeq

CF_DEFINE_OPERATION(DetailEnhancer, histeq::DetailEnhancerImplementation)
