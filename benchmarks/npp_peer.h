// NPP's time for equivalent operations, in microseconds. The functions return nullopt on the CPU or without
// NPP.
#pragma once

#include <optional>

#include "timing.h"

namespace cudafilters::bench {

// Times a histogram and a table lookup, without the prefix sum between them. The format must be GRAY8.
std::optional<double> measure_npp_equalize_us(Executor& executor, const FrameRing& in, const FrameRing& out);

// Times a row filter and a column filter of radius 3 * `sigma`. The format must have 1 or 4 bytes per pixel.
std::optional<double> measure_npp_gaussian_us(Executor& executor, const FrameRing& in, const FrameRing& out,
                                              double sigma);

}  // namespace cudafilters::bench
