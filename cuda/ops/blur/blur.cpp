#include "ops/blur/blur.h"

#include <algorithm>

#include "ops/blur/dispatcher.h"
#include "ops/blur/mask/mask_blend.h"
#include "ops/blur/mask/normalized_convolution.h"
#include "ops/blur/mask/rasterize.h"
#include "ops/blur/repack.h"

namespace cudafilters::CF_TARGET::blur {
namespace {

class BlurImpl : public Blur {
 public:
  explicit BlurImpl(Executor& executor) : executor_(executor) {}

  void set_mask(const FrameView& mask, bool is_unchanged) override {
    if (!is_unchanged || mask_image_.empty()) mask_image_.convert(mask);
  }

  void process(const FrameView& input, const FrameView& output, const Settings& settings,
               std::span<const Rect> regions, const BlurShapes& shapes) override {
    BlurPlan plan(input, settings, regions, shapes, shapes.has_mask ? mask_image_.get_bounds(input) : Rect{});
    if (plan.mode == RegionMode::kInside && input.plane[0].data != output.plane[0].data) {
      const AccessRegion access = get_access_region(input, settings, regions, shapes);
      for (int plane = 0; plane < access.plane_count; ++plane)
        copy_plane(executor_, input, output, plane, access.roi);
    }
    if (plan.windows.empty()) return;
    if (plan.apron > 0) {
      Settings frame_settings = settings;
      frame_settings.region_mode = RegionMode::kFrame;
      process(input, output, frame_settings, {}, {});
    }
    const Plane coverage = plan.mode == RegionMode::kFrame
                               ? Plane{}
                               : rasterize_mask(input, plan, settings.feather, shapes.has_mask);
    if (input.format.packing != Packing::kPacked422)
      return dispatch_sample_type(input, output, plan, coverage);

    FrameView planar = input;
    planar.format = get_pixel_format("NV16");
    const FrameView planar_input = unpacked_[0].allocate_like(planar);
    const FrameView planar_output = unpacked_[1].allocate_like(planar);
    repack_windows(input, planar_input, /*is_unpacking=*/true, plan.windows);
    dispatch_sample_type(planar_input, planar_output, plan, coverage);
    repack_windows(output, planar_output, /*is_unpacking=*/false, plan.get_output_rects(input.get_bounds()));
  }

 private:
  void dispatch_sample_type(const FrameView& input, const FrameView& output, const BlurPlan& plan,
                            Plane coverage) {
    input.format.depth == 8 ? execute_plan<uint8_t>(input, output, plan, coverage)
                            : execute_plan<uint16_t>(input, output, plan, coverage);
  }

  template <class T>
  void execute_plan(const FrameView& input, const FrameView& output, const BlurPlan& plan, Plane coverage) {
    const PixelFormat& format = input.format;
    const SampleParameters parameters{
        .codec = SampleCodec(format),
        .sharpen_amount = static_cast<float>(plan.sharpen_amount),
        .alpha_channel = format.has_alpha ? format.component[3].offset / format.get_sample_bytes() : -1};
    const bool is_fill = plan.method == Method::kFill;
    const bool is_in_place = input.plane[0].data == output.plane[0].data;
    const FrameView filtered = is_in_place && !is_fill ? filtered_.allocate_like(input) : output;
    const BlurPlan::Partition partition = plan.partition_windows(input.get_bounds());
    if (!is_fill) {
      dispatcher_.set_workspace_limit(get_workspace_limit(input));
      std::vector<PlaneTask> tasks =
          make_tasks(input, filtered, filtered, partition.filtered_areas, coverage);
      if (plan.mode == RegionMode::kOutside) {
        for (const Rect& area : partition.copied_rects) {
          for (int plane = 0; plane < format.get_plane_count(); ++plane)
            copy_plane(executor_, input, output, plane, area);
        }
        for (PlaneTask& task : tasks) task.channel_count *= 2;
        return dispatcher_.filter_tasks(MaskedSampleAccessor<T>{parameters}, input, plan, tasks);
      }
      format.has_alpha ? dispatcher_.filter_tasks(SampleAccessor<T, true>{parameters}, input, plan, tasks)
                       : dispatcher_.filter_tasks(SampleAccessor<T>{parameters}, input, plan, tasks);
      if (plan.mode == RegionMode::kFrame) return;
    }

    MaskBlend<SampleAccessor<T>> blend{
        .accessor = {parameters}, .is_inside_mode = plan.mode == RegionMode::kInside, .fill_codes = {}};
    const Color black = get_rgb_to_codes(format, input.color).offset;
    for (int c = 0; c < format.components; ++c) {
      const ComponentFormat& layout = format.component[c];
      blend.fill_codes[min(layout.plane, 1)][layout.offset / sizeof(T)] =
          c < 3 ? black[c] : static_cast<float>(format.get_max_code());
    }
    std::vector<PlaneTask> tasks = make_tasks(input, output, filtered, partition.filtered_areas, coverage);
    for (PlaneTask& task : tasks) task.filtered = is_fill ? Plane{} : task.filtered;
    launch_elementwise(executor_, blend, tasks);
  }

  // Returns one task for each field of each plane of each of `areas`.
  static std::vector<PlaneTask> make_tasks(const FrameView& source, const ImageView& destination,
                                           const ImageView& filtered,
                                           std::span<const BlurPlan::FilteredArea> areas, Plane coverage) {
    const PixelFormat& format = source.format;
    const int field_count = source.interlaced ? 2 : 1;
    std::vector<PlaneTask> tasks;
    for (const auto& [window, output_rect] : areas) {
      const Rect output_pixels{output_rect.x - window.x, output_rect.y - window.y, output_rect.width,
                               output_rect.height};
      for (int i = 0; i < format.get_plane_count() * field_count; ++i) {
        const int plane = i / field_count;
        const int field = i % field_count;
        const Rect byte_rect = source.get_byte_rect(plane, window);
        const int pixel_bytes = format.component[plane].step;
        const auto get_field = [&](const ImageView& image) {
          return Plane{image.plane[plane].at(byte_rect.x, byte_rect.y + field),
                       image.plane[plane].stride * field_count};
        };
        const Rect output_samples =
            output_pixels.to_subsampled(format.get_shift_x(plane), format.get_shift_y(plane));
        const int width = byte_rect.width / pixel_bytes;
        const int height = ceil_div(byte_rect.height - field, field_count);
        PlaneTask task{.source = get_field(source),
                       .destination = get_field(destination),
                       .filtered = get_field(filtered),
                       .width = width,
                       .height = height,
                       .channel_count = pixel_bytes / format.get_sample_bytes(),
                       .filter_index = min(plane, 1),
                       .coverage = {},
                       .coverage_step = 2 << format.get_shift_x(plane),
                       .output_rect = {output_samples.x, output_samples.y / field_count, output_samples.width,
                                       ceil_div(output_samples.height - field, field_count)},
                       .strip = {0, 0, width, height},
                       .float_count = 0,
                       .intermediate = {},
                       .auxiliary = nullptr};
        if (coverage.data != nullptr) {
          const int stride = (coverage.stride * field_count) << format.get_shift_y(plane);
          task.coverage = {coverage.at(2 * window.x, window.y + field), stride};
        }
        if (height > 0) tasks.push_back(task);
      }
    }
    return tasks;
  }

  // Returns the bytes that the filters may use, so that all buffers together stay within four frames.
  size_t get_workspace_limit(const ImageView& frame) const {
    const size_t budget_bytes = 4 * frame.get_byte_count();
    const size_t allocated_bytes =
        coverage_.bytes() + filtered_.bytes() + unpacked_[0].bytes() + unpacked_[1].bytes();
    return budget_bytes - min(allocated_bytes, budget_bytes * 7 / 8);
  }

  // Returns the mask, which is defined only within plan.windows.
  Plane rasterize_mask(const ImageView& frame, BlurPlan& plan, int feather, bool has_mask) {
    RasterizeMaskKernel kernel{};
    kernel.coverage = {coverage_.reserve(size_t{2} * frame.width * frame.height), 2 * frame.width};
    if (has_mask) kernel.mask_weights = mask_image_.get_weights(frame);
    kernel.feather = feather;
    kernel.region_count = static_cast<int>(plan.regions.size());
    if (kernel.region_count <= RasterizeMaskKernel::kMaxInlineRegionCount) {
      std::copy(plan.regions.begin(), plan.regions.end(), kernel.inline_regions);
    } else {
      kernel.device_regions = regions_.assign(plan.regions);
    }
    int tile_count = 0;
    for (const Rect& window : plan.windows) {
      kernel.windows[kernel.window_count++].area = window;
      tile_count += RasterizeMaskKernel::get_tiles_per_row(window) *
                    ceil_div(window.height, RasterizeMaskKernel::kTileHeight);
      kernel.windows[kernel.window_count].first_tile = tile_count;
    }
    launch_kernel(executor_, kernel, tile_count);
    return kernel.coverage;
  }

  void repack_windows(const ImageView& packed, const ImageView& planar, bool is_unpacking,
                      const std::vector<Rect>& windows) {
    for (const Rect& window : windows) {
      const RepackKernel kernel{packed.crop(window), planar.crop(window), is_unpacking};
      launch_kernel(executor_, kernel, ceil_div(kernel.get_item_count(), RepackKernel::kThreads));
    }
  }

  Executor& executor_;
  FilterDispatcher dispatcher_{executor_};
  Buffer<uint8_t> coverage_{executor_};
  Buffer<RegionShape> regions_{executor_};
  MaskImage mask_image_{executor_};
  FrameBuffer filtered_{executor_};
  FrameBuffer unpacked_[2] = {FrameBuffer(executor_), FrameBuffer(executor_)};
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::blur

CF_DEFINE_OPERATION(Blur, blur::BlurImpl)
