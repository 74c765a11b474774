#include "kernel/checked/scheduler.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <numeric>
#include <random>
#include <thread>

#include "core/error.h"

namespace cudafilters {
namespace {

// Unwinds the other blocks once one has failed.
struct Cancellation {};

// Each block has a thread, for its stack. Only the thread that holds `mutex_` runs.
class Launch {
 public:
  explicit Launch(int block_count) : blocks_(block_count), order_(block_count) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::shuffle(order_, random_);
    running_index_ = order_[0];
  }

  void run_block(int index, const std::function<void(int)>& body) {
    std::unique_lock lock(mutex_);
    blocks_[index].lock = &lock;
    try {
      wait_until_resumed(index);
      body(index);
    } catch (const Cancellation&) {  // NOLINT(bugprone-empty-catch): `failure_` is set
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    blocks_[index].has_finished = true;
    resume_next_block();
  }

  void wait_until(const std::function<bool()>& is_ready) {
    const int index = running_index_;
    blocks_[index].is_ready = &is_ready;
    resume_next_block();
    wait_until_resumed(index);
  }

  void sync() {
    const size_t generation = arrival_count_ / blocks_.size();
    // A producer may precede or follow its consumer, so each stage gets a new order.
    if (++arrival_count_ % blocks_.size() == 0) std::ranges::shuffle(order_, random_);
    wait_until([&] { return arrival_count_ / blocks_.size() > generation; });
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct BlockState {
    std::condition_variable resumed;
    std::unique_lock<std::mutex>* lock = nullptr;
    const std::function<bool()>* is_ready = nullptr;  // Set while it waits
    bool has_finished = false;
  };

  void wait_until_resumed(int index) {
    blocks_[index].resumed.wait(*blocks_[index].lock, [&] { return running_index_ == index; });
    blocks_[index].is_ready = nullptr;
    if (failure_) throw Cancellation{};
  }

  void resume_next_block() {
    const auto is_unfinished = [&](int index) { return !blocks_[index].has_finished; };
    auto next = std::ranges::find_if(order_, [&](int index) {
      return is_unfinished(index) &&
             (failure_ || blocks_[index].is_ready == nullptr || (*blocks_[index].is_ready)());
    });
    if (next == order_.end()) {
      next = std::ranges::find_if(order_, is_unfinished);
      if (next == order_.end()) return;
      failure_ = std::make_exception_ptr(
          Error("Deadlock: a block skipped sync(), or the total of a spin wait is never reached"));
    }
    running_index_ = *next;
    blocks_[*next].resumed.notify_one();
  }

  static inline std::atomic<unsigned> launch_count;

  std::mutex mutex_;
  std::deque<BlockState> blocks_;
  std::vector<int> order_;
  std::mt19937 random_{++launch_count};
  int running_index_;
  size_t arrival_count_ = 0;
  std::exception_ptr failure_;
};

thread_local Launch* current_launch = nullptr;

Launch& get_current_launch() {
  if (current_launch == nullptr) throw Error("Only a cooperative kernel may wait for other blocks");
  return *current_launch;
}

}  // namespace

void BlockScheduler::run(int block_count, const std::function<void(int)>& run_block) {
  Launch launch(block_count);
  {
    std::vector<std::jthread> threads;
    for (int index = 0; index < block_count; ++index) {
      threads.emplace_back([&, index] {
        current_launch = &launch;
        launch.run_block(index, run_block);
      });
    }
  }
  launch.rethrow_failure();
}

void BlockScheduler::sync() { get_current_launch().sync(); }

void BlockScheduler::wait_until(const std::function<bool()>& is_ready) {
  get_current_launch().wait_until(is_ready);
}

}  // namespace cudafilters
