#include "npp_peer.h"

#ifdef CF_HAVE_NPP
#include <nppi_color_conversion.h>
#include <nppi_filtering_functions.h>
#include <nppi_statistics_functions.h>

#include <numeric>
#endif

namespace cudafilters::bench {

#ifdef CF_HAVE_NPP

namespace {

NppStreamContext get_npp_context(Executor& executor) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, 0), "query the GPU");
  NppStreamContext context{};
  context.hStream = static_cast<CudaExecutor&>(executor).stream();
  context.nMultiProcessorCount = properties.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = properties.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = properties.maxThreadsPerBlock;
  context.nSharedMemPerBlock = properties.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = properties.major;
  context.nCudaDevAttrComputeCapabilityMinor = properties.minor;
  return context;
}

void check_npp(NppStatus status) {
  if (status < 0) throw Error("NPP failed with status " + std::to_string(status));
}

}  // namespace

std::optional<double> measure_npp_equalize_us(Executor& executor, const FrameRing& in, const FrameRing& out) {
  if (executor.backend() != Backend::kCuda) return std::nullopt;
  const NppStreamContext context = get_npp_context(executor);
  const NppiSize size{in[0].width, in[0].height};
  size_t workspace_bytes = 0;
  check_npp(nppiHistogramEvenGetBufferSize_8u_C1R_Ctx(size, 257, &workspace_bytes, context));
  Buffer<Npp8u> workspace(executor);
  Buffer<Npp32s> histogram(executor);
  Buffer<Npp8u> lut(executor);
  workspace.reserve(workspace_bytes);
  histogram.reserve(256);
  lut.reserve_and_zero(256);
  return measure_median_us(executor, [&](int i) {
    const Plane& source = in[i].plane[0];
    const Plane& destination = out[i].plane[0];
    check_npp(nppiHistogramEven_8u_C1R_Ctx(source.data, source.stride, size, histogram.data(), 257, 0, 256,
                                           workspace.data(), context));
    check_npp(nppiLUTPalette_8u_C1R_Ctx(source.data, source.stride, destination.data, destination.stride,
                                        size, lut.data(), 8, context));
  });
}

std::optional<double> measure_npp_gaussian_us(Executor& executor, const FrameRing& in, const FrameRing& out,
                                              double sigma) {
  if (executor.backend() != Backend::kCuda) return std::nullopt;
  const NppStreamContext context = get_npp_context(executor);
  const NppiSize size{in[0].width, in[0].height};
  const int radius = static_cast<int>(std::ceil(3 * sigma));
  std::vector<float> weights;
  for (int n = -radius; n <= radius; ++n)
    weights.push_back(static_cast<float>(std::exp(-n * n / (2 * sigma * sigma))));
  const float sum = std::accumulate(weights.begin(), weights.end(), 0.0F);
  for (float& weight : weights) weight /= sum;
  Buffer<float> taps(executor);
  taps.assign(weights);
  FrameBuffer intermediate_frame(executor);
  const Plane intermediate = intermediate_frame.allocate_like(in[0]).plane[0];
  const bool is_gray = in[0].format.components == 1;
  const auto run_filter = [&](auto filter, const Plane& source, const Plane& destination) {
    check_npp(filter(source.data, source.stride, size, {0, 0}, destination.data, destination.stride, size,
                     taps.data(), 2 * radius + 1, radius, NPP_BORDER_REPLICATE, context));
  };
  return measure_median_us(executor, [&](int i) {
    run_filter(is_gray ? nppiFilterRowBorder32f_8u_C1R_Ctx : nppiFilterRowBorder32f_8u_C4R_Ctx,
               in[i].plane[0], intermediate);
    run_filter(is_gray ? nppiFilterColumnBorder32f_8u_C1R_Ctx : nppiFilterColumnBorder32f_8u_C4R_Ctx,
               intermediate, out[i].plane[0]);
  });
}

#else

std::optional<double> measure_npp_equalize_us(Executor& /*executor*/, const FrameRing& /*in*/,
                                              const FrameRing& /*out*/) {
  return std::nullopt;
}
std::optional<double> measure_npp_gaussian_us(Executor& /*executor*/, const FrameRing& /*in*/,
                                              const FrameRing& /*out*/, double /*sigma*/) {
  return std::nullopt;
}

#endif

}  // namespace cudafilters::bench
