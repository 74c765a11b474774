// Coalesces calls of an expensive synchronization function: one call serves every thread that is waiting for
// it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace cudafilters {

class CoalescedSync {
 public:
  using Epoch = uint64_t;

  // Returns the number, from 1, of the next synchronization to start. One in progress may not cover the
  // latest work.
  Epoch get_next_epoch() const { return started_epoch_ + 1; }

  // Blocks until `epoch` has completed. Calls `synchronize`, which must not throw, if no thread has started
  // that epoch.
  template <class Synchronize>
  void wait_for_epoch(Epoch epoch, Synchronize synchronize) {
    if (completed_epoch_ >= epoch) return;
    std::unique_lock lock(mutex_);
    epoch_completed_.wait(lock,
                          [&] { return completed_epoch_ >= epoch || completed_epoch_ == started_epoch_; });
    if (completed_epoch_ >= epoch) return;
    ++started_epoch_;
    lock.unlock();
    synchronize();
    lock.lock();
    ++completed_epoch_;
    epoch_completed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable epoch_completed_;
  std::atomic<Epoch> started_epoch_ = 0, completed_epoch_ = 0;
};

}  // namespace cudafilters
