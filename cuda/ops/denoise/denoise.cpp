#include "ops/denoise/denoise.h"

#include "ops/denoise/conversion_kernels.h"
#include "ops/denoise/motion_kernel.h"
#include "ops/denoise/noise_kernel.h"
#include "ops/denoise/spatial_kernel.h"
#include "ops/denoise/temporal_kernel.h"
#include "temporal/history.h"

namespace cudafilters::CF_TARGET::denoise {
namespace {

class Denoiser : public Denoise {
 public:
  explicit Denoiser(Executor& executor) : executor_(executor) {}

  void process(const FrameView& in, const FrameView& out, const Settings& settings, FrameTime time) override {
    const PixelFormat& format = in.format;
    const HistoryKey key{.frame_size = {in.width, in.height},
                         .chroma_size = {in.get_column_count(1), in.get_row_count(1)},
                         .model = format.model};
    constexpr int kMaxFrameCount = 1000;
    history_frame_count_ =
        history_.advance(key, time).reset_history ? 0 : min(history_frame_count_ + 1, kMaxFrameCount);
    const WorkingImage image = advance_working_image(in);
    const auto noise_levels = noise_levels_.advance(3);
    const auto noise_factor = static_cast<float>(max(settings.strength, 1.0));
    const auto denoised_weight = static_cast<float>(min(settings.strength, 1.0));

    const UnpackKernel unpack{{.frame = in, .image = image}};
    launch_kernel(executor_, unpack, unpack.get_tile_count());
    const MotionField field = estimate_motion(image.planes[0], noise_levels.previous);
    estimate_noise(image, field, format, settings, noise_levels);
    const TemporalKernel temporal{.image = image,
                                  .field = field,
                                  .noise_levels = noise_levels.current,
                                  .noise_factor = noise_factor,
                                  .has_history = history_frame_count_ > 0};
    launch_kernel(executor_, temporal, temporal.tiling.get_tile_count());
    const SpatialKernel spatial{.image = image,
                                .noise_levels = noise_levels.current,
                                .noise_factor = noise_factor,
                                .denoised_weight = denoised_weight};
    launch_kernel(executor_, spatial, spatial.tiling.get_tile_count());
    const PackKernel pack{{.frame = out, .image = image}, noise_levels.current, denoised_weight};
    launch_kernel(executor_, pack, pack.get_tile_count());
  }

 private:
  struct HistoryKey {
    Size frame_size, chroma_size;
    ColorModel model;

    bool operator==(const HistoryKey&) const = default;
  };

  // Planes are padded to whole pixel groups.
  WorkingImage advance_working_image(const ImageView& frame) {
    constexpr int kRowAlignment = 32;
    WorkingImage image{.color_plane_count = min(frame.format.components, 3), .planes = {}};
    size_t offsets[5] = {};
    for (int c = 0; c < frame.format.components; ++c) {
      WorkingPlane& plane = image.planes[c];
      plane.width = frame.get_column_count(c);
      plane.height = frame.get_row_count(c);
      plane.stride = round_up(plane.width, kRowAlignment);
      plane.shift_x = frame.format.get_shift_x(c);
      plane.shift_y = frame.format.get_shift_y(c);
      offsets[c + 1] =
          offsets[c] + static_cast<size_t>(plane.stride) * round_up(plane.height, Group::kHeight);
    }
    uint16_t* samples = samples_.reserve_initialized(offsets[frame.format.components]);
    const auto history = history_words_.advance(offsets[image.color_plane_count]);
    for (int c = 0; c < frame.format.components; ++c) image.planes[c].samples = samples + offsets[c];
    for (int c = 0; c < image.color_plane_count; ++c) {
      image.planes[c].history = history.current + offsets[c];
      image.planes[c].previous_history = history.previous + offsets[c];
    }
    return image;
  }

  MotionField estimate_motion(const WorkingPlane& luma, const NoiseLevel* previous_noise_level) {
    const int column_count = ceil_div(luma.width, MotionField::kBlockSide);
    const int row_count = ceil_div(luma.height, MotionField::kBlockSide);
    const size_t vector_count = static_cast<size_t>(column_count) * row_count;
    const auto vectors = motion_vectors_.advance(vector_count);
    const MotionKernel kernel{.luma = luma,
                              .field = {column_count, row_count, vectors.current},
                              .previous_field = {column_count, row_count, vectors.previous},
                              .previous_noise_level = previous_noise_level};
    if (history_frame_count_ == 0) {
      executor_.memset_zero_async(vectors.current, vector_count * sizeof(MotionVector));
    } else {
      launch_kernel(executor_, kernel, kernel.get_tile_count());
    }
    return kernel.field;
  }

  void estimate_noise(const WorkingImage& image, const MotionField& field, const PixelFormat& format,
                      const Settings& settings, DoubleBuffer<NoiseLevel>::Pair levels) {
    NoiseKernel kernel{.image = image,
                       .field = field,
                       .history_frame_count = history_frame_count_,
                       .code_size = get_sample_scale(format),
                       .fixed_deviations = {},
                       .patches = patches_.reserve(size_t{3} * NoiseKernel::kPatchCount),
                       .previous_levels = levels.previous,
                       .levels = levels.current};
    for (int c = 0; c < 3; ++c) {
      kernel.fixed_deviations[c] = static_cast<float>(256 * settings.noise) *
                                   (format.model == ColorModel::kRgb ? kOpponentNoiseGains[c] : 1);
    }
    launch_cooperative_kernel(executor_, kernel, kernel.get_tile_count());
  }

  Executor& executor_;
  HistoryTracker<HistoryKey> history_;
  int history_frame_count_ = 0;
  Buffer<uint16_t> samples_{executor_};
  DoubleBuffer<uint32_t> history_words_{executor_};
  DoubleBuffer<MotionVector> motion_vectors_{executor_};
  Buffer<PatchNoise> patches_{executor_};
  DoubleBuffer<NoiseLevel> noise_levels_{executor_};
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::denoise

CF_DEFINE_OPERATION(Denoise, denoise::Denoiser)
