// Measures the elements' latency on a live stream, and their throughput on concurrent streams.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <iostream>
#include <regex>
#include <thread>

#include "command_line.h"
#include "element_driver.h"
#include "temporal/frame_time.h"
#include "timing.h"

namespace cudafilters::bench {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kDuration = 300ms;
constexpr double kDurationSeconds = std::chrono::duration<double>(kDuration).count();
constexpr MemoryPath kPaths[] = {MemoryPath::kCudaMemory, MemoryPath::kProposedPool};

double get_elapsed_us(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

// Pushes 60 frames per second through each element, staggered so that the GPU is idle before each push. The
// time includes the upload and the download.
void measure_live_latency() {
  constexpr int kFrameCount = 3000;
  const Owned<GstElement> pipeline = create_pipeline();
  const std::vector<ElementConfig> configs = get_default_configs(k1080p);
  std::deque<ElementDriver> drivers;
  for (const ElementConfig& config : configs)
    drivers.emplace_back(pipeline.get(), config, MemoryPath::kProposedPool, kRingBytes / 8);
  std::vector<std::vector<double>> latencies_us(configs.size());
  const Clock::time_point start = Clock::now();
  for (size_t push_index = 0; push_index < (kFrameCount + 1) * configs.size(); ++push_index) {
    std::this_thread::sleep_until(start +
                                  std::chrono::nanoseconds(push_index * kSecond / 60 / configs.size()));
    const Clock::time_point push_time = Clock::now();
    drivers[push_index % configs.size()].push();
    latencies_us[push_index % configs.size()].push_back(get_elapsed_us(push_time));
  }
  std::cout << std::format("{:>9} {:>9} {:>9}  1080p60, us\n", "first", "median", "99.9%");
  for (size_t i = 0; i < configs.size(); ++i) {
    std::sort(latencies_us[i].begin() + 1, latencies_us[i].end());
    std::cout << std::format("{:9.0f} {:9.0f} {:9.0f}  {}\n", latencies_us[i][0],
                             latencies_us[i][kFrameCount / 2],
                             latencies_us[i][kFrameCount - kFrameCount / 1000], configs[i].element);
  }
}

int push_frames_until(Clock::time_point end, ElementDriver& driver) {
  int frame_count = 0;
  for (; Clock::now() < end; ++frame_count) driver.push();
  return frame_count;
}

// Returns the frames per second of back-to-back uploads and downloads, on one CUDA stream per direction.
double measure_transfer_frame_rate(TransferSize transfer_size) {
  constexpr int kFrameCount = 500;
  const std::unique_ptr<Executor> upload_executor = test::create_cuda_executor();
  const std::unique_ptr<Executor> download_executor = test::create_cuda_executor();
  Buffer<uint8_t> pinned(*upload_executor, MemorySpace::kPinnedHost);
  Buffer<uint8_t> device(*upload_executor);
  const int input_bytes = static_cast<int>(transfer_size.input_bytes);
  const int output_bytes = static_cast<int>(transfer_size.output_bytes);
  uint8_t* host_data = pinned.reserve(transfer_size.input_bytes + transfer_size.output_bytes);
  uint8_t* device_data = device.reserve(transfer_size.input_bytes + transfer_size.output_bytes);
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < kFrameCount; ++i) {
    upload_executor->copy_2d_async({host_data, input_bytes}, {device_data, input_bytes}, input_bytes, 1);
    download_executor->copy_2d_async({device_data + input_bytes, output_bytes},
                                     {host_data + input_bytes, output_bytes}, output_bytes, 1);
  }
  upload_executor->synchronize();
  download_executor->synchronize();
  return kFrameCount / get_elapsed_us(start) * 1e6;
}

void measure_streams(const ElementConfig& config, MemoryPath path, int stream_count, GstElement* pipeline) {
  std::deque<ElementDriver> drivers;
  for (int i = 0; i < stream_count; ++i) drivers.emplace_back(pipeline, config, path, 1);
  const double initial_bytes = test::get_used_gpu_bytes();
  for (ElementDriver& driver : drivers) driver.warm_up();
  const double bytes_per_stream = (test::get_used_gpu_bytes() - initial_bytes) / stream_count;

  std::atomic<int> frame_count = 0;
  const Clock::time_point start = Clock::now();
  {
    std::vector<std::jthread> threads;
    for (ElementDriver& driver : drivers)
      threads.emplace_back([&] { frame_count += push_frames_until(start + kDuration, driver); });
  }
  std::cout << std::format("{:9} {:9.0f} ", stream_count, frame_count / get_elapsed_us(start) * 1e6);
  std::cout << (path == MemoryPath::kProposedPool
                    ? std::format("{:9.0f}", measure_transfer_frame_rate(drivers[0].get_transfer_size()))
                    : std::format("{:>9}", "-"));
  std::cout << std::format(" {:9.1f}  {}\n", bytes_per_stream / (1 << 20), get_row_name(config, path));
}

void measure_stream_scaling(const std::regex& row_filter) {
  const Owned<GstElement> pipeline = create_pipeline();
  const auto measure_row = [&](const ElementConfig& config, MemoryPath path, int stream_count) {
    if (std::regex_search(get_row_name(config, path), row_filter))
      measure_streams(config, path, stream_count, pipeline.get());
  };
  std::cout << std::format("{:>9} {:>9} {:>9} {:>9}\n", "streams", "frames/s", "bus", "MiB each");
  std::vector<ElementConfig> configs = get_default_configs(k1080p);
  configs.push_back({"cudahisteq method=global", "NV12", k1080p});
  configs.push_back({"cudablur sigma=0", "NV12", k1080p});  // Passes each buffer on
  for (const ElementConfig& config : configs) {
    for (const MemoryPath path :
         {MemoryPath::kCudaMemory, MemoryPath::kBeforeTee, MemoryPath::kProposedPool}) {
      for (const int stream_count : {1, 8, 64}) measure_row(config, path, stream_count);
    }
  }
  for (const Size size : {k4K, k8K}) {
    for (const ElementConfig& config : get_default_configs(size))
      measure_row(config, MemoryPath::kProposedPool, 1);
  }
}

// Adds to one element of `frame_counts` per configuration and path. All processes time each in the same
// interval.
void run_worker_process(Clock::time_point start, std::atomic<int>* frame_counts) {
  const Owned<GstElement> pipeline = create_pipeline();
  std::deque<ElementDriver> drivers;
  for (const ElementConfig& config : get_default_configs(k1080p)) {
    for (const MemoryPath path : kPaths) drivers.emplace_back(pipeline.get(), config, path, 1).warm_up();
  }
  if (Clock::now() > start) throw Error("A worker process missed the start time");
  std::this_thread::sleep_until(start);
  for (ElementDriver& driver : drivers) *frame_counts++ += push_frames_until(start += kDuration, driver);
}

// A forked child cannot use its parent's CUDA state, so the parent never initializes CUDA.
void measure_process_scaling() {
  constexpr int kProcessCount = 8;
  const std::vector<ElementConfig> configs = get_default_configs(k1080p);
  auto* frame_counts =
      static_cast<std::atomic<int>*>(mmap(nullptr, configs.size() * std::size(kPaths) * sizeof(int),
                                          PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const Clock::time_point start = Clock::now() + 15s;
  for (int i = 0; i < kProcessCount; ++i) {
    if (fork() == 0) return run_worker_process(start, frame_counts);
  }
  for (int i = 0, status = 0; i < kProcessCount; ++i) {
    if (wait(&status) < 0 || status != 0) throw Error("A worker process failed");
  }
  std::cout << std::format("{:>9} {:>9}\n", "processes", "frames/s");
  for (const ElementConfig& config : configs) {
    for (const MemoryPath path : kPaths) {
      std::cout << std::format("{:9} {:9.0f}  {}\n", kProcessCount, *frame_counts++ / kDurationSeconds,
                               get_row_name(config, path));
    }
  }
}

}  // namespace
}  // namespace cudafilters::bench

int main(int argc, char** argv) {
  using namespace cudafilters;
  gboolean is_live = FALSE;
  gboolean uses_processes = FALSE;
  const bench::CommandLine command_line{
      .operand_syntax = "[REGEX]",
      .summary =
          "Measures the elements' throughput on 1, 8 and 64 concurrent streams, for the rows whose names "
          "match REGEX.",
      .flags = {{"live", "Measure the latency of a 1080p60 stream instead", &is_live},
                {"processes", "Measure the throughput of 8 processes instead", &uses_processes}}};
  return bench::run_main(argc, argv, command_line, [&](const std::string& pattern) {
    if (uses_processes) return bench::measure_process_scaling();
    test::create_cuda_executor();  // Throws if no GPU is usable
    is_live ? bench::measure_live_latency() : bench::measure_stream_scaling(std::regex(pattern));
  });
}
