// The fixture of the tests of HistEq.
#pragma once

#include "ops/fixture.h"
#include "support/noise.h"

namespace cudafilters::test {

class HistEqFixture : public OperationTest<HistEq> {
 protected:
  Picture equalize(const Picture& in, const Settings& settings, FrameTime time = kFirstFrame,
                   const char* format = nullptr) {
    const Picture out = format == nullptr ? make_blank_like(in) : Picture(format, in.width(), in.height());
    return run_operation(in, out, HistEq::get_access_region(in.get_layout(), out.get_layout(), settings),
                         [&](const FrameView& in_view, const FrameView& out_view) {
                           operation().process(in_view, out_view, settings, time);
                         });
  }

  ErrorStats compute_errors(const Picture& in, const Settings& settings, const char* format = nullptr) {
    const Picture out = equalize(in, settings, kFirstFrame, format);
    return compute_error_stats(out, reference::histeq(in, out.get_layout(), settings));
  }
};

}  // namespace cudafilters::test
