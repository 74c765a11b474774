// Times the CPU backend's operations and OpenCV's equivalents.
#include <format>
#include <iostream>
#include <opencv2/photo.hpp>
#include <regex>

#include "command_line.h"
#include "inputs.h"
#include "reference/reference.h"
#include "runner.h"
#include "runtime/cpu_executor.h"
#include "support/opencv.h"

namespace cudafilters::bench {
namespace {

// Registers one row, if its name matches `row_filter`. run_operation(operation, in, out) takes FrameViews,
// and run_opencv(in, out) takes cv::Mats.
template <class Operation, class RunOperation, class RunOpenCv>
void add_comparison(Runner& runner, const std::regex& row_filter, const std::string& operation_name,
                    const char* format, Size size, RunOperation run_operation, RunOpenCv run_opencv) {
  const std::string name = make_row_name(operation_name, format, size);
  if (!std::regex_search(name, row_filter)) return;
  runner.add_benchmark(name, [=, &executor = runner.get_executor()]() -> Workload {
    const std::shared_ptr<Operation> operation = create<Operation>(executor);
    const std::span pictures(&get_input_picture(Content::kPhoto, format, size), 1);
    const auto in = std::make_shared<FrameRing>(executor, pictures);
    const auto out = std::make_shared<FrameRing>(executor, pictures);
    return {.call = [=](int i) { run_operation(*operation, (*in)[i], (*out)[i]); },
            .peer_us = measure_median_us(
                executor, [&](int i) { run_opencv(test::to_mat((*in)[i]), test::to_mat((*out)[i])); })};
  });
}

void run_benchmarks(const std::string& pattern) {
  using View = const FrameView&;
  const std::regex row_filter(pattern);
  CpuExecutor executor;
  Runner runner(executor);
  std::cout << std::format("On the CPU, beside OpenCV {}\n", CV_VERSION);
  for (const Size size : {k4K, k1080p, Size{1365, 767}}) {
    add_comparison<HistEq>(
        runner, row_filter, "histeq global", "GRAY8", size,
        [](HistEq& histeq, View in, View out) {
          histeq.process(in, out, {.method = HistEq::Method::kGlobal}, {});
        },
        [](const cv::Mat& in, cv::Mat out) { cv::equalizeHist(in, out); });
    add_comparison<HistEq>(
        runner, row_filter, "histeq clahe", "GRAY8", size,
        [](HistEq& histeq, View in, View out) { histeq.process(in, out, {}, {}); },
        [clahe = cv::createCLAHE(2)](const cv::Mat& in, cv::Mat out) { clahe->apply(in, out); });
    for (const char* format : {"GRAY8", "RGBA"}) {
      for (const int sigma : {1, 2, 5, 10}) {
        add_comparison<Blur>(
            runner, row_filter, "blur sigma " + std::to_string(sigma), format, size,
            [=](Blur& blur, View in, View out) { blur.process(in, out, {.sigma = 1.0 * sigma}, {}); },
            [=](const cv::Mat& in, cv::Mat out) {
              cv::GaussianBlur(in, out, {}, sigma, sigma, cv::BORDER_REPLICATE);
            });
      }
    }
  }
  Picture patch =
      make_patch({512, 512}, [](int x, int y) { return test::is_in_disc(x, y, 255.5, 255.5, 256); });
  cv::Mat color;
  cv::Mat mask;
  cv::cvtColor(test::to_mat(patch.view()), color, cv::COLOR_RGBA2RGB);
  cv::extractChannel(test::to_mat(patch.view()), mask, 3);
  add_comparison<Blend>(
      runner, row_filter, "blend disc 512 cold", "RGB", k1080p,
      [&](Blend& blend, View in, View out) {
        blend.process(in, out, {.patch = {{patch.view()}}}, {.xpos = 704, .ypos = 284}, {kSecond, true});
      },
      [&](const cv::Mat& in, cv::Mat out) {
        cv::seamlessClone(color, in, mask.clone(), {960, 540}, out, cv::NORMAL_CLONE);
      });
  Runner::run_benchmarks("OpenCV");
}

}  // namespace
}  // namespace cudafilters::bench

int main(int argc, char** argv) {
  return cudafilters::bench::run_main(
      argc, argv,
      {.operand_syntax = "[REGEX]",
       .summary = "Times the CPU operations whose row names match REGEX, and OpenCV's equivalents.",
       .parse_library_options = cudafilters::bench::parse_benchmark_options},
      cudafilters::bench::run_benchmarks);
}
