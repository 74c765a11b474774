// Times each operation on frames that are already in the executor's memory.
#include <format>
#include <future>
#include <iostream>
#include <regex>

#include "command_line.h"
#include "inputs.h"
#include "npp_peer.h"
#include "reference/reference.h"
#include "runner.h"
#include "runtime/cpu_executor.h"
#include "support/noise.h"

namespace cudafilters::bench {
namespace {

using test::ComponentSamples;

constexpr FrameTime kFirstFrame{kSecond / 30, true};

using ProcessFunction = std::function<void(const FrameView& in, const FrameView& out, FrameTime time)>;

struct Case {
  std::string name;
  std::function<std::vector<Picture>()> make_inputs;
  const char* out_format = nullptr;  // Null for the input's format
  std::optional<Size> out_size;      // Empty for the input's size
  double moved_fraction = 1;  // The fraction of the input's and output's bytes that the operation must access
  // Creates the operation, and returns a function that owns and calls it.
  std::function<ProcessFunction(Executor&)> create_operation;
  // Returns the maximum difference between `out` and the reference, in 8-bit code values. May be null.
  std::function<double(const Picture& in, const Picture& out)> compute_error;
  // Returns the peer's time in microseconds. May be null.
  std::function<std::optional<double>(Executor&, const FrameRing& in, const FrameRing& out)> measure_peer;
};

auto make_still_inputs(Content content, const char* format, Size size) {
  return [=] { return std::vector{get_input_picture(content, format, size)}; };
}

// The frames pan right and back by 2 pixels per frame.
auto make_panning_inputs(const char* format, Size size) {
  return [=] {
    std::vector<Picture> frames;
    for (const int shift : {0, 2, 4, 2})
      frames.push_back(get_input_picture(Content::kPhoto, format, size, shift));
    return frames;
  };
}

template <class Operation>
auto make_operation_factory(typename Operation::Settings settings) {
  return [=](Executor& executor) {
    return [=, operation = std::shared_ptr(create<Operation>(executor))](
               const FrameView& in, const FrameView& out, FrameTime time) {
      operation->process(in, out, settings, time);
    };
  };
}

Case make_tonemap_case(const std::string& variant, const char* format, const char* out_format, Size size,
                       ToneMap::Settings settings = {}) {
  const auto compute_error = [=](const Picture& in, const Picture& out) {
    return compute_error_stats(out, reference::tonemap(in, out.get_layout(), settings)).max_error;
  };
  return {.name = make_row_name("tonemap " + variant, format, size),
          .make_inputs = make_still_inputs(Content::kHdr, format, size),
          .out_format = out_format,
          .create_operation = make_operation_factory<ToneMap>(settings),
          .compute_error = settings.detail > 0 ? nullptr : std::function(compute_error)};
}

Case make_scaled_tonemap_case(Size out_size) {
  Case result = make_tonemap_case(std::format("to {}p", out_size.height), "P010_10LE", "NV12", k4K);
  result.out_size = out_size;
  result.compute_error = nullptr;
  return result;
}

// The curves are the identity, in the form of profile 5 or of profile 8.4, so the reference still applies.
Case make_dolby_vision_case(bool is_mmr) {
  static DolbyVision mappings[2];
  DolbyVision& mapping = mappings[is_mmr ? 1 : 0];
  mapping = {
      .to_signal = get_codes_to_rgb(get_pixel_format("P010_10LE"), test::get_hdr_colorimetry("P010_10LE")),
      .to_bt2020 = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
  for (int c = 0; c < 3; ++c) {
    mapping.to_signal.row[c] = mapping.to_signal.row[c] * 1023;
    mapping.curves[c] = {.piece_count = 1, .pivots = {0, 1}, .pieces = {{.is_mmr = is_mmr && c > 0}}};
    mapping.curves[c].pieces[0].coefficients[0][is_mmr ? c : 0] = 1;
  }
  return make_tonemap_case(is_mmr ? "Dolby Vision 8.4" : "Dolby Vision 5", "P010_10LE", "NV12", k4K,
                           {.dolby_vision = &mapping});
}

Case make_histeq_case(const std::string& variant, Content content, const char* format, Size size,
                      HistEq::Settings settings = {}) {
  const auto compute_error = [=](const Picture& in, const Picture& out) {
    return compute_error_stats(out, content == Content::kFlat
                                        ? in.get_samples()
                                        : reference::histeq(in, out.get_layout(), settings))
        .max_error;
  };
  const bool has_peer = settings.method == HistEq::Method::kGlobal && std::string_view(format) == "GRAY8";
  return {.name = make_row_name("histeq " + variant, format, size),
          .make_inputs = make_still_inputs(content, format, size),
          .create_operation = make_operation_factory<HistEq>(settings),
          .compute_error = compute_error,
          .measure_peer = has_peer ? measure_npp_equalize_us : nullptr};
}

// Each frame has its own noise. The picture pans right and back by `speed` pixels per frame.
Case make_denoise_case(const std::string& variant, const char* format, Size size, int speed) {
  const auto make_inputs = [=] {
    std::vector<Picture> frames;
    for (const int step : {0, 1, 2, 1}) {
      frames.push_back(test::add_noise(get_input_picture(Content::kPhoto, format, size, speed * step), 5,
                                       static_cast<int>(frames.size())));
    }
    return frames;
  };
  return {.name = make_row_name("denoise " + variant, format, size),
          .make_inputs = make_inputs,
          .create_operation = make_operation_factory<Denoise>({})};
}

Case make_blur_case(const std::string& variant, const char* format, Size size, Blur::Settings settings,
                    const std::vector<Rect>& regions = {}) {
  const auto create_operation = [=](Executor& executor) {
    return [=, operation = std::shared_ptr(create<Blur>(executor))](const FrameView& in, const FrameView& out,
                                                                    FrameTime /*time*/) {
      const bool is_in_place = settings.region_mode == Blur::RegionMode::kInside;
      operation->process(is_in_place ? out : in, out, settings, regions);
    };
  };
  // The reference is slow, so only the top-left 256x256 pixels are compared.
  const auto compute_error = [=](const Picture& in, const Picture& out) {
    const auto crop_corner = [&](const Picture& frame, int side) {
      Picture cropped(format, min(side, size.width), min(side, size.height));
      return cropped.set_samples(reference::subsample(
          cropped.get_layout(), [&](int x, int y) { return reference::get_pixel_codes(frame, x, y); },
          nullptr));
    };
    const Picture actual = crop_corner(out, 256);
    const ComponentSamples expected =
        reference::blur(crop_corner(in, 256 + 2 * static_cast<int>(5 * settings.sigma)), settings, regions);
    ComponentSamples cropped_expected;
    for (int c = 0; c < actual.format().components; ++c) {
      cropped_expected.push_back(test::Channel::generate(actual.get_layout().get_column_count(c),
                                                         actual.get_layout().get_row_count(c),
                                                         [&](int x, int y) { return expected[c].at(x, y); }));
    }
    return compute_error_stats(actual, cropped_expected).max_error;
  };
  const auto measure_peer = [=](Executor& executor, const FrameRing& in, const FrameRing& out) {
    return measure_npp_gaussian_us(executor, in, out, settings.sigma);
  };
  const bool has_peer = variant.starts_with("sigma") &&
                        (std::string_view(format) == "GRAY8" || std::string_view(format) == "RGBA");
  return {.name = make_row_name("blur " + variant, format, size),
          .make_inputs = make_still_inputs(Content::kPhoto, format, size),
          .create_operation = create_operation,
          .compute_error =
              settings.region_mode == Blur::RegionMode::kInside ? nullptr : std::function(compute_error),
          .measure_peer = has_peer ? std::function(measure_peer) : nullptr};
}

Case make_saliency_case(const std::string& variant, const char* format, Size size,
                        Saliency::Settings settings) {
  const bool is_map_output = settings.output == Saliency::Output::kMap;
  const auto compute_error = [=](const Picture& in, const Picture& out) {
    const test::Channel map = reference::saliency(in, nullptr, settings);
    return compute_error_stats(out, reference::encode(
                                        out.get_layout(),
                                        [&](int x, int y) { return test::make_gray(map.at(x, y)); }, nullptr))
        .max_error;
  };
  return {.name = make_row_name("saliency " + variant, format, size),
          .make_inputs = make_panning_inputs(format, size),
          .moved_fraction = settings.output == Saliency::Output::kPassthrough ? 0.5 : 1,
          .create_operation = make_operation_factory<Saliency>(settings),
          .compute_error = is_map_output ? std::function(compute_error) : nullptr};
}

Case make_blend_case(const std::string& variant, const char* format, Size size, Size patch_size,
                     bool is_warm_start, const std::function<bool(int, int)>& is_in_mask) {
  const Blend::Settings settings{.xpos = (size.width - patch_size.width) / 2,
                                 .ypos = (size.height - patch_size.height) / 2};
  const auto get_patch = [=] { return make_patch(patch_size, is_in_mask); };
  const auto create_operation = [=](Executor& executor) {
    const auto device_patch = std::make_shared<test::DevicePicture>(executor, get_patch());
    return [=, operation = std::shared_ptr(create<Blend>(executor))](const FrameView& in,
                                                                     const FrameView& out, FrameTime time) {
      operation->process(in, out, {.patch = {{device_patch->view(), is_warm_start}}}, settings,
                         is_warm_start ? time : kFirstFrame);
    };
  };
  const auto compute_error = [=](const Picture& in, const Picture& out) {
    return compute_error_stats(out, reference::blend(in, get_patch(), settings)).max_error;
  };
  return {.name = make_row_name("blend " + variant + (is_warm_start ? " warm" : " cold"), format, size),
          .make_inputs = make_panning_inputs(format, size),
          .moved_fraction = 1.5 * patch_size.width * patch_size.height / size.width / size.height,
          .create_operation = create_operation,
          .compute_error = patch_size.width <= 512 ? std::function(compute_error) : nullptr};
}

Case make_inpainting_case(const char* format, Size size, const Rect& region) {
  const auto create_operation = [=](Executor& executor) {
    return [=, operation = std::shared_ptr(create<Blend>(executor))](const FrameView& in,
                                                                     const FrameView& out, FrameTime time) {
      operation->process(in, out, {.regions = {&region, 1}}, {.mode = Blend::Mode::kInpaint}, time);
    };
  };
  const auto compute_error = [=](const Picture& in, const Picture& out) {
    return compute_error_stats(out,
                               reference::inpaint(in, [&](int x, int y) { return region.contains(x, y); }))
        .max_error;
  };
  return {.name = make_row_name(std::format("blend inpaint {}x{} warm", region.width, region.height), format,
                                size),
          .make_inputs = make_panning_inputs(format, size),
          .moved_fraction = 1.0 * region.width * region.height / size.width / size.height,
          .create_operation = create_operation,
          .compute_error = compute_error};
}

std::vector<Case> get_all_cases() {
  std::vector<Case> cases;
  for (const Size size : {k4K, k1080p, k480p})
    cases.push_back(make_tonemap_case("spline", "P010_10LE", "NV12", size));
  cases.push_back(make_tonemap_case("spline", "I420_10LE", "I420", k4K));
  for (const Size size : {k1080p, Size{1280, 720}}) cases.push_back(make_scaled_tonemap_case(size));
  cases.push_back(make_dolby_vision_case(/*is_mmr=*/false));
  cases.push_back(make_dolby_vision_case(/*is_mmr=*/true));
  for (const char* format : {"P010_10LE", "I420_10LE"})
    cases.push_back(make_tonemap_case("bt2390", format, get_8bit_format(get_pixel_format(format)).name, k4K,
                                      {.method = ToneMap::Method::kBt2390}));
  cases.push_back(make_tonemap_case("fixed peak", "P010_10LE", "NV12", k4K, {.source_peak = 1000}));
  cases.push_back(make_tonemap_case("to RGBA", "P010_10LE", "RGBA", k4K));
  cases.push_back(make_tonemap_case("detail", "P010_10LE", "NV12", k4K, {.detail = 0.5}));
  cases.push_back(
      make_tonemap_case("histogram", "P010_10LE", "NV12", k4K, {.method = ToneMap::Method::kHistogram}));
  cases.push_back(make_tonemap_case("ward", "P010_10LE", "NV12", k4K, {.method = ToneMap::Method::kWard}));

  for (const auto& [name, method] :
       {std::pair{"global", HistEq::Method::kGlobal}, {"clahe", HistEq::Method::kClahe}}) {
    for (const Size size : {k4K, k1080p, k480p})
      cases.push_back(make_histeq_case(name, Content::kPhoto, "GRAY8", size, {.method = method}));
    cases.push_back(
        make_histeq_case(std::string(name) + " dark", Content::kDark, "GRAY8", k4K, {.method = method}));
    cases.push_back(
        make_histeq_case(std::string(name) + " flat", Content::kFlat, "GRAY8", k4K, {.method = method}));
  }
  for (const char* format : {"GRAY16_LE", "P010_10LE", "YUY2", "RGBA"})
    cases.push_back(make_histeq_case("clahe", Content::kPhoto, format, k4K));
  for (const Size size : {k4K, Size{640, 512}})
    cases.push_back(make_histeq_case("clahe thermal", Content::kThermal, "GRAY16_LE", size));
  cases.push_back(make_histeq_case("clahe separate", Content::kPhoto, "NV12", k4K,
                                   {.channels = HistEq::Channels::kSeparate}));
  cases.push_back(make_histeq_case("linear thermal", Content::kThermal, "GRAY16_LE", {640, 512},
                                   {.method = HistEq::Method::kLinear}));
  for (const auto& [name, settings] :
       {std::pair{"inferno", HistEq::Settings{.palette = HistEq::Palette::kInferno}},
        {"detail", {.detail = 0.5}},
        {"destripe", {.destripe = true}}}) {
    cases.push_back(make_histeq_case(std::string("thermal ") + name, Content::kThermal, "GRAY16_LE",
                                     {640, 512}, settings));
    cases.back().out_format = settings.palette == HistEq::Palette::kInferno ? "RGBA" : nullptr;
    cases.back().compute_error = nullptr;  // reference::histeq() omits these stages
  }
  for (const char* format : {"NV12", "RGBA"}) {
    cases.push_back(
        make_histeq_case("low-light", Content::kDark, format, k1080p, {.method = HistEq::Method::kLowLight}));
    cases.push_back(make_denoise_case("static", format, k1080p, 0));
    cases.push_back(make_denoise_case("panning", format, k1080p, 2));
  }

  for (const char* format : {"RGBA", "GRAY8"}) {
    for (const int sigma : {1, 2, 5, 10, 50})
      cases.push_back(make_blur_case("sigma " + std::to_string(sigma), format, k4K, {.sigma = 1.0 * sigma}));
  }

  for (const Size size : {k4K, k1080p, k480p}) cases.push_back(make_blur_case("sigma 4", "NV12", size, {}));
  for (const char* format : {"P010_10LE", "YUY2", "RGB", "RGBA"})
    cases.push_back(make_blur_case("sigma 4", format, k4K, {}));
  cases.push_back(make_blur_case("sigma 8", "YUY2", k4K, {.sigma = 8}));
  cases.push_back(make_blur_case("sigma 20", "NV12", k4K, {.sigma = 20}));
  cases.push_back(make_blur_case("exponential", "NV12", k4K, {.method = Blur::Method::kExponential}));
  cases.push_back(
      make_blur_case("exponential 20", "NV12", k4K, {.method = Blur::Method::kExponential, .sigma = 20}));
  cases.push_back(make_blur_case("sigma 20 by 2", "NV12", k4K, {.sigma = 20, .sigma_y = 2}));
  cases.push_back(make_blur_case("pixelate", "NV12", k4K, {.method = Blur::Method::kPixelate}));
  const std::vector<Rect> faces{{100, 100, 96, 96}, {1800, 900, 96, 96}, {3000, 400, 96, 96}};
  cases.push_back(
      make_blur_case("inside 3 faces", "NV12", k4K, {.region_mode = Blur::RegionMode::kInside}, faces));
  cases.push_back(
      make_blur_case("outside 3 faces", "NV12", k4K, {.region_mode = Blur::RegionMode::kOutside}, faces));
  for (const int sigma : {4, 20}) {
    cases.push_back(make_blur_case("outside a figure " + std::to_string(sigma), "NV12", k4K,
                                   {.sigma = 1.0 * sigma, .region_mode = Blur::RegionMode::kOutside},
                                   {{1300, 360, 1200, 1800}}));
  }

  for (const Size size : {k4K, k1080p}) {
    cases.push_back(make_saliency_case("regions", "NV12", size, {.output = Saliency::Output::kPassthrough}));
    cases.push_back(make_saliency_case("map", "NV12", size, {}));
    cases.push_back(make_saliency_case("overlay", "NV12", size, {.output = Saliency::Output::kOverlay}));
  }

  const auto is_in_disc_mask = [](int x, int y) { return test::is_in_disc(x, y, 255.5, 255.5, 256); };
  for (const bool is_warm_start : {false, true}) {
    for (const char* format : {"RGBA", "NV12"})
      cases.push_back(
          make_blend_case("disc 512", format, k1080p, {512, 512}, is_warm_start, is_in_disc_mask));
  }
  cases.push_back(make_blend_case("comb 512", "RGBA", k1080p, {512, 512}, false,
                                  [](int x, int y) { return y < 100 || x % 23 < 20; }));
  cases.push_back(make_blend_case("pinholes 512", "RGBA", k1080p, {512, 512}, false,
                                  [](int x, int y) { return test::hash_noise(x, y) > 0.0005; }));
  cases.push_back(make_blend_case("patch 1920x1080", "RGBA", k4K, k1080p, false,
                                  [](int /*x*/, int /*y*/) { return true; }));
  cases.push_back(make_inpainting_case("NV12", k1080p, {1600, 60, 240, 90}));
  return cases;
}

Picture make_output_picture(const Case& bench_case, const Picture& input) {
  const Size size = bench_case.out_size.value_or(Size{input.width(), input.height()});
  return bench_case.out_format == nullptr ? input : Picture(bench_case.out_format, size.width, size.height);
}

// Returns each case's maximum error on its first frame, or nullopt if it has no reference. The references run
// in parallel, and finish before this returns, so they do not disturb the timing.
std::vector<std::optional<double>> compute_max_errors(Executor& executor, const std::vector<Case>& cases) {
  std::vector<std::future<double>> futures(cases.size());
  for (size_t i = 0; i < cases.size(); ++i) {
    if (!cases[i].compute_error) continue;
    const Picture input = cases[i].make_inputs()[0];
    const test::DevicePicture in(executor, input);
    test::DevicePicture out(executor, make_output_picture(cases[i], input));
    const ProcessFunction process = cases[i].create_operation(executor);
    process(in.view(), out.view(), kFirstFrame);
    futures[i] = std::async(std::launch::async, cases[i].compute_error, input, out.download());
  }
  std::vector<std::optional<double>> max_errors;
  for (std::future<double>& future : futures)
    max_errors.push_back(future.valid() ? std::optional(future.get()) : std::nullopt);
  return max_errors;
}

Workload create_workload(Executor& executor, const Case& bench_case, std::optional<double> max_error) {
  const std::vector<Picture> inputs = bench_case.make_inputs();
  const Picture output = make_output_picture(bench_case, inputs[0]);
  const auto in = std::make_shared<FrameRing>(executor, inputs);
  const auto out = std::make_shared<FrameRing>(executor, std::span(&output, 1));
  const auto frame_bytes = static_cast<double>(inputs[0].bytes().size() + output.bytes().size());
  return {.call = [in, out, process = bench_case.create_operation(executor)](
                      int i) { process((*in)[i], (*out)[i], {}); },
          .floor_us =
              measure_copy_floor_us(executor, static_cast<size_t>(bench_case.moved_fraction * frame_bytes)),
          .peer_us = bench_case.measure_peer ? bench_case.measure_peer(executor, *in, *out) : std::nullopt,
          .max_error = max_error};
}

void run_benchmarks(bool uses_cpu, bool should_check, const std::regex& row_filter) {
  const std::unique_ptr<Executor> executor =
      uses_cpu ? std::make_unique<CpuExecutor>() : test::create_cuda_executor();
  std::cout << std::format("On the {}\n", uses_cpu ? "CPU" : "GPU");
  std::vector<Case> cases = get_all_cases();
  std::erase_if(cases,
                [&](const Case& bench_case) { return !std::regex_search(bench_case.name, row_filter); });
  std::vector<std::optional<double>> max_errors(cases.size());
  if (should_check) max_errors = compute_max_errors(*executor, cases);
  Runner runner(*executor);
  for (size_t i = 0; i < cases.size(); ++i)
    runner.add_benchmark(cases[i].name,
                         [&, i] { return create_workload(*executor, cases[i], max_errors[i]); });
  Runner::run_benchmarks("NPP");
}

}  // namespace
}  // namespace cudafilters::bench

int main(int argc, char** argv) {
  using namespace cudafilters;
  gboolean uses_cpu = FALSE;
  gboolean skips_check = FALSE;
  const bench::CommandLine command_line{
      .operand_syntax = "[REGEX]",
      .summary =
          "Times the operations whose row names match REGEX. Also accepts Google Benchmark's options, such "
          "as --benchmark_out=FILE.",
      .flags = {{"cpu", "Use the CPU even if a GPU is usable", &uses_cpu},
                {"no-check", "Do not compare the output with the references", &skips_check}},
      .parse_library_options = bench::parse_benchmark_options};
  return bench::run_main(argc, argv, command_line, [&](const std::string& pattern) {
    bench::run_benchmarks(uses_cpu || !test::get_gpu_unavailable_reason().empty(), !skips_check,
                          std::regex(pattern));
  });
}
