// Unoptimised double-precision implementations of each operation on one frame.
#pragma once

#include "ops/blend/blend.h"
#include "ops/blur/blur.h"
#include "ops/denoise/denoise.h"
#include "ops/histeq/histeq.h"
#include "ops/saliency/saliency.h"
#include "ops/tonemap/tonemap.h"
#include "reference/color.h"

namespace cudafilters::reference {

// Ignores settings.dither.
ComponentSamples tonemap(const Picture& in, const FrameView& out, const ToneMap::Settings& settings);

// Ignores settings.palette, and the filters of gray_filters.h.
ComponentSamples histeq(const Picture& in, const FrameView& out, const HistEq::Settings& settings);
ComponentSamples low_light(const Picture& in, const HistEq::Settings& settings);

// Returns the output for the last frame, if settings.noise is set and every motion vector is 0.
ComponentSamples denoise(std::span<const Picture> frames, const Denoise::Settings& settings);

// The edges of `regions` must be aligned to chroma samples. `pixel_weights`, if not null, adds a coverage
// from 0 to 1 for each pixel, without effect on sigma.
ComponentSamples blur(const Picture& in, const Blur::Settings& requested_settings,
                      std::span<const Rect> regions = {}, const Channel* pixel_weights = nullptr);

// Returns the saliency map in [0, 1], at the size of `in`. `previous` may be null.
Channel saliency(const Picture& in, const Picture* previous, const Saliency::Settings& settings,
                 std::span<const DetectedObject> objects = {});

// If `jacobi_step_count` is positive, returns the result of that many clamped Jacobi iterations, starting
// from the patch, instead of the converged solution.
ComponentSamples blend(const Picture& background, const Picture& patch, const Blend::Settings& settings,
                       int jacobi_step_count = 0);

// Fills the samples of the pixels for which is_in_hole(x, y) holds.
ComponentSamples inpaint(const Picture& background, const std::function<bool(int, int)>& is_in_hole);

}  // namespace cudafilters::reference
