// The fixture that runs an operation's tests on each executor.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "reference/reference.h"
#include "runtime/cpu_executor.h"
#include "support/device_picture.h"
#include "support/gpu.h"
#include "support/media.h"
#include "support/patterns.h"

namespace cudafilters::test {

// Fills each allocation with NaNs, so that a read of uninitialised memory changes the result.
class CheckedExecutor : public CpuExecutor {
 public:
  Backend backend() const override { return Backend::kChecked; }
  void* allocate(size_t bytes, MemorySpace memory_space) override {
    return std::memset(CpuExecutor::allocate(bytes, memory_space), 0xff, bytes);
  }
};

template <class Operation>
class OperationTest : public testing::TestWithParam<Backend> {
 protected:
  using Settings = Operation::Settings;
  static constexpr FrameTime kFirstFrame{kSecond / 30, true};
  static constexpr FrameTime kNextFrame{kSecond / 30, false};

  void SetUp() override {
    if (GetParam() == Backend::kCuda) {
      CF_REQUIRE_GPU();
      executor_ = create_cuda_executor();
    } else {
      executor_ =
          GetParam() == Backend::kCpu ? std::make_unique<CpuExecutor>() : std::make_unique<CheckedExecutor>();
    }
    operation_ = GetParam() == Backend::kChecked ? create_on<Operation, Backend::kChecked>(*executor_)
                                                 : create<Operation>(*executor_);
  }

  Executor& executor() { return *executor_; }
  Operation& operation() { return *operation_; }

  // Calls process(in, out) on device copies, and returns the output. Like the base class, copies the samples
  // outside `access` from `in`.
  template <class F>
  Picture run_operation(const Picture& in, Picture out, const AccessRegion& access, F process) {
    for (int c = 0; c < out.format().components; ++c) {
      const bool is_written = access.writes && (in.format() != out.format() ||
                                                out.format().component[c].plane < access.plane_count);
      const Rect samples =
          is_written ? access.roi.to_subsampled(in.format().get_shift_x(c), in.format().get_shift_y(c))
                     : Rect{};
      if (is_written && access.roi == in.get_layout().get_bounds()) continue;
      for (int y = 0; y < out.get_layout().get_row_count(c); ++y) {
        for (int x = 0; x < out.get_layout().get_column_count(c); ++x) {
          if (!samples.contains(x, y)) out.set_rounded_sample(c, x, y, in.get_sample(c, x, y));
        }
      }
    }
    if (access.empty()) return out;
    DevicePicture device_input(executor(), in);
    DevicePicture device_output(executor(), std::move(out));
    const std::vector<uint8_t> original_bytes = device_input.download().bytes();
    process(device_input.view(), device_output.view());
    EXPECT_TRUE(device_input.download().bytes() == original_bytes) << "The input changed";
    const Picture& result = device_output.download();
    EXPECT_TRUE(result.is_padding_intact());
    return result;
  }

  static Picture make_blank_like(const Picture& in) {
    Picture blank = in;
    std::fill(blank.bytes().begin(), blank.bytes().end(), Picture::kPadding);
    return blank;
  }

 private:
  std::unique_ptr<Executor> executor_;
  std::unique_ptr<Operation> operation_;
};

// Calls callback(format, width, height, padding_samples) for every format, at aligned, odd and minimal sizes.
template <class F>
void for_each_format_and_size(F callback) {
  constexpr int kSizes[][3] = {{160, 96, 0}, {101, 67, 3}, {1, 1, 0}, {3, 37, 1}};
  for (const PixelFormat& format : get_pixel_formats()) {
    for (const auto& [width, height, padding_samples] : kSizes) {
      SCOPED_TRACE(testing::Message() << format.name << ' ' << width << 'x' << height);
      callback(format.name, width, height, padding_samples);
    }
  }
}

inline std::string get_backend_name(const testing::TestParamInfo<Backend>& info) {
  return info.param == Backend::kCpu ? "cpu" : info.param == Backend::kCuda ? "cuda" : "checked";
}

}  // namespace cudafilters::test

#define CF_INSTANTIATE_FOR_EXECUTORS(Suite)                                                            \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Backend::kCpu, Backend::kChecked, Backend::kCuda), \
                           get_backend_name)
