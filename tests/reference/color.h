// Colour conversions in double precision, from the standards' formulas and tables.
#pragma once

#include "support/picture.h"

namespace cudafilters::reference {

using test::Channel;
using test::ComponentSamples;
using test::Picture;
using test::Rgb;

int get_sample_row(const FrameView& frame, int component, int y);
double get_black_code(const FrameView& frame);
double get_white_code(const FrameView& frame);

// Returns the three code values of a pixel, with nearest-neighbour chroma upsampling.
Rgb get_pixel_codes(const Picture& picture, int x, int y);
Rgb to_rgb(const FrameView& frame, const Rgb& codes);
Rgb to_codes(const FrameView& frame, const Rgb& rgb);
inline Rgb get_pixel_rgb(const Picture& picture, int x, int y) {
  return to_rgb(picture.get_layout(), get_pixel_codes(picture, x, y));
}
// Returns the fourth component in [0, 1], or 1 if the format has none.
double get_pixel_alpha(const Picture& picture, int x, int y);

// Subsamples chroma with a box filter. If `get_alpha` is null, a fourth component gets its maximum code.
ComponentSamples subsample(const FrameView& frame, const std::function<Rgb(int, int)>& get_pixel_codes,
                           const std::function<double(int, int)>& get_alpha);
ComponentSamples encode(const FrameView& frame, const std::function<Rgb(int, int)>& get_pixel_rgb,
                        const std::function<double(int, int)>& get_alpha);

double pq_to_nits(double signal);
double nits_to_pq(double nits);
// Convert between R'G'B' and display-linear RGB in cd/m², in the primaries of `color`.
Rgb to_nits(const Colorimetry& color, const Rgb& signal, double sdr_white, double max_signal = 1);
Rgb from_nits(const Colorimetry& color, const Rgb& nits, double sdr_white);

// Supports only BT.709 and BT.2020.
Rgb convert_primaries(const Colorimetry& from, const Colorimetry& to, const Rgb& linear_rgb);
// Converts R'G'B' between colour spaces, with SDR white at 203 cd/m². Treats BT.1886 and sRGB as equal.
Rgb convert_rgb(const Colorimetry& from, const Colorimetry& to, const Rgb& signal);
double get_luminance(const Colorimetry& color, const Rgb& linear_rgb);

template <class F>
Rgb transform_channels(const Rgb& rgb, F transform) {
  return {transform(rgb[0]), transform(rgb[1]), transform(rgb[2])};
}

inline double get_max_component(const Rgb& rgb) { return max(rgb[0], max(rgb[1], rgb[2])); }
inline double get_min_component(const Rgb& rgb) { return min(rgb[0], min(rgb[1], rgb[2])); }

}  // namespace cudafilters::reference
