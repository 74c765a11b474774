#include "ops/denoise/denoise.h"

#include "elements/elements.h"

namespace cudafilters {
namespace {

class DenoiseFilter : public OperationFilter<Denoise> {
 public:
  using OperationFilter::OperationFilter;

  static std::vector<Property> build_properties() {
    return PropertyTable<Settings>()
        .add_double("strength", &Settings::strength, 0, 4,
                    "Up to 1, the interpolation weight between the input and the denoised frame; above 1, a "
                    "factor on the noise level")
        .add_double("noise", &Settings::noise, 0, 100,
                    "Standard deviation of the noise in 8-bit codes; 0 estimates it from the video")
        .build();
  }

  void process(const FrameView& in, const FrameView& out, const Frame& frame) override {
    get_operation().process(in, out, get_settings(), frame.time);
  }

 private:
  AccessRegion get_access_region(const Frame& frame, Settings& settings) override {
    return Denoise::get_access_region(frame.in.descriptor, settings);
  }
};

}  // namespace

const ElementInfo kDenoiseElement{
    .name = "cudadenoise",
    .type_name = "GstCudaDenoise",
    .long_name = "CUDA denoiser",
    .description = "Removes camera noise with a motion-compensated temporal filter and a spatial filter",
    .build_properties = DenoiseFilter::build_properties,
    .create_filter = create_filter<DenoiseFilter>,
};

}  // namespace cudafilters
