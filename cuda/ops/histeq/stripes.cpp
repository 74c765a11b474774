#include "image/noise_estimate.h"
#include "ops/histeq/gray_rows.h"
#include "ops/histeq/stages.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::histeq {
namespace {

// Stripes add the same step between two columns in every row, and the scene does not. The running sum of
// those steps, high-pass filtered, is each column's offset.
struct StripeKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kColumnsPerTile = kThreads / kWarpSize;
  static constexpr int kMaxRowCount = 256;  // That are sampled
  static constexpr int kFilterRadius = 12;

  union SharedStorage {
    int differences[kColumnsPerTile][kMaxRowCount];
    MagnitudeHistogram histogram;
  };

  ImageView in, out;
  float history_weight;
  float* steps;  // From each column to the next, averaged over time
  const float* previous_steps;
  float* offsets;  // Padded to whole runs

  CF_HOST_DEVICE int get_step_count() const { return in.width - 1; }
  CF_HOST_DEVICE int get_runs_per_row() const { return ceil_div(in.width, kGrayRunLength); }

  CF_DEVICE void run(CooperativeGrid<SharedStorage>& grid) const {
    grid.for_each_tile(
        ceil_div(get_step_count(), kColumnsPerTile), [&](Block& block, SharedStorage& storage, int tile) {
          const int first_column = tile * kColumnsPerTile;
          block.for_each_warp(
              min(kColumnsPerTile, get_step_count() - first_column), [&](const Warp& warp, int i) {
                const int x = first_column + i;
                const float step = measure_step(warp, storage.differences[i], x);
                warp.invoke_one([&] {
                  steps[x] = history_weight > 0 ? lerp(step, previous_steps[x], history_weight) : step;
                });
              });
        });
    grid.sync();
    const int padded_width = get_runs_per_row() * kGrayRunLength;
    grid.for_each_tile(ceil_div(padded_width, kThreads), [&](Block& block, SharedStorage& storage, int tile) {
      const float median_step =
          storage.histogram.fill(block, get_step_count(), [&](int x) { return std::abs(steps[x]); })
              .compute_quantile(block, 0.5F);
      block.for_each(min(kThreads, padded_width - tile * kThreads), [&](int i) {
        offsets[tile * kThreads + i] = compute_offset(tile * kThreads + i, median_step);
      });
    });
    grid.sync();
    const FastDivmod run_divider(get_runs_per_row());
    grid.for_each(get_runs_per_row() * in.height, [&](int index) {
      const Point run = run_divider.divmod(index);
      const Point position{run.x * kGrayRunLength, run.y};
      float codes[kGrayRunLength];
      load_gray_run(in, position, codes);
      CF_UNROLL
      for (int i = 0; i < kGrayRunLength; ++i) codes[i] -= offsets[position.x + i];
      store_gray_run(out, position, codes);
    });
  }

 private:
  // Returns the mean difference between columns x + 1 and x. Differences are clamped to 3 median deviations
  // from their median.
  CF_DEVICE float measure_step(const Warp& warp, int* differences, int x) const {
    const int row_count = min(in.height, kMaxRowCount);
    warp.for_each<kMaxRowCount>([&](int i) {
      const int y = min(i, row_count - 1) * in.height / row_count;
      differences[i] = static_cast<int>(load_code(in, 0, x + 1, y) - load_code(in, 0, x, y));
    });
    const auto sum_rows = [&](auto get_value) {
      uint32_t sum = 0;
      warp.for_each<kMaxRowCount>([&](int i) { sum += get_value(differences[i]) * (i < row_count ? 1 : 0); });
      return static_cast<int>(warp.reduce_sum(sum));
    };
    // Finds the median of values from 0 to 2^17 - 1, one bit at a time.
    const auto find_median = [&](auto get_value) {
      int median = 0;
      CF_NO_UNROLL
      for (int bit = 1 << 16; bit > 0; bit >>= 1) {
        if (sum_rows([&](int value) { return get_value(value) < median + bit ? 1 : 0; }) <= row_count / 2)
          median += bit;
      }
      return median;
    };
    const int median = find_median([](int value) { return value + 0xffff; }) - 0xffff;
    const int limit = 3 * find_median([&](int value) { return std::abs(value - median); });
    return static_cast<float>(median) +
           static_cast<float>(sum_rows([&](int value) { return clamp(value - median, -limit, limit); })) /
               to_float(row_count);
  }

  // Returns the running sum at column x minus its average with triangular weights. A step far above the
  // median is a vertical edge of the scene, so the average ends there, as it does at the frame's edge. It is
  // kept symmetric, which leaves gradients unchanged, except for the columns next to such an end.
  CF_DEVICE float compute_offset(int x, float median_step) const {
    constexpr float kMaxStepPerMedian = 6;
    const auto is_stripe = [&](int index) {
      return index >= 0 && index < get_step_count() &&
             std::abs(steps[index]) <= kMaxStepPerMedian * median_step;
    };
    int left_count = 0, right_count = 0;
    while (left_count < kFilterRadius && is_stripe(x - 1 - left_count)) ++left_count;
    while (right_count < kFilterRadius && is_stripe(x + right_count)) ++right_count;
    const int radius = max(min(left_count, right_count), 2);
    float left_sum = 0, right_sum = 0, weighted_sum = 0;
    float total_weight = to_float(radius + 1);
    for (int i = 0; i < radius; ++i) {
      const float weight = to_float(radius - i);
      if (i < left_count) weighted_sum += weight * (left_sum += steps[x - 1 - i]);
      if (i < right_count) weighted_sum -= weight * (right_sum += steps[x + i]);
      total_weight += (i < left_count ? weight : 0) + (i < right_count ? weight : 0);
    }
    return weighted_sum / total_weight;
  }
};

class StripeRemoverImplementation : public StripeRemover {
 public:
  explicit StripeRemoverImplementation(Executor& executor) : executor_(executor) {}

  void process(const FrameView& in, const FrameView& out, float history_weight) override {
    const auto steps = steps_.advance(in.width);
    const StripeKernel kernel{.in = in,
                              .out = out,
                              .history_weight = history_weight,
                              .steps = steps.current,
                              .previous_steps = steps.previous,
                              .offsets = offsets_.reserve(round_up(in.width, kGrayRunLength))};
    launch_cooperative_kernel(executor_, kernel,
                              max(ceil_div(in.width, StripeKernel::kColumnsPerTile),
                                  ceil_div(kernel.get_runs_per_row() * in.height, StripeKernel::kThreads)));
  }

 private:
  Executor& executor_;
  DoubleBuffer<float> steps_{executor_};
  Buffer<float> offsets_{executor_};
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::histeq

CF_DEFINE_OPERATION(StripeRemover, histeq::StripeRemoverImplementation)
