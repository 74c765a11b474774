#include "runner.h"

#include <format>
#include <iostream>

#include "core/error.h"
#include "support/media.h"

namespace cudafilters::bench {
namespace {

// Prints each benchmark's median and counters. --benchmark_out also gets the repetitions and their variance.
class MedianReporter : public benchmark::BenchmarkReporter {
 public:
  explicit MedianReporter(std::string peer_name) : peer_name_(std::move(peer_name)) {}

  bool ReportContext(const Context& /*context*/) override {
    std::cout << std::format("{:<44} {:>9} {:>9} {:>9} {:>7}\n",
                             test::has_samples() ? "sample pictures" : "synthetic pictures", "ours, us",
                             "floor, us", peer_name_ + ", us", "error");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name != "median") continue;
      const auto format_counter = [&](const char* name, int precision) -> std::string {
        const auto counter = run.counters.find(name);
        return counter == run.counters.end() ? "-" : std::format("{:.{}f}", counter->second.value, precision);
      };
      std::cout << std::format("{:<44} {:9.1f} {:>9} {:>9} {:>7}\n", run.run_name.function_name,
                               run.GetAdjustedRealTime(), format_counter("floor_us", 1),
                               format_counter("peer_us", 1), format_counter("max_error", 2));
    }
  }

 private:
  std::string peer_name_;
};

}  // namespace

void Runner::add_benchmark(const std::string& name, const std::function<Workload()>& create_workload) {
  const auto run = [this, name, create_workload](benchmark::State& state) {
    if (workload_name_ != name) {
      workload_ = {};  // Frees the previous rings before the next are allocated
      workload_ = create_workload();
      workload_name_ = name;
      next_call_index_ = get_batch_size(executor_);
      time_calls_us(executor_, workload_.call, 0, next_call_index_);  // Warm-up
    }
    run_repetition(state);
  };
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->UseManualTime()
      ->Iterations(get_batch_size(executor_))
      ->Repetitions(kRepetitionCount)
      ->Unit(benchmark::kMicrosecond);
}

void Runner::run_repetition(benchmark::State& state) {
  const int batch_size = get_batch_size(executor_);
  while (state.KeepRunningBatch(batch_size)) {
    state.SetIterationTime(1e-6 * time_calls_us(executor_, workload_.call, next_call_index_, batch_size));
    next_call_index_ += batch_size;
  }
  if (workload_.floor_us) state.counters["floor_us"] = *workload_.floor_us;
  if (workload_.peer_us) state.counters["peer_us"] = *workload_.peer_us;
  if (workload_.max_error) state.counters["max_error"] = *workload_.max_error;
}

void Runner::run_benchmarks(const std::string& peer_name) {
  MedianReporter reporter(peer_name);
  const size_t run_count = benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::Shutdown();
  if (run_count == 0) throw Error("No row name matches REGEX");
}

}  // namespace cudafilters::bench
