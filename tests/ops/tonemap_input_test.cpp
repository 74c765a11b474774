// Scaling, ICtCp and Dolby Vision.
#include "ops/tonemap_fixture.h"

namespace cudafilters::test::tonemap_test {
namespace {

class ToneMapInputTest : public ToneMapTest {
 protected:
  Picture run_scaled(const Picture& in, const char* format, Size size, const Settings& settings) {
    const DevicePicture source(executor(), in);
    DevicePicture target(executor(), Picture(format, size.width, size.height));
    operation().process(source.view(), target.view(), settings, kFirstFrame);
    return target.download();
  }
};
CF_INSTANTIATE_FOR_EXECUTORS(ToneMapInputTest);

// Smooth, so that a frame of any size samples the same picture. `u` and `v` go from 0 to 1.
Rgb get_smooth_signal(double u, double v) {
  return {0.45 + 0.1 * std::sin(9 * u), 0.45 + 0.08 * std::cos(7 * v), 0.4 + 0.1 * std::sin(8 * u + 5 * v)};
}

// Returns get_codes(u, v) at each sample's position, with chroma on the left pixel of its pair.
Picture sample_codes(Picture picture, const std::function<Rgb(double, double)>& get_codes) {
  ComponentSamples samples;
  for (int c = 0; c < 3; ++c) {
    const FrameView& layout = picture.get_layout();
    samples.push_back(
        Channel::generate(layout.get_column_count(c), layout.get_row_count(c), [&](int x, int y) {
          return get_codes(((x << layout.format.get_shift_x(c)) + 0.5) / layout.width,
                           (y + 0.5) * (1 << layout.format.get_shift_y(c)) / layout.height)[c];
        }));
  }
  return picture.set_samples(samples);
}

Picture make_smooth_picture(const char* format, Size size, const Colorimetry& color) {
  const Picture blank(format, size.width, size.height, color);
  return sample_codes(blank, [&](double u, double v) {
    return reference::to_codes(blank.get_layout(), get_smooth_signal(u, v));
  });
}

TEST_P(ToneMapInputTest, ScalingMatchesThePictureSampledAtTheOutputSize) {
  const Settings settings{.source_peak = 600, .dither = false};
  for (const Colorimetry& color : {get_hdr_colorimetry("P010_10LE"), get_sdr_colorimetry("P010_10LE")}) {
    const Picture in = make_smooth_picture("P016_LE", {480, 270}, color);
    for (const auto& [format, sampled_format] :
         {std::pair{"NV12", "P016_LE"}, {"P016_LE", "P016_LE"}, {"Y444", "Y444_16LE"}}) {
      const Picture out = run_scaled(in, format, {160, 90}, settings);
      const Picture sampled = make_smooth_picture(sampled_format, {160, 90}, color);
      EXPECT_LT(compute_error_stats(out, reference::tonemap(sampled, out.get_layout(), settings)).mean_error,
                0.3)
          << format;
    }
  }
}

Rgb multiply_rows(const std::array<Rgb, 3>& rows, const Rgb& vector, double scale) {
  Rgb product{};
  for (int i = 0; i < 9; ++i) product[i / 3] += rows[i / 3][i % 3] * vector[i % 3] * scale;
  return product;
}

// The forward conversion of BT.2100, table 7.
TEST_P(ToneMapInputTest, IctcpMatchesTheSamePictureInYCbCr) {
  for (const TransferFunction transfer : {TransferFunction::kPq, TransferFunction::kHlg}) {
    const bool is_pq = transfer == TransferFunction::kPq;
    const Colorimetry color = get_hdr_colorimetry("Y444_16LE", transfer);
    const Picture ictcp = sample_codes(Picture("Y444_16LE", 96, 64, color), [&](double u, double v) {
      const Rgb linear = reference::transform_channels(get_smooth_signal(u, v),
                                                       [&](double s) { return to_linear(transfer, s); });
      const Rgb lms = reference::transform_channels(
          multiply_rows({{{1688, 2146, 262}, {683, 2951, 462}, {99, 309, 3688}}}, linear, 1.0 / 4096),
          [&](double value) { return from_linear(transfer, value); });
      const Rgb itp = multiply_rows({{{2048, 2048, 0},
                                      is_pq ? Rgb{6610, -13613, 7003} : Rgb{3625, -7465, 3840},
                                      is_pq ? Rgb{17933, -17390, -543} : Rgb{9500, -9212, -288}}},
                                    lms, 1.0 / 4096);
      return Rgb{256 * (16 + 219 * itp[0]), 256 * (128 + 224 * itp[1]), 256 * (128 + 224 * itp[2])};
    });
    const Picture out = run_tonemap(ictcp, {.dither = false, .is_ictcp = true}, "Y444");
    EXPECT_LE(compute_error_stats(out, reference::tonemap(make_smooth_picture("Y444_16LE", {96, 64}, color),
                                                          out.get_layout(), {}))
                  .max_error,
              1);
  }
}

// Luma has two polynomial pieces, Cb a polynomial and an MMR piece, and Cr one MMR piece.
DolbyVision make_random_mapping(int seed, const Affine& codes_to_rgb) {
  DolbyVision mapping{.to_signal = codes_to_rgb, .to_bt2020 = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
  for (Color& row : mapping.to_signal.row) row = row * 65535;
  for (int c = 0; c < 3; ++c) {
    ReshapingCurve& curve = mapping.curves[c];
    curve = c < 2 ? ReshapingCurve{2, {0.1F, c == 0 ? 0.45F : 0.49F, 0.9F}} : ReshapingCurve{1, {0, 1}};
    for (int index = 0; index < curve.piece_count; ++index) {
      ReshapingCurve::Piece& piece = curve.pieces[index];
      piece.is_mmr = c == 2 || (c == 1 && index == 1);
      piece.constant = 0.01F;
      for (int i = 0; i < 21; ++i) {
        if (piece.is_mmr || (i % 7 == 0 && i < 14))
          piece.coefficients[i / 7][i % 7] =
              static_cast<float>(0.06 * (hash_noise(i, 2 * c + index, seed) - 0.5));
      }
      piece.coefficients[0][piece.is_mmr ? c : 0] += 1;
    }
  }
  return mapping;
}

double evaluate_curve(const DolbyVision& mapping, int c, Rgb input) {
  for (int i = 0; i < 3; ++i)
    input[i] = clamp<double>(input[i], mapping.curves[i].pivots[0],
                             mapping.curves[i].pivots[mapping.curves[i].piece_count]);
  const ReshapingCurve& curve = mapping.curves[c];
  const ReshapingCurve::Piece& piece =
      curve.pieces[curve.piece_count == 2 && input[c] >= curve.pivots[1] ? 1 : 0];
  const auto [y, u, v] = input;
  const double terms[] = {piece.is_mmr ? y : input[c], u, v, y * u, y * v, u * v, y * u * v};
  double sum = piece.constant;
  for (int i = 0; i < 21; ++i) sum += piece.coefficients[i / 7][i % 7] * std::pow(terms[i % 7], i / 7 + 1);
  return sum;
}

TEST_P(ToneMapInputTest, ReshapingMatchesTheReference) {
  for (int seed = 0; seed < 6; ++seed) {
    const bool is_420 = seed % 2 == 0;
    const Picture in =
        make_hdr_picture(is_420 ? "I420_10LE" : "Y444_10LE", 70, 38, make_textured_pattern(seed, 0, 0.7));
    Picture reshaped(is_420 ? "P016_LE" : "Y444_16LE", 70, 38, in.color());
    const DolbyVision mapping =
        make_random_mapping(seed, get_codes_to_rgb(reshaped.format(), reshaped.color()));
    ComponentSamples samples = in.get_samples();
    const ComponentSamples codes = samples;
    const int step = is_420 ? 2 : 1;
    samples[0] = Channel::generate(
        70, 38, [&](int x, int y) { return 65535 * evaluate_curve(mapping, 0, {codes[0].at(x, y) / 1023}); });
    for (const int c : {1, 2}) {
      samples[c] = Channel::generate(70 / step, 38 / step, [&](int x, int y) {
        const double luma = Channel::generate(step, step, [&](int i, int j) {
                              return codes[0].at(step * x + i, step * y + j);
                            }).get_mean();
        return 65535 *
               evaluate_curve(mapping, c, {luma / 1023, codes[1].at(x, y) / 1023, codes[2].at(x, y) / 1023});
      });
    }
    const Picture out =
        run_tonemap(in, {.dither = false, .dolby_vision = &mapping}, is_420 ? "NV12" : "Y444");
    EXPECT_LE(
        compute_error_stats(out, reference::tonemap(reshaped.set_samples(samples), out.get_layout(), {}))
            .max_error,
        1)
        << seed;
  }
}

}  // namespace
}  // namespace cudafilters::test::tonemap_test
