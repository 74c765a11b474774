// Warp and Block on the host: each collective is a loop. The checked executor runs the loops in reverse, to
// expose a dependency between items, and checks the GPU's limits.
#pragma once

#include <cstring>
#include <numeric>

#include "core/error.h"
#include "kernel/concepts.h"

#ifdef CF_CHECKED
#include "kernel/checked/scheduler.h"
#endif

#define CF_DEVICE inline

namespace cudafilters::CF_TARGET {

constexpr bool kChecked = kBackend == Backend::kChecked;

// The floats per SIMD register. GCC compiles shuffles and comparisons of wider vectors to scalar code.
#ifdef __x86_64__
constexpr int kSimdWidth = 8;
#else
constexpr int kSimdWidth = 4;
#endif

// The floats that one item processes. The checked executor uses the GPU's count.
constexpr int kLanes = kChecked ? 4 : kSimdWidth;

// In the checked executor, throws Error(message) unless `condition` holds.
inline void check_contract(bool condition, const char* message) {
  if (kChecked && !condition) throw Error(message);
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): the CUDA forms have state
class Warp {
 public:
  template <int kCount, class F>
  void for_each(F body) const {
    for (int i = 0; i < kCount; ++i) body(kChecked ? kCount - 1 - i : i);
  }

  template <int kCount, class Value, class Use>
  void inclusive_sum(Value value, Use use) const {
    static_assert(kCount % kWarpSize == 0);
    uint32_t sum = 0;
    for (int i = 0; i < kCount; ++i) use(i, sum += value(i));
  }

  uint32_t reduce_sum(uint32_t partial) const { return partial; }
  uint32_t reduce_max(uint32_t partial) const { return partial; }
  uint32_t reduce_min(uint32_t partial) const { return partial; }

  template <class F>
  void invoke_one(F body) const {
    body();
  }

  template <int kCount>
  void spin_wait_for_total(uint32_t* counters, [[maybe_unused]] uint32_t total, uint32_t* destination) const {
    static_assert(kCount % kWarpSize == 0);
#ifdef CF_CHECKED
    const auto get_sum = [&] { return std::accumulate(counters, counters + kCount, uint64_t{0}); };
    if (total > 0) BlockScheduler::wait_until([&] { return get_sum() >= total; });
    check_contract(total == 0 || get_sum() == total, "spin_wait_for_total: the counters exceed the total");
#endif
    std::memcpy(destination, counters, kCount * sizeof *destination);
  }
};

class Block {
 public:
  explicit Block(int thread_count = kMaxThreadsPerBlock) : thread_count_(thread_count) {}

  template <class F>
  void for_each(int count, F body) const {
    for (int i = 0; i < count; ++i) body(kChecked ? count - 1 - i : i);
  }

  template <class F>
  void for_each(Rect area, F body) const {
    check_contract(area.width * area.height <= kMaxRectItemCount,
                   "for_each: the rectangle exceeds kMaxRectItemCount");
    for_each(area.height, [=, this](int row) {
      for_each(area.width, [=](int column) { body(area.x + column, area.y + row); });
    });
  }

  template <class F>
  void invoke_one(F body) const {
    body();
  }

  template <class F>
  void for_each_independent(int count, F body) const {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int i = 0; i < count; ++i) body(kChecked ? count - 1 - i : i);
  }

  template <class F>
  void for_each_warp(int count, F body) const {
    for_each(count, [&](int index) { body(Warp(), index); });
  }

  template <Reducible T, class F, class Combine>
  T reduce(int count, T identity, F value, Combine combine) const {
    T total = identity;
    for_each(count, [&](int i) { total = combine(total, value(i)); });
    return total;
  }

  void inclusive_sum(uint32_t* values, int count) const { std::partial_sum(values, values + count, values); }

  template <class Read, class Write>
  void transform_in_place(int count, Read read, Write write) const {
    check_contract(count <= min(thread_count_, kMaxTransformItemCount),
                   "transform_in_place: count exceeds kThreads or kMaxTransformItemCount");
    decltype(read(0)) values[kMaxTransformItemCount];
    for_each(count, [&](int i) { values[i] = read(i); });
    for_each(count, [&](int i) { write(i, values[i]); });
  }

  template <int kPrefetchDepth = 4, class Load, class Prepare, class Use>
  void for_each_prefetched(int count, Load load, Prepare prepare, Use use) const {
    prepare();
    for_each(count, [=](int i) { use(i, load(i)); });
  }

  template <int kPrefetchDepth = 4, class Load, class Use>
  void for_each_prefetched(int count, Load load, Use use) const {
    for_each_prefetched(count, load, [] {}, use);
  }

 private:
  int thread_count_;
};
// NOLINTEND(readability-convert-member-functions-to-static)

template <class T>
class BlockShared {
 public:
  const T& operator*() const { return value_; }

  template <class F>
  void update(F modify) {
    modify(value_);
  }

 private:
  T value_;
};

}  // namespace cudafilters::CF_TARGET
