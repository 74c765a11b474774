// The steps before the tone curve: scaling, and Dolby Vision's reshaping.
#pragma once

#include "ops/tonemap/reshape_kernel.h"
#include "ops/tonemap/tonemap.h"

namespace cudafilters::CF_TARGET::tonemap {

class SourcePreparer {
 public:
  explicit SourcePreparer(Executor& executor) : executor_(executor) {}

  void scale(const FrameView& in, const FrameView& out, const ToneMap::Settings& settings) {
    resample_->process(in, out, settings.scaling);
  }

  // Returns a frame of the size of `out`, which is `in` if neither step applies. It is valid until the next
  // call.
  FrameView prepare(FrameView in, const FrameView& out, const ToneMap::Settings& settings) {
    // Interpolating chroma here gives the output all the chroma resolution that it can hold.
    const bool keeps_format = in.format.chroma_shift_x == 0 || (in.format.is_420() && out.format.is_420());
    if (settings.needs_scaling(in, out) || (settings.dolby_vision != nullptr && !keeps_format)) {
      FrameView scaled = in;
      scaled.width = out.width;
      scaled.height = out.height;
      if (!keeps_format) scaled.format = get_444_format(in.format.depth);
      scaled = scaled_frame_.allocate_like(scaled);
      scale(in, scaled, settings);
      in = scaled;
    }
    if (settings.dolby_vision == nullptr) return in;
    return in.format.is_420() ? reshape<true>(in, *settings.dolby_vision)
                              : reshape<false>(in, *settings.dolby_vision);
  }

 private:
  static const PixelFormat& get_444_format(int depth) {
    return get_pixel_format(depth == 8    ? "Y444"
                            : depth == 10 ? "Y444_10LE"
                            : depth == 12 ? "Y444_12LE"
                                          : "Y444_16LE");
  }

  template <bool k420>
  FrameView reshape(const FrameView& in, const DolbyVision& dolby_vision) {
    using KernelType = ReshapeKernel<k420>;
    using Group = KernelType::Group;
    FrameView out = in;
    out.format = get_pixel_format(k420 ? "P016_LE" : "Y444_16LE");
    out.color.transfer = TransferFunction::kPq;
    out.color.primaries = kBt2020Primaries;
    out = reshaped_frame_.allocate_like(out);
    const auto [paired_in, paired_out] = pair_field_rows(in, out);
    const Size groups{Group::get_column_count(in), Group::get_row_count(in)};
    const int part_count = min(get_max_resident_blocks<KernelType>(executor_),
                               ceil_div(groups.width * groups.height, KernelType::kThreads));
    // Decoders and converters change the bit depth by shifting.
    const KernelType kernel{
        .in = paired_in,
        .out = paired_out,
        .input_scale = std::ldexp(1.0F / 1023, 10 - in.format.depth),
        .curves = {dolby_vision.curves[0], dolby_vision.curves[1], dolby_vision.curves[2]},
        .partition = {groups, part_count}};
    launch_kernel(executor_, kernel, part_count);
    return out;
  }

  Executor& executor_;
  std::unique_ptr<Resample> resample_ = create_on<Resample, kBackend>(executor_);
  FrameBuffer scaled_frame_{executor_}, reshaped_frame_{executor_};
};

}  // namespace cudafilters::CF_TARGET::tonemap
