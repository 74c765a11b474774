#include "ops/facedetect/facedetect.h"

#include "ops/facedetect/exposure_kernel.h"
#include "ops/facedetect/network_kernel.h"
#include "ops/facedetect/suppression.h"

namespace cudafilters::CF_TARGET::facedetect {
namespace {

// Returns the top field of an interlaced frame, since combing hides a moving face.
ImageView get_progressive_image(const FrameView& in) {
  ImageView image = in;
  if (!in.interlaced) return image;
  image.height = ceil_div(in.height, 2);
  for (Plane& plane : image.plane) plane.stride *= 2;
  return image;
}

// Chroma is taken to lie at the centre of its pixels.
Resampler make_resampler(const ImageView& image, int component, Size size) {
  const auto make_axis = [](int source_length, int shift, int length) {
    const float scale = static_cast<float>(source_length) / static_cast<float>(length << shift);
    return ResampleAxis(scale, (scale - 1) / 2, ceil_shift_right(source_length, shift));
  };
  return {image, make_axis(image.width, image.format.get_shift_x(component), size.width),
          make_axis(image.height, image.format.get_shift_y(component), size.height)};
}

class FaceDetectOperation : public FaceDetect {
 public:
  explicit FaceDetectOperation(Executor& executor) : executor_(executor) { *candidate_count_.reserve(1) = 0; }

  void process(const FrameView& in, const std::shared_ptr<const Network>& network,
               const Settings& settings) override {
    frame_size_ = {in.width, in.height};
    settings_ = settings;
    pyramid_ = plan_pyramid(frame_size_, settings);
    if (network != network_) upload_weights(network);
    convert_input(as_sensor_counts(in));
    normalize_exposure();
    run_network();
  }

  std::span<const Candidate> get_candidates() const override {
    return {candidates_.data(), *candidate_count_.data()};
  }

  std::vector<Face> get_faces() const override {
    return select_faces(get_candidates(), pyramid_.levels[0].size, frame_size_, settings_);
  }

 private:
  void upload_weights(const std::shared_ptr<const Network>& network) {
    network_ = nullptr;
    std::vector<Scalar> converted;
    for (const float weight : network->weights) converted.push_back(to_scalar(weight));
    const Topology& topology = network->topology;
    for (const Layer& layer : std::span(topology.layers, topology.stage_ends[topology.stage_count - 1])) {
      const int offset = layer.weight_offset + layer.output_channel_count;
      for (int output = 0; output < layer.output_channel_count; ++output) {
        for (int input = 0; input < layer.input_channel_count; ++input) {
          converted[offset + get_matrix_index(layer, output, input)] =
              to_scalar(network->weights[offset + output * layer.input_channel_count + input]);
        }
      }
    }
    weights_.assign(converted);
    network_ = network;
  }

  void convert_input(const FrameView& in) {
    const auto [size, padded_size, first_macroblock] = pyramid_.levels[0];
    const Orientation& orientation = settings_.orientation;
    const int plane_size = padded_size.width * padded_size.height;
    const Point upright_step{orientation.is_flipped_horizontally ? -1 : 1,
                             orientation.is_flipped_vertically ? -padded_size.width : padded_size.width};
    const Point origin{orientation.is_flipped_horizontally ? size.width - 1 : 0,
                       orientation.is_flipped_vertically ? size.height - 1 : 0};
    const Size unrotated_size = orientation.is_transposed ? Size{size.height, size.width} : size;
    const ImageView image = get_progressive_image(in);
    const InputKernel kernel{
        .resamplers = {make_resampler(image, 0, unrotated_size), make_resampler(image, 1, unrotated_size)},
        .to_rgb = get_codes_to_rgb(in.format, in.color),
        .sdr_converter = SdrConverter::make(in.color),
        .size = unrotated_size,
        .origin = input_.reserve(3 * static_cast<size_t>(plane_size)) +
                  pyramid_.get_index(0, 0, origin.x, origin.y),
        .step = orientation.is_transposed ? Point{upright_step.y, upright_step.x} : upright_step,
        .plane_size = plane_size};
    launch_kernel(executor_, kernel, kernel.get_tile_count());
  }

  void normalize_exposure() {
    ExposureKernel kernel{.pyramid = pyramid_,
                          .input = input_.data(),
                          .output = images_.reserve(static_cast<size_t>(pyramid_.macroblock_count) *
                                                    Pyramid::kValuesPerMacroblock),
                          .statistics = nullptr,
                          .corrections = nullptr};
    kernel.statistics = statistics_.reserve(kernel.get_cell_count());
    kernel.corrections = corrections_.reserve(kernel.get_cell_count());
    launch_cooperative_kernel(executor_, kernel, kernel.get_tile_count());
  }

  void run_network() {
    const Topology& topology = network_->topology;
    NetworkKernel kernel{.topology = topology,
                         .pyramid = pyramid_,
                         .images = images_.data(),
                         .weights = weights_.data(),
                         .workspace = workspace_.reserve(static_cast<size_t>(pyramid_.macroblock_count) *
                                                         topology.workspace_values_per_macroblock),
                         .threshold = static_cast<float>(settings_.threshold),
                         .candidate_counter = candidate_counter_.reserve(1),
                         .candidates = nullptr,
                         .candidate_count = candidate_count_.data()};
    kernel.candidates = candidates_.reserve(kernel.get_anchor_count());
    int max_tile_count = 0;
    for (int stage = 0; stage < topology.stage_count; ++stage)
      max_tile_count = max(max_tile_count, kernel.get_tile_count(stage));
    launch_cooperative_kernel(executor_, kernel, max_tile_count);
  }

  Executor& executor_;
  std::shared_ptr<const Network> network_;  // Whose weights are in weights_
  // Of the last frame.
  Size frame_size_{};
  Settings settings_;
  Pyramid pyramid_{};

  Buffer<Scalar> weights_{executor_}, workspace_{executor_};
  Buffer<float> input_{executor_}, images_{executor_};
  Buffer<ExposureKernel::CellStatistics> statistics_{executor_};
  Buffer<ExposureKernel::Correction> corrections_{executor_};
  Buffer<uint32_t> candidate_counter_{executor_};
  Buffer<Candidate> candidates_{executor_, MemorySpace::kPinnedHost};
  Buffer<uint32_t> candidate_count_{executor_, MemorySpace::kPinnedHost};
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::facedetect

CF_DEFINE_OPERATION(FaceDetect, facedetect::FaceDetectOperation)
