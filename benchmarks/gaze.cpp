// Scores cudasaliency's map against eye-tracking fixations.
#include <algorithm>
#include <format>
#include <fstream>
#include <iostream>
#include <map>
#include <numeric>

#include "command_line.h"
#include "core/error.h"
#include "support/media.h"

namespace cudafilters::bench {
namespace {

struct Score {
  double auc = 0, nss = 0, picture_count = 0;
};

std::map<std::string, std::vector<Point>> read_fixations() {
  std::ifstream csv(test::get_sample_path("gaze/fixations.csv"));
  std::string name;
  if (!std::getline(csv, name)) throw Error("Cannot read gaze/fixations.csv");
  std::map<std::string, std::vector<Point>> fixations;
  Point position{};
  char comma = 0;
  while (std::getline(csv >> std::ws, name, ',') >> position.x >> comma >> position.y)
    fixations[name].push_back(position);
  return fixations;
}

// AUC ranks the value at each fixation among all pixels, ties counting half. NSS standardises it.
void add_picture(Score& score, const test::Channel& map, const std::vector<Point>& fixations) {
  std::vector<double> sorted = map.values;
  std::sort(sorted.begin(), sorted.end());
  const auto pixel_count = static_cast<double>(sorted.size());
  const double mean = map.get_mean();
  const double standard_deviation = std::sqrt(
      std::inner_product(sorted.begin(), sorted.end(), sorted.begin(), 0.0) / pixel_count - mean * mean);
  const double fixation_weight = 1 / static_cast<double>(fixations.size());
  for (const Point position : fixations) {
    const double value = map.at_clamped(position.x, position.y);
    const auto [first, end] = std::equal_range(sorted.begin(), sorted.end(), value);
    score.auc += fixation_weight * static_cast<double>((first - sorted.begin()) + (end - sorted.begin())) /
                 2 / pixel_count;
    score.nss += standard_deviation > 0 ? fixation_weight * (value - mean) / standard_deviation : 0;
  }
  ++score.picture_count;
}

void score_chain(const std::string& chain) {
  Score total;
  Score half_totals[2];
  for (const auto& picture : read_fixations()) {
    test::for_each_sample("filesrc location=\"" + test::get_sample_path("gaze/" + picture.first) +
                              "\" ! jpegdec ! " + chain + " ! video/x-raw,format=GRAY8 ! appsink name=out",
                          [&](GstSample* sample) {
                            const test::Channel map = test::to_picture(sample).get_channel(0);
                            add_picture(half_totals[static_cast<int>(total.picture_count) % 2], map,
                                        picture.second);
                            add_picture(total, map, picture.second);
                            return false;
                          });
  }
  for (const auto& [name, score] :
       {std::pair{"All", total}, {"Even", half_totals[0]}, {"Odd", half_totals[1]}}) {
    std::cout << std::format("{:<4} {:3.0f} pictures: AUC {:.3f}, NSS {:.2f}\n", name, score.picture_count,
                             score.auc / score.picture_count, score.nss / score.picture_count);
  }
}

void score_saliency(const std::string& properties) {
  if (!test::has_samples()) throw Error("CUDAFILTERS_SAMPLES is not set");
  std::cout << "Without faces\n";
  score_chain("cudasaliency " + properties);
  std::cout << "With faces\n";
  score_chain(std::format("cudafacedetect model-location=\"{}\" ! cudasaliency {}",
                          test::get_sample_path("models/yunet_n_dynamic.onnx"), properties));
}

}  // namespace
}  // namespace cudafilters::bench

int main(int argc, char** argv) {
  using namespace cudafilters;
  return bench::run_main(
      argc, argv,
      {.operand_syntax = "[PROPERTY=VALUE...]",
       .summary = "Scores cudasaliency, with these properties, against eye-tracking data."},
      bench::score_saliency);
}
