// The storage and propagation of segment carries, for the recursive filter at full resolution.
#pragma once

#include "ops/blur/iir/recursive_filter.h"

namespace cudafilters::CF_TARGET::blur {

// Returns task.strip with a halo of one segment, which suffices for a sigma below Decimation::kMinSigma.
CF_HOST_DEVICE Rect get_input_rect(const PlaneTask& task) {
  return task.strip.inflate(kSegmentLength).intersect({0, 0, task.width, task.height});
}

template <class T>
constexpr int kFloatsPerLine = sizeof(T) / kLinesPerItem / 4;

// The carries of one axis, as a structure of arrays: data[segment][field][line].
template <class Filter>
struct CarryArray {
  static constexpr int kFieldCount = kFloatsPerLine<typename Filter::Carry>;

  float* data;
  int line_count, segment_count;

  CF_HOST_DEVICE CarryArray(const PlaneTask& task, bool is_vertical)
      : data(is_vertical ? task.intermediate.data : task.auxiliary) {
    const Rect input_rect = get_input_rect(task);
    line_count =
        round_up(is_vertical ? input_rect.width : input_rect.height, kSegmentLength) * task.channel_count;
    segment_count = ceil_div(is_vertical ? input_rect.height : input_rect.width, kSegmentLength);
  }

  // The count is the same for both axes.
  static size_t get_float_count(const PlaneTask& task) {
    const CarryArray carries(task, true);
    return size_t{kFieldCount} * carries.line_count * carries.segment_count;
  }

  template <class T>
  CF_DEVICE T load(int line, int segment, int first_field = 0) const {
    LineVector fields[kFloatsPerLine<T>];
    CF_UNROLL
    for (LineVector& field : fields) field = LineVector::load(get_address(line, segment, first_field++));
    return load_value<T>(reinterpret_cast<const uint8_t*>(fields));
  }

  template <class T>
  CF_DEVICE void store(int line, int segment, const T& value, int first_field = 0) const {
    LineVector fields[kFloatsPerLine<T>];
    store_value(reinterpret_cast<uint8_t*>(fields), value);
    CF_UNROLL
    for (const LineVector& field : fields) field.store(get_address(line, segment, first_field++));
  }

 private:
  CF_DEVICE float* get_address(int line, int segment, int field) const {
    return data + static_cast<uint32_t>((segment * kFieldCount + field) * line_count + line);
  }
};

// Replaces each segment's zero-state carry with its initial states.
template <class Filter>
struct PropagateCarries {
  static constexpr int kTileHeight = kBackend == Backend::kCpu ? Filter::kStateCount : 1;

  bool is_vertical;
  Filter filters[2];  // By PlaneTask::filter_index

  CF_HOST_DEVICE Size get_extent(const PlaneTask& task) const {
    return {CarryArray<Filter>(task, is_vertical).line_count / kLinesPerItem, Filter::kStateCount};
  }

  CF_DEVICE void run(const PlaneTask& task, int line_group, int state_index) const {
    using State = Filter::State;
    const CarryArray<Filter> carries(task, is_vertical);
    const int line = line_group * kLinesPerItem;
    const int field = 1 + state_index * kFloatsPerLine<State>;
    filters[task.filter_index].template propagate_carries<kBackend == Backend::kCpu ? 1 : 24>(
        state_index, carries.segment_count,
        [&](int segment) {
          return typename Filter::SingleCarry{carries.template load<LineVector>(line, segment),
                                              carries.template load<State>(line, segment, field)};
        },
        [&](int segment, const State& state) { carries.store(line, segment, state, field); });
  }
};

}  // namespace cudafilters::CF_TARGET::blur
