// Times each element from sink pad to source pad on each memory path, and GStreamer's cudaupload !
// cudadownload.
#include <algorithm>
#include <format>
#include <iostream>
#include <regex>

#include "command_line.h"
#include "element_driver.h"
#include "runtime/cpu_executor.h"
#include "timing.h"

namespace cudafilters::bench {
namespace {

constexpr const char* kStockRoundTrip = "cudaupload ! video/x-raw(memory:CUDAMemory) ! cudadownload";

std::vector<ElementConfig> get_all_configs() {
  std::vector<ElementConfig> configs;
  for (const Size size : {k480p, Size{1365, 767}, k1080p, k4K, k8K}) {
    for (const ElementConfig& config : get_default_configs(size)) configs.push_back(config);
    configs.push_back({kStockRoundTrip, "NV12", size});
  }
  for (const ElementConfig& default_config : get_default_configs(k1080p)) {
    for (const PixelFormat& format : test::get_gstreamer_formats()) {
      if (format.name != std::string_view(default_config.format))
        configs.push_back({default_config.element, format.name, k1080p});
    }
  }
  const auto add_variants = [&](const std::string& prefix, const char* format,
                                std::initializer_list<const char*> suffixes) {
    for (const char* suffix : suffixes) configs.push_back({prefix + suffix, format, k1080p});
  };
  add_variants("cudatonemap ", "P010_10LE",
               {"method=bt2446a", "method=hable", "method=reinhard", "method=mobius", "method=clip",
                "method=histogram", "method=ward", "detail=0.5", "saturation=1.2"});
  add_variants("cudahisteq ", "NV12", {"method=global", "channels=linked", "channels=separate"});
  add_variants("cudablur ", "NV12",
               {"sigma=50", "method=exponential", "method=exponential sigma=20", "method=pixelate",
                "method=fill", "sharpen=1", "region-mode=outside regions=<<800,400,300,300>>"});
  add_variants("cudasaliency ", "NV12",
               {"output=map", "output=overlay", "output=crop", "output=passthrough normalization=iterative"});
  add_variants("cudablend ", "NV12", {"mode=mixed", "mode=monochrome"});
  return configs;
}

struct Row {
  std::string name;
  double time_us, floor_us;
};

class ResultTable {
 public:
  void measure_row(const ElementConfig& config, MemoryPath path) {
    ElementDriver driver(pipeline_.get(), config, path, is_on_gpu(path) ? kRingBytes / 2 : kRingBytes / 8);
    driver.warm_up();
    const double time_us = measure_median_us(cpu_executor_, [&](int /*index*/) { driver.push(); });

    const auto [input_bytes, output_bytes] = driver.get_transfer_size();
    const double floor_us =
        path == MemoryPath::kCpu ? measure_copy_floor_us(cpu_executor_, input_bytes + output_bytes)
        : is_on_gpu(path)        ? measure_copy_floor_us(get_gpu_executor(), input_bytes + output_bytes)
                                 : measure_transfer_floor_us(input_bytes, output_bytes);
    ElementConfig named_config = config;
    if (config.element == kStockRoundTrip) named_config.element = "cudaupload ! cudadownload";
    rows_.push_back({get_row_name(named_config, path), time_us, floor_us});
  }

  void print_rows() {
    std::sort(rows_.begin(), rows_.end(),
              [](const Row& a, const Row& b) { return a.time_us / a.floor_us > b.time_us / b.floor_us; });
    std::cout << std::format("{:>9} {:>9} {:>6}  {}\n", "time, us", "floor, us", "ratio",
                             Owned<gchar>(gst_version_string()).get());
    for (const Row& row : rows_)
      std::cout << std::format("{:9.1f} {:9.1f} {:6.1f}  {}\n", row.time_us, row.floor_us,
                               row.time_us / row.floor_us, row.name);
  }

 private:
  Executor& get_gpu_executor() {
    if (!gpu_executor_) gpu_executor_ = test::create_cuda_executor();
    return *gpu_executor_;
  }

  // Returns the time to upload from pinned memory, download and synchronize, with no kernel.
  double measure_transfer_floor_us(size_t input_bytes, size_t output_bytes) {
    double& cached_us = transfer_floors_us_[{input_bytes, output_bytes}];
    if (cached_us > 0) return cached_us;
    Buffer<uint8_t> pinned(get_gpu_executor(), MemorySpace::kPinnedHost);
    Buffer<uint8_t> device(get_gpu_executor());
    const auto copy = [&](uint8_t* source, uint8_t* destination, size_t size) {
      const int bytes = static_cast<int>(size);
      get_gpu_executor().copy_2d_async({source, bytes}, {destination, bytes}, bytes, 1);
    };
    return cached_us = measure_median_us(cpu_executor_, [&](int /*index*/) {
             copy(pinned.reserve(max(input_bytes, output_bytes)),
                  device.reserve(max(input_bytes, output_bytes)), input_bytes);
             copy(device.data(), pinned.data(), output_bytes);
             get_gpu_executor().synchronize();
           });
  }

  Owned<GstElement> pipeline_ = create_pipeline();
  CpuExecutor cpu_executor_;
  std::unique_ptr<Executor> gpu_executor_;
  std::map<std::pair<size_t, size_t>, double> transfer_floors_us_;
  std::vector<Row> rows_;
};

bool can_run(const ElementConfig& config, MemoryPath path) {
  if (path != MemoryPath::kCpu && !test::get_gpu_unavailable_reason().empty()) return false;
  if (config.element == kStockRoundTrip) return path == MemoryPath::kPageableMemory;
  if (!is_on_gpu(path)) return true;
  const Owned<GstElement> element(
      GST_ELEMENT(gst_object_ref_sink(gst_element_factory_make("cudablur", nullptr))));
  const Owned<GstCaps> sink_caps(
      gst_pad_template_get_caps(gst_element_get_pad_template(element.get(), "sink")));
  return gst_caps_can_intersect(
      sink_caps.get(),
      Owned<GstCaps>(
          gst_caps_from_string(test::to_cuda_memory_caps(std::string(",format=") + config.format).c_str()))
          .get());
}

void run_benchmarks(const std::string& pattern) {
  const std::regex row_filter(pattern);
  ResultTable table;
  for (const ElementConfig& config : get_all_configs()) {
    for (const MemoryPath path : {MemoryPath::kCudaMemory, MemoryPath::kBeforeTee, MemoryPath::kProposedPool,
                                  MemoryPath::kPageableMemory, MemoryPath::kCpu}) {
      if (std::regex_search(get_row_name(config, path), row_filter) && can_run(config, path))
        table.measure_row(config, path);
    }
  }
  table.print_rows();
}

}  // namespace
}  // namespace cudafilters::bench

int main(int argc, char** argv) {
  return cudafilters::bench::run_main(
      argc, argv,
      {.operand_syntax = "[REGEX]",
       .summary = "Times the elements and memory paths whose row names match REGEX."},
      cudafilters::bench::run_benchmarks);
}
