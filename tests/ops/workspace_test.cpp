// Checks that each operation's workspace is at most the size of four frames, and that only the first frame
// allocates.
#include <map>

#include "ops/fixture.h"

namespace cudafilters::test::workspace_test {
namespace {

class CountingExecutor : public CpuExecutor {
 public:
  void* allocate(size_t bytes, MemorySpace memory_space) override {
    void* data = CpuExecutor::allocate(bytes, memory_space);
    sizes_[data] = bytes;
    ++allocation_count_;
    return data;
  }
  void deallocate(void* data, MemorySpace memory_space) noexcept override {
    sizes_.erase(data);
    CpuExecutor::deallocate(data, memory_space);
  }

  int get_allocation_count() const { return allocation_count_; }
  size_t get_allocated_bytes() const {
    size_t total = 0;
    for (const auto& [data, bytes] : sizes_) total += bytes;
    return total;
  }

 private:
  std::map<void*, size_t> sizes_;
  int allocation_count_ = 0;
};

constexpr int kWidth = 1280, kHeight = 720;

// Uses one operation for all of `settings_list`, as when properties change in PLAYING.
template <class Operation, class Process>
void expect_bounded_workspace(Picture in, std::initializer_list<typename Operation::Settings> settings_list,
                              Process process) {
  CountingExecutor executor;
  const auto operation = create<Operation>(executor);
  Picture out = in;
  for (const auto& settings : settings_list) {
    SCOPED_TRACE(testing::Message() << in.format().name << ", settings "
                                    << &settings - settings_list.begin());
    process(*operation, in.view(), out.view(), settings);
    const int allocation_count = executor.get_allocation_count();
    process(*operation, in.view(), out.view(), settings);
    EXPECT_EQ(executor.get_allocation_count(), allocation_count);
    EXPECT_LE(executor.get_allocated_bytes(), 4 * in.bytes().size());
  }
}

const auto kProcessNextFrame = [](auto& operation, const FrameView& in, const FrameView& out,
                                  const auto& settings) {
  operation.process(in, out, settings, {kSecond / 30, false});
};

TEST(Workspace, ToneMapStaysWithinFourFrames) {
  expect_bounded_workspace<ToneMap>(Picture("P010_10LE", kWidth, kHeight, get_hdr_colorimetry("P010_10LE")),
                                    {{}, {.method = ToneMap::Method::kWard, .detail = 1}}, kProcessNextFrame);
}

TEST(Workspace, HistEqStaysWithinFourFrames) {
  for (const char* format : {"GRAY8", "GRAY16_LE", "NV12", "P016_LE"}) {
    expect_bounded_workspace<HistEq>(
        Picture(format, kWidth, kHeight),
        {{}, {.method = HistEq::Method::kGlobal}, {.channels = HistEq::Channels::kSeparate}},
        kProcessNextFrame);
  }
}

TEST(Workspace, BlurStaysWithinFourFrames) {
  using enum Blur::Method;
  using enum Blur::RegionMode;
  const Rect large_region[] = {{20, 20, kWidth - 40, kHeight - 40}};
  for (const char* format : {"GRAY8", "NV12", "YUY2"}) {
    expect_bounded_workspace<Blur>(
        Picture(format, kWidth, kHeight),
        {{.sigma = 50},
         {.method = kExponential, .sigma = 20},
         {.method = kPixelate, .sigma = 1},
         {.sigma = 20, .region_mode = kOutside},
         {.method = kExponential, .sigma = 5, .region_mode = kOutside},
         {.sigma = 30, .sigma_y = 1, .region_mode = kInside, .roi_sigma = 0}},
        [&](Blur& blur, const FrameView& in, const FrameView& out, const Blur::Settings& settings) {
          blur.process(in, settings.region_mode == kInside ? in : out, settings, large_region);
        });
  }
}

TEST(Workspace, BlendStaysWithin80BytesPerPatchPixel) {
  Picture frame("RGB", 1920, 1080);
  Picture patch("GRAY8", 1920, 1080);
  CountingExecutor executor;
  const auto blend = create<Blend>(executor);
  for (const auto& [settings, max_bytes] :
       {std::pair{Blend::Settings{}, 56},
        {{.mode = Blend::Mode::kMixed, .smoothing_time_ns = kSecond}, 80}}) {
    blend->process(frame.view(), frame.view(), {.patch = {{patch.view()}}}, settings, {});
    const int allocation_count = executor.get_allocation_count();
    blend->process(frame.view(), frame.view(), {.patch = {{patch.view()}}}, settings, {});
    EXPECT_EQ(executor.get_allocation_count(), allocation_count);
    EXPECT_LT(executor.get_allocated_bytes(), size_t{1920} * 1080 * max_bytes);
  }
}

}  // namespace
}  // namespace cudafilters::test::workspace_test
