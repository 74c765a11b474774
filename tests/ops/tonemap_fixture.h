// The fixture and the pictures of the tone mapper's tests.
#pragma once

#include "ops/fixture.h"

namespace cudafilters::test::tonemap_test {

using Method = ToneMap::Method;
using reference::nits_to_pq;

constexpr Method kCurves[] = {Method::kBt2390, Method::kBt2446a, Method::kHable, Method::kReinhard,
                              Method::kMobius, Method::kClip,    Method::kSpline};

inline Picture make_hdr_picture(const char* format, int width, int height, const Pattern& signal,
                                TransferFunction transfer = TransferFunction::kPq, int padding_samples = 0) {
  return Picture(format, width, height, get_hdr_colorimetry(format, transfer), padding_samples)
      .fill_rgb(signal, [](int x, int y) { return hash_noise(x, y); });
}

inline Picture make_picture_from_nits(int width, int height, const std::function<double(int, int)>& nits) {
  return make_hdr_picture("P010_10LE", width, height,
                          [&](int x, int y) { return make_gray(nits_to_pq(nits(x, y))); });
}

// Returns a ramp from black to `peak` cd/m², linear in PQ code values.
inline Picture make_pq_ramp(double peak) {
  return make_hdr_picture("P010_10LE", 256, 32,
                          [=](int x, int /*y*/) { return make_gray(nits_to_pq(peak) * x / 255); });
}

class ToneMapTest : public OperationTest<ToneMap> {
 protected:
  Picture run_tonemap(const Picture& in, const Settings& settings, const char* format = "NV12",
                      FrameTime time = kFirstFrame, int padding_samples = 0) {
    const Picture out(format, in.width(), in.height(), padding_samples);
    return run_operation(in, out, ToneMap::get_access_region(in.get_layout(), out.get_layout(), settings),
                         [&](const FrameView& in_view, const FrameView& out_view) {
                           operation().process(in_view, out_view, settings, time);
                         });
  }

  ErrorStats compute_errors(const Picture& in, Settings settings, const char* format = "NV12",
                            int padding_samples = 0) {
    settings.dither = false;
    const Picture out = run_tonemap(in, settings, format, kFirstFrame, padding_samples);
    return compute_error_stats(out, reference::tonemap(in, out.get_layout(), settings));
  }
};

}  // namespace cudafilters::test::tonemap_test
