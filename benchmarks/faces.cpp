// Times face detection on frames that are already in the executor's memory. face_peers.py times the peers.
#include <regex>

#include "command_line.h"
#include "inputs.h"
#include "reference/facedetect.h"
#include "runner.h"
#include "runtime/cpu_executor.h"
#include "support/face_model.h"

namespace cudafilters::bench {
namespace {

struct Case {
  const char* variant;
  Content content;
  const char* format;
  Size size;
  int min_face_size = FaceDetect::Settings().min_face_size;
  bool waits_for_faces = false;  // Adds the wait and the suppression to each call, as the element does
};

constexpr Case kCases[] = {
    {"faces", Content::kPhoto, "NV12", k1080p},
    {"faces with wait", Content::kPhoto, "NV12", k1080p, 20, true},
    {"faces", Content::kPhoto, "RGBA", k1080p},
    {"faces dark", Content::kDark, "NV12", k1080p},
    {"faces HDR", Content::kHdr, "P010_10LE", k1080p},
    {"faces from 40 px", Content::kPhoto, "NV12", k1080p, 40},
    {"faces unscaled", Content::kPhoto, "NV12", {640, 384}},
    {"faces", Content::kPhoto, "NV12", k4K},
};

Workload create_workload(Executor& executor, const Case& bench_case, bool should_check) {
  const std::string model = onnx::read_file(test::get_sample_path(test::kFaceModelSample));
  const auto network = std::make_shared<const facedetect::Network>(facedetect::import_network(model));
  const Picture& picture = get_input_picture(bench_case.content, bench_case.format, bench_case.size);
  const auto frames = std::make_shared<FrameRing>(executor, std::span(&picture, 1));
  const std::shared_ptr operation = create<FaceDetect>(executor);
  const FaceDetect::Settings settings{.min_face_size = bench_case.min_face_size};
  Workload workload{.call = [=, &executor](int index) {
    operation->process((*frames)[index], network, settings);
    if (!bench_case.waits_for_faces) return;
    executor.synchronize();
    benchmark::DoNotOptimize(operation->get_faces());
  }};
  if (!should_check) return workload;

  const auto expected = reference::detect_face_candidates(picture, onnx::parse_graph(model), settings);
  operation->process((*frames)[0], network, {.threshold = 0, .min_face_size = settings.min_face_size});
  executor.synchronize();
  float max_error = 0;
  for (const FaceDetect::Candidate& candidate : operation->get_candidates())
    max_error = max(max_error, std::abs(candidate.score - expected.at(candidate.anchor_index).score));
  workload.max_error = 100 * max_error;
  return workload;
}

}  // namespace
}  // namespace cudafilters::bench

int main(int argc, char** argv) {
  using namespace cudafilters;
  gboolean uses_cpu = FALSE;
  gboolean should_check = FALSE;
  const bench::CommandLine command_line{
      .operand_syntax = "[REGEX]",
      .summary = "Times face detection in the rows whose names match REGEX. Needs CUDAFILTERS_SAMPLES.",
      .flags = {{"cpu", "Use the CPU even if a GPU is usable", &uses_cpu},
                {"check", "Print the largest error of an anchor's score, in percentage points",
                 &should_check}},
      .parse_library_options = bench::parse_benchmark_options};
  return bench::run_main(argc, argv, command_line, [&](const std::string& pattern) {
    if (!test::has_samples()) throw Error("CUDAFILTERS_SAMPLES must name the directory that has the model");
    const std::unique_ptr<Executor> executor = uses_cpu || !test::get_gpu_unavailable_reason().empty()
                                                   ? std::make_unique<CpuExecutor>()
                                                   : test::create_cuda_executor();
    bench::Runner runner(*executor);
    for (const bench::Case& bench_case : bench::kCases) {
      const std::string name = bench::make_row_name(bench_case.variant, bench_case.format, bench_case.size);
      if (std::regex_search(name, std::regex(pattern)))
        runner.add_benchmark(name,
                             [&] { return bench::create_workload(*executor, bench_case, should_check); });
    }
    bench::Runner::run_benchmarks("peer");
  });
}
