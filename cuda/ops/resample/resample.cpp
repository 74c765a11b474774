#include "ops/resample/resample.h"

#include "image/resampler.h"
#include "ops/resample/plane_kernel.h"

namespace cudafilters::CF_TARGET::resample {
namespace {

// Components that share a sample grid.
struct ComponentGroup {
  Resampler resampler;
  IndexRange components;
  Rect bounds, area;  // Of the destination samples: all of them, and those that are not black

  CF_HOST_DEVICE int get_tile_column_count() const { return ceil_div(bounds.width, Resampler::kTileWidth); }
  CF_HOST_DEVICE int get_tile_count() const {
    return get_tile_column_count() * ceil_div(bounds.height, Resampler::kTileHeight);
  }
};

struct ResampleKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;

  struct SharedStorage {
    Resampler::SharedStorage resampler;
    float alphas[Resampler::kTileHeight][Resampler::kTileWidth];
  };

  ComponentGroup groups[2];  // Subsampled chroma is first, since its tiles take longer. It may be empty.
  ImageView out;
  float black_codes[4];

  CF_HOST_DEVICE int get_tile_count() const {
    return groups[0].get_tile_count() + groups[1].get_tile_count();
  }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each_tile(get_tile_count(), [&](Block& block, SharedStorage& storage, int index) {
      const int first_count = groups[0].get_tile_count();
      // A run-time index into the kernel's arguments would cost the GPU a tenth of the time.
      if (kBackend == Backend::kCuda && index < first_count)
        return resample_tile(block, storage, groups[0], index);
      const bool is_first = kBackend != Backend::kCuda && index < first_count;
      resample_tile(block, storage, groups[is_first ? 0 : 1], is_first ? index : index - first_count);
    });
  }

 private:
  CF_DEVICE void resample_tile(Block& block, SharedStorage& storage, const ComponentGroup& group,
                               int index) const {
    const Point position = FastDivmod(group.get_tile_column_count()).divmod(index);
    const Rect tile = Rect{position.x * Resampler::kTileWidth, position.y * Resampler::kTileHeight,
                           Resampler::kTileWidth, Resampler::kTileHeight}
                          .intersect(group.bounds);
    const Rect visible = tile.intersect(group.area);
    // In descending order, so that alpha comes before the components that it divides.
    for (int component = group.components.first + group.components.count - 1;
         component >= group.components.first; --component) {
      const auto store = [&](int x, int y, float code) {
        store_code(out, component, x, y, quantize(code, to_float(out.format.get_max_code())));
      };
      if (visible.width != tile.width || visible.height != tile.height)
        block.for_each(tile, [&](int x, int y) { store(x, y, black_codes[component]); });
      if (visible.empty()) continue;
      const bool premultiplies = out.format.has_alpha && component < 3;
      group.resampler.resample_tile(block, storage.resampler, component, premultiplies, visible,
                                    [&](int x, int y, float code) {
                                      float& alpha = storage.alphas[y - tile.y][x - tile.x];
                                      if (component == 3) alpha = max(code, 0.0F) + Resampler::kAlphaEpsilon;
                                      store(x, y, premultiplies ? code * reciprocal(alpha) : code);
                                    });
    }
  }
};

// One axis of a component's sample grid, in pixels.
struct SampleGrid {
  double first_position, spacing;

  SampleGrid(int shift, bool is_cosited, int field, int field_count)
      : first_position((field << shift) + (is_cosited ? 0 : ((1 << shift) - 1) / 2.0)),
        spacing(field_count << shift) {}
};

ResampleAxis make_axis(const SampleGrid& source, const SampleGrid& destination, double window_start,
                       double scale, int source_size) {
  const double first_pixel = window_start + (destination.first_position + 0.5) * scale - 0.5;
  return {static_cast<float>(scale * destination.spacing / source.spacing),
          static_cast<float>((first_pixel - source.first_position) / source.spacing), source_size};
}

// The view keeps the frame's height, so the caller counts the field's rows.
ImageView select_field(ImageView frame, int field, int field_count) {
  for (int i = 0; i < frame.format.get_plane_count(); ++i)
    frame.plane[i] = {frame.plane[i].at(0, field), frame.plane[i].stride * field_count};
  return frame;
}

ComponentGroup make_component_group(const FrameView& in, const FrameView& out,
                                    const Resample::Settings& settings, IndexRange components, int field,
                                    int field_count) {
  const int component = components.first;
  const auto get_row_count = [&](const ImageView& frame) {
    return ceil_div(frame.get_row_count(component) - field, field_count);
  };
  // A component with one row has no second field, which then reads the first.
  const int source_field = get_row_count(in) > 0 ? field : 0;
  const Rect area = settings.output_area.empty() ? out.get_bounds() : settings.output_area;
  const double scale_x = (settings.width > 0 ? settings.width : in.width) / area.width;
  const double scale_y = (settings.height > 0 ? settings.height : in.height) / area.height;
  const ResampleAxis horizontal =
      make_axis({in.format.get_shift_x(component), settings.input_siting.is_horizontally_cosited, 0, 1},
                {out.format.get_shift_x(component), settings.output_siting.is_horizontally_cosited, 0, 1},
                settings.x - area.x * scale_x, scale_x, in.get_column_count(component));
  const ResampleAxis vertical = make_axis(
      {in.format.get_shift_y(component), settings.input_siting.is_vertically_cosited, field, field_count},
      {out.format.get_shift_y(component), settings.output_siting.is_vertically_cosited, field, field_count},
      settings.y - area.y * scale_y, scale_y, max(get_row_count(in), 1));
  const Rect samples =
      area.to_subsampled(out.format.get_shift_x(component), out.format.get_shift_y(component));
  const int top = ceil_div(samples.y - field, field_count);
  return {.resampler = {select_field(in, source_field, field_count), horizontal, vertical},
          .components = components,
          .bounds = {0, 0, out.get_column_count(component), get_row_count(out)},
          .area = {samples.x, top, samples.width, ceil_div(samples.bottom() - field, field_count) - top}};
}

class ResampleOperation : public Resample {
 public:
  explicit ResampleOperation(Executor& executor) : executor_(executor) {}

  void process(const FrameView& in, const FrameView& out, const Settings& settings) override {
    const bool is_subsampled = in.format.chroma_shift_x != 0 || out.format.chroma_shift_x != 0;
    const Color black = get_rgb_to_codes(out.format, out.color).offset;
    const int field_count = in.interlaced && in.height > 1 ? 2 : 1;
    for (int field = 0; field < min(field_count, out.height); ++field) {
      const auto make_group = [&](IndexRange components) {
        return make_component_group(in, out, settings, components, field, field_count);
      };
      if constexpr (kBackend != Backend::kCpu) {
        const ImageView out_field = select_field(out, field, field_count);
        if (in.format.depth == 8 ? try_launch_by_plane<uint8_t>(out_field, make_group)
                                 : try_launch_by_plane<uint16_t>(out_field, make_group))
          continue;
      }
      const ResampleKernel kernel{
          .groups = {is_subsampled ? make_group({1, 2}) : ComponentGroup{},
                     make_group({0, is_subsampled ? 1 : out.format.components})},
          .out = select_field(out, field, field_count),
          .black_codes = {black[0], black[1], black[2], static_cast<float>(out.format.get_max_code())}};
      launch_kernel(executor_, kernel, kernel.get_tile_count());
    }
  }

 private:
  // Returns false, and launches nothing, if PlaneKernel does not support the formats, the borders or the
  // ratio.
  template <class T, class MakeGroup>
  bool try_launch_by_plane(const ImageView& out, MakeGroup make_group) {
    const PixelFormat& format = out.format;
    if (format.has_alpha || format.big_endian || format.packing == Packing::kPacked422) return false;
    PlaneKernel<T> kernel{.tasks = {},
                          .first_tile = {},
                          .shift = format.shift,
                          .max_code = static_cast<uint32_t>(format.get_max_code())};
    for (int component = 0; component < kMaxPlanes; ++component) {
      kernel.first_tile[component + 1] = kernel.first_tile[component];
      if (component >= format.get_plane_count()) continue;
      const auto [resampler, components, bounds, area] = make_group({component, 1});
      const ComponentFormat& layout = format.component[component];
      const int channel_count = layout.step / format.get_sample_bytes();
      const PlaneScaling task{
          .source = resampler.source.plane[layout.plane],
          .destination = out.plane[layout.plane],
          .channel_count = channel_count,
          .source_sample_count = resampler.source.get_column_count(component) * channel_count,
          .size = {bounds.width, bounds.height},
          .horizontal = resampler.horizontal,
          .vertical = resampler.vertical};
      if (resampler.source.format != format || area != bounds || !task.is_supported()) return false;
      kernel.tasks[component] = task;
      kernel.first_tile[component + 1] += task.get_tile_count();
    }
    launch_kernel(executor_, kernel, kernel.first_tile[kMaxPlanes]);
    return true;
  }

  Executor& executor_;
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::resample

CF_DEFINE_OPERATION(Resample, resample::ResampleOperation)
