// Applies a Dolby Vision RPU's reshaping curves, and writes their outputs as 16-bit codes.
#pragma once

#include "image/pixel_group_io.h"
#include "ops/tonemap/dolby_vision.h"

namespace cudafilters::CF_TARGET::tonemap {

template <bool k420>
struct ReshapeKernel {
  using Group = PixelGroup<k420>;
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerSm = 2;
  static constexpr int kLutSize = 1024;  // Base layers have 10 bits
  static constexpr float kMaxOutputCode = 0xffff;

  struct SharedStorage {
    float luts[3][kLutSize];  // The output codes of the polynomial pieces
  };

  ImageView in, out;
  float input_scale;  // From a code of `in` to the curves' input
  ReshapingCurve curves[3];
  EvenPartition partition;  // Of the pixel groups

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(partition.get_part_count(), [&](Block& block, SharedStorage& storage, int part) {
      block.for_each(3 * kLutSize, [&](int i) {
        storage.luts[i / kLutSize][i % kLutSize] =
            evaluate_polynomial(curves[i / kLutSize], to_float(i % kLutSize) / (kLutSize - 1));
      });
      const IndexRange indices = partition.get_range(part);
      block.for_each(indices.count, [&](int i) {
        const Point origin = Group::get_origin(partition.get_position(indices.first + i));
        store_group(reshape_group(storage, load_group<Group>(in, origin)), out, origin);
      });
    });
  }

 private:
  CF_DEVICE static float clamp_to_pivots(const ReshapingCurve& curve, float input) {
    return clamp(input, curve.pivots[0], curve.pivots[curve.piece_count]);
  }

  CF_DEVICE static float evaluate_polynomial(const ReshapingCurve& curve, float input) {
    const float x = clamp_to_pivots(curve, input);
    int index = 0;
    while (index + 1 < curve.piece_count && x >= curve.pivots[index + 1]) ++index;
    const ReshapingCurve::Piece& piece = curve.pieces[index];
    return kMaxOutputCode * (piece.constant + x * (piece.coefficients[0][0] + x * piece.coefficients[1][0]));
  }

  CF_DEVICE static float evaluate_mmr(const ReshapingCurve::Piece& piece, const Color& input) {
    const auto [y, u, v] = input.c;
    const float terms[] = {y, u, v, y * u, y * v, u * v, y * u * v};
    float sum = piece.constant;
    CF_UNROLL_EVERYWHERE
    for (int i = 0; i < ReshapingCurve::kMmrTermCount; ++i) {
      const auto& coefficients = piece.coefficients;
      sum +=
          terms[i] * (coefficients[0][i] + terms[i] * (coefficients[1][i] + terms[i] * coefficients[2][i]));
    }
    return kMaxOutputCode * sum;
  }

  CF_DEVICE Group reshape_group(const SharedStorage& storage, const Group& source) const {
    const auto look_up = [&, scale = input_scale * (kLutSize - 1)](int c, float code) {
      return storage.luts[c][round_to_uint(min(code * scale, kLutSize - 1.0F))];
    };
    Group result = source;
    Group::for_each_pixel([&](int x, int y) { result.first[y][x] = look_up(0, source.first[y][x]); });
    CF_UNROLL
    for (int y = 0; y < Group::kChromaRows; ++y) {
      // MMR reads the mean luma of the pixels that share the chroma sample.
      float inputs[3][Group::kChromaWidth];
      CF_UNROLL
      for (ptrdiff_t x = 0; x < Group::kChromaWidth; ++x) {
        const auto& luma = source.first;
        const float mean =
            k420 ? (luma[0][2 * x] + luma[0][2 * x + 1] + luma[1][2 * x] + luma[1][2 * x + 1]) / 4
                 : luma[y][x];
        inputs[0][x] = clamp_to_pivots(curves[0], mean * input_scale);
        inputs[1][x] = clamp_to_pivots(curves[1], source.chroma[0][y][x] * input_scale);
        inputs[2][x] = clamp_to_pivots(curves[2], source.chroma[1][y][x] * input_scale);
      }
      CF_UNROLL
      for (int c = 1; c < 3; ++c) {
        float* codes = result.chroma[c - 1][y];
        CF_UNROLL
        for (int x = 0; x < Group::kChromaWidth; ++x) codes[x] = look_up(c, codes[x]);
        apply_mmr_pieces(curves[c], inputs, inputs[c], codes);
      }
    }
    return result;
  }

  // Replaces the codes whose component, in `selectors`, lies in an MMR piece.
  CF_DEVICE static void apply_mmr_pieces(const ReshapingCurve& curve,
                                         const float (&inputs)[3][Group::kChromaWidth],
                                         const float* selectors, float* codes) {
    CF_NO_UNROLL
    for (int index = 0; index < curve.piece_count; ++index) {
      if (!curve.pieces[index].is_mmr) continue;
      const float begin = curve.pivots[index];
      const float end = index + 1 < curve.piece_count ? curve.pivots[index + 1] : INFINITY;
      CF_UNROLL
      for (int x = 0; x < Group::kChromaWidth; ++x) {
        const float code = evaluate_mmr(curve.pieces[index], {inputs[0][x], inputs[1][x], inputs[2][x]});
        codes[x] = selectors[x] >= begin && selectors[x] < end ? code : codes[x];
      }
    }
  }
};

}  // namespace cudafilters::CF_TARGET::tonemap
