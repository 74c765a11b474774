#include "image/pixel_group.h"
#include "ops/histeq/gray_rows.h"
#include "ops/histeq/stages.h"

namespace cudafilters::CF_TARGET::histeq {
namespace {

constexpr int kTermCount = 11;

// Three components as polynomials of a position from -1 to 1, with the constant term first.
struct PalettePolynomials {
  float coefficients[3][kTermCount];
};

// R'G'B', in the order of HistEq::Palette. The colour maps are least-squares fits to those of van der Walt,
// Smith and Firing, which are in the public domain.
constexpr PalettePolynomials kPalettes[] = {
    {{{0.5F, 0.5F}, {0.5F, 0.5F}, {0.5F, 0.5F}}},
    {{{0.5F, -0.5F}, {0.5F, -0.5F}, {0.5F, -0.5F}}},
    {{{0.7331F, 0.7420F, -0.2946F, -0.6309F, 0.0962F, 1.1807F, -0.5594F, -1.5070F, 0.5681F, 0.7093F,
       -0.0477F},
      {0.2132F, 0.3840F, 0.5529F, 0.8656F, -1.5051F, -2.3081F, 4.2234F, 2.6038F, -4.8937F, -1.0458F, 1.9099F},
      {0.3325F, -0.4010F, -0.4134F, -0.7541F, -0.6279F, 4.0339F, 4.4336F, -3.3735F, -5.8958F, 0.8076F,
       2.5094F}}},
    {{{0.7131F, 0.8348F, -0.0389F, -0.9830F, -1.4325F, 1.7160F, 2.9005F, -1.6516F, -2.4350F, 0.5778F,
       0.7876F},
      {0.2129F, 0.2551F, 0.3109F, 1.6250F, 0.1275F, -4.4410F, 0.4715F, 5.1046F, -1.4561F, -2.0518F, 0.8319F},
      {0.4779F, -0.2485F, -0.6904F, 0.0738F, 3.7922F, 2.8188F, -9.1268F, -3.7253F, 9.2712F, 1.4515F,
       -3.3471F}}},
    {{{0.1260F, -0.1239F, 0.5885F, 1.5911F, 0.9007F, -2.9146F, -2.7576F, 2.9429F, 2.8067F, -1.1362F,
       -1.0367F},
      {0.5650F, 0.4688F, 0.0133F, -0.0172F, -0.2939F, 0.0366F, 0.3001F, -0.1147F, -0.1603F, 0.0785F, 0.0298F},
      {0.5511F, -0.0855F, -0.3513F, -0.4182F, 0.2446F, 0.6491F, -1.0015F, -0.6905F, 0.9337F, 0.4562F,
       -0.1360F}}},
};

struct PaletteKernel {
  using Group = PixelGroup<false>;
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  using SharedStorage = NoSharedStorage;
  static_assert(Group::kWidth == kGrayRunLength);

  ImageView in, out;
  CodeRange input_range;
  PalettePolynomials palette;  // Of the output's codes
  FastDivmod group_divider{Group::get_column_count(out)};

  CF_HOST_DEVICE int get_group_count() const {
    return Group::get_column_count(out) * Group::get_row_count(out);
  }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each(get_group_count(), [&](int index) {
      const Point origin = Group::get_origin(group_divider.divmod(index));
      const float scale = reciprocal(to_float(input_range.get_span()));
      const float black = to_float(input_range.black);
      Group group;
      CF_UNROLL
      for (int y = 0; y < Group::kHeight; ++y) {
        load_gray_run(in, {origin.x, out.get_frame_row(origin.y, origin.y + y < in.height ? y : 0)},
                      group.first[y]);
      }
      Group::for_each_pixel([&](int x, int y) {
        const float position = 2 * saturate((group.first[y][x] - black) * scale) - 1;
        group.set(x, y, {evaluate(0, position), evaluate(1, position), evaluate(2, position)});
        group.fourth[y][x] = 1;
      });
      group.store(out, origin);
    });
  }

 private:
  CF_DEVICE float evaluate(int component, float position) const {
    float value = palette.coefficients[component][kTermCount - 1];
    CF_UNROLL_EVERYWHERE
    for (int i = kTermCount - 2; i >= 0; --i) value = value * position + palette.coefficients[component][i];
    return value;
  }
};

class PaletteMapperImplementation : public PaletteMapper {
 public:
  explicit PaletteMapperImplementation(Executor& executor) : executor_(executor) {}

  void process(const FrameView& in, const FrameView& out, HistEq::Palette palette) override {
    PaletteKernel kernel{
        .in = in, .out = out, .input_range = get_code_range(in.format, in.color), .palette = {}};
    const Affine rgb_to_codes = get_rgb_to_codes(out.format, out.color);
    const auto& rgb = kPalettes[static_cast<int>(palette)].coefficients;
    for (int c = 0; c < 3; ++c) {
      for (int i = 0; i < kTermCount; ++i)
        kernel.palette.coefficients[c][i] = rgb_to_codes.row[c].dot({rgb[0][i], rgb[1][i], rgb[2][i]});
      kernel.palette.coefficients[c][0] += rgb_to_codes.offset[c];
    }
    launch_kernel(executor_, kernel, ceil_div(kernel.get_group_count(), PaletteKernel::kThreads));
  }

 private:
  Executor& executor_;
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::histeq

CF_DEFINE_OPERATION(PaletteMapper, histeq::PaletteMapperImplementation)
