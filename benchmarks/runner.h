// Runs the timing method of timing.h under Google Benchmark.
#pragma once

#include <benchmark/benchmark.h>

#include <optional>
#include <string>

#include "timing.h"

namespace cudafilters::bench {

struct Workload {
  Call call;
  // Each value that is present becomes a counter: floor_us, peer_us and max_error.
  std::optional<double> floor_us;
  std::optional<double> peer_us;
  std::optional<double> max_error;  // In 8-bit code values
};

class Runner {
 public:
  // `executor` must outlive the Runner.
  explicit Runner(Executor& executor) : executor_(executor) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  Executor& get_executor() const { return executor_; }

  // Registers a benchmark. `create_workload` is called before its first repetition, after the previous
  // workload is destroyed.
  void add_benchmark(const std::string& name, const std::function<Workload()>& create_workload);

  // Runs the registered benchmarks and prints one row of medians for each. `peer_name` heads the peer's
  // column.
  // Throws Error if there is no benchmark to run.
  static void run_benchmarks(const std::string& peer_name);

 private:
  void run_repetition(benchmark::State& state);

  Executor& executor_;
  std::string workload_name_;
  Workload workload_;
  int next_call_index_ = 0;
};

// Removes the --benchmark_* options from argv and applies them.
inline void parse_benchmark_options(int* argc, char** argv) { benchmark::Initialize(argc, argv); }

}  // namespace cudafilters::bench
