#include "runtime/threads.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <exception>

namespace cudafilters {

int get_thread_count() { return tbb::this_task_arena::max_concurrency(); }

void parallel_for(int tasks, const std::function<void(int)>& run) {
  // The plugin has a private C++ runtime, so its exceptions must not unwind through libtbb.
  std::atomic_flag has_failed;
  std::exception_ptr first_exception;
  const auto run_and_catch = [&](int task) {
    try {
      run(task);
    } catch (...) {
      if (!has_failed.test_and_set()) first_exception = std::current_exception();
    }
  };
  // Isolation keeps a thread that waits for its own tasks from stealing another stream's.
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(0, tasks, run_and_catch); });
  if (first_exception) std::rethrow_exception(first_exception);
}

}  // namespace cudafilters
