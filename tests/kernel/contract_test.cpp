// The checked executor must reject kernels that would fail on a GPU.
#include <gtest/gtest.h>

#include <algorithm>

#include "normalize_kernel.h"
#include "runtime/cpu_executor.h"

namespace cudafilters::on_checked {
namespace {

constexpr int kBlockCount = 4;
constexpr int kItemCount = kBlockCount * kWarpSize;

using TestGrid = CooperativeGrid<uint32_t>;

template <class F>
struct LambdaKernel {
  static constexpr int kThreads = 64;
  static constexpr int kBlocksPerSm = 1;
  using SharedStorage = uint32_t;

  F body;

  void run(TestGrid& grid) const { body(grid); }
};

template <class F>
void run_cooperatively(F body) {
  CpuExecutor executor;
  launch_cooperative_kernel(executor, LambdaKernel<F>{body}, kBlockCount);
}

template <class F>
std::string get_error_message(F body) {
  try {
    run_cooperatively(body);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

template <class GridType>
concept HasSync = requires(GridType& grid) { grid.sync(); };

struct OversizedKernel : NormalizeKernel {
  static constexpr int kThreads = 2048;
};

static_assert(HasSync<TestGrid> && !HasSync<Grid<uint32_t>>);
static_assert(CooperativeKernel<NormalizeKernel> && !Kernel<NormalizeKernel>);
static_assert(!CooperativeKernel<OversizedKernel>);

TEST(KernelContract, TheExampleKernelNormalizesAndReverses) {
  constexpr int kCount = 5000;
  std::vector<float> values(kCount);
  std::vector<float> results(kCount);
  for (int i = 0; i < kCount; ++i) values[i] = static_cast<float>(i + 1);
  CpuExecutor executor;
  const NormalizeKernel kernel{.values = values.data(), .results = results.data(), .count = kCount};
  launch_cooperative_kernel(executor, kernel, kernel.get_tile_count());
  for (int i = 0; i < kCount; ++i) ASSERT_FLOAT_EQ(results[i], static_cast<float>(kCount - i) / kCount);
}

TEST(KernelContract, AMissingGridBarrierChangesTheResult) {
  for (const bool has_barrier : {true, false}) {
    std::vector<int> written(kItemCount);
    std::vector<int> copied(kItemCount);
    run_cooperatively([&](TestGrid& grid) {
      grid.for_each(kItemCount, [&](int i) { written[i] = 1; });
      if (has_barrier) grid.sync();
      grid.for_each(kItemCount, [&](int i) { copied[i] = written[kItemCount - 1 - i]; });
    });
    EXPECT_EQ(std::ranges::count(copied, 1) == kItemCount, has_barrier);
  }
}

TEST(KernelContract, ABarrierThatOneBlockSkipsIsADeadlock) {
  const std::string message = get_error_message([](TestGrid& grid) {
    bool has_tile = false;
    grid.for_each_tile(1, [&](Block& /*block*/, uint32_t& /*storage*/, int /*tile*/) { has_tile = true; });
    if (!has_tile) grid.sync();
  });
  EXPECT_TRUE(message.contains("Deadlock")) << message;
}

TEST(KernelContract, ASpinWaitRequiresTheExactTotal) {
  for (const auto& [total, expected] :
       {std::pair{kItemCount, ""}, {kItemCount + 1, "Deadlock"}, {kItemCount - 1, "spin_wait_for_total"}}) {
    uint32_t counters[kWarpSize] = {};
    const std::string message = get_error_message([&](TestGrid& grid) {
      grid.for_each(kItemCount, [&](int i) { atomic_add(counters[i % kWarpSize], 1); });
      grid.for_each_tile(kBlockCount, [&](Block& block, uint32_t& /*storage*/, int /*tile*/) {
        block.for_each_warp(1, [&](const Warp& warp, int /*index*/) {
          uint32_t copy[kWarpSize];
          warp.spin_wait_for_total<kWarpSize>(counters, total, copy);
          EXPECT_EQ(std::ranges::count(copy, kBlockCount), kWarpSize);
        });
      });
    });
    EXPECT_EQ(message.substr(0, message.find(':')), expected);
  }
}

TEST(KernelContract, SharedMemoryStartsPoisonedAndPersistsPerBlock) {
  run_cooperatively([](TestGrid& grid) {
    grid.for_each_tile(kBlockCount, [](Block& /*block*/, uint32_t& storage, int tile) {
      EXPECT_EQ(std::exchange(storage, tile), UINT32_MAX);
    });
    grid.sync();
    grid.for_each_tile(kBlockCount, [](Block& /*block*/, uint32_t& storage, int tile) {
      EXPECT_EQ(storage, static_cast<uint32_t>(tile));
    });
  });
}

TEST(KernelContract, PrimitivesRejectArgumentsBeyondTheirLimits) {
  const std::pair<const char*, void (*)(Block&)> cases[] = {
      {"transform_in_place",
       [](Block& block) {
         block.transform_in_place(65, [](int i) { return i; }, [](int /*i*/, int /*value*/) {});
       }},
      {"for_each", [](Block& block) { block.for_each(Rect{0, 0, 2048, 1024}, [](int /*x*/, int /*y*/) {}); }},
      {"round_to_uint", [](Block& /*block*/) { round_to_uint(-1); }},
      {"split_integer_fraction", [](Block& /*block*/) {
         float fraction;
         split_integer_fraction(NAN, fraction);
       }}};
  for (const auto& [name, call] : cases) {
    const std::string message = get_error_message([&](TestGrid& grid) {
      grid.for_each_tile(1, [&](Block& block, uint32_t& /*storage*/, int /*tile*/) { call(block); });
    });
    EXPECT_TRUE(message.starts_with(name)) << message;
  }
}

}  // namespace
}  // namespace cudafilters::on_checked
