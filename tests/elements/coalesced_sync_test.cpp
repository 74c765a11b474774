#include "memory/coalesced_sync.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace cudafilters::test::coalesced_sync_test {
namespace {

TEST(CoalescedSync, OneSyncCoversAllEarlierEpochs) {
  CoalescedSync sync;
  int sync_count = 0;
  const CoalescedSync::Epoch first_epoch = sync.get_next_epoch();
  const CoalescedSync::Epoch second_epoch = sync.get_next_epoch();
  CoalescedSync::Epoch concurrent_epoch = 0;
  sync.wait_for_epoch(first_epoch, [&] {
    ++sync_count;
    concurrent_epoch = sync.get_next_epoch();
  });
  sync.wait_for_epoch(second_epoch, [&] { ++sync_count; });
  EXPECT_EQ(sync_count, 1);
  sync.wait_for_epoch(concurrent_epoch, [&] { ++sync_count; });
  EXPECT_EQ(sync_count, 2);
}

// Like a GPU synchronisation, `synchronize` completes only the work that was queued before it started.
TEST(CoalescedSync, NoThreadReturnsBeforeItsWorkCompletes) {
  CoalescedSync sync;
  std::atomic<int> queued_count = 0;
  std::atomic<int> completed_count = 0;
  std::atomic<int> early_return_count = 0;
  const auto synchronize = [&] {
    const int queued_at_start = queued_count;
    std::this_thread::yield();
    completed_count = queued_at_start;
  };
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 500; ++i) {
        const int work_index = ++queued_count;
        sync.wait_for_epoch(sync.get_next_epoch(), synchronize);
        if (completed_count < work_index) ++early_return_count;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(completed_count, 4000);
  EXPECT_EQ(early_return_count, 0);
}

}  // namespace
}  // namespace cudafilters::test::coalesced_sync_test
