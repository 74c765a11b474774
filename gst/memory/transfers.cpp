#include "memory/transfers.h"

#include "runtime/cpu_executor.h"

namespace cudafilters {
namespace {

const char* get_location_name(MemoryLocation location) {
  return location == MemoryLocation::kPinned     ? "pinned"
         : location == MemoryLocation::kPageable ? "pageable"
                                                 : "unaligned GPU";
}

}  // namespace

void Transfers::process_on_device(const MappedFrame& in, const MappedFrame& out, const AccessRegion& region,
                                  const ProcessFunction& process) {
  if (const int strip_count = get_strip_count(in, out, region); strip_count > 1) {
    GST_LOG_OBJECT(element_, "upload from %s memory and download to pinned memory: %d strips",
                   get_location_name(in.get_location()), strip_count);
    if (!download_executor_) {
      upload_executor_ = device_.get_cuda_context()->create_executor();
      download_executor_ = device_.get_cuda_context()->create_executor();
    }
    try {
      return process_strips(in, out, round_up(region.strip_halo, Strip::kRowAlignment), strip_count, process);
    } catch (...) {
      // The caller synchronizes executor_ alone before it unmaps the frames.
      upload_executor_->synchronize();
      download_executor_->synchronize();
      throw;
    }
  }
  const int plane_count = out.get_view().format.get_plane_count();
  const bool is_format_converted = in.get_view().format != out.get_view().format;
  const int written_plane_count = is_format_converted                ? plane_count
                                  : region.writes && !region.empty() ? region.plane_count
                                                                     : 0;
  const bool is_whole_frame = region.roi == in.get_view().get_bounds();
  const bool is_out_of_place = &in != &out;
  if (is_out_of_place && !is_whole_frame) {
    for (int plane = 0; plane < written_plane_count; ++plane) copy_unmodified_plane(in, out, plane);
  }
  if (!region.empty()) {
    if (!in.is_on_device())
      GST_LOG_OBJECT(element_, "upload from %s memory: %d planes", get_location_name(in.get_location()),
                     region.plane_count);
    const FrameView source = uploader_.ensure_on_device(in, region);
    FrameView result = out.get_view();
    if (!out.is_on_device() && region.writes) result = result_.allocate_like(result);
    if (result.format.packing == Packing::kBitFields && region.writes) {
      const FrameView unpacked = unpacked_result_.allocate_like(result.with_unpacked_format());
      process(source, unpacked, nullptr);
      bit_packer_->pack(unpacked, result, is_whole_frame ? result.get_bounds() : region.roi);
    } else {
      process(source, result, nullptr);
    }
    if (!out.is_on_device() && written_plane_count > 0) {
      GST_LOG_OBJECT(element_, "download to %s memory: %d planes", get_location_name(out.get_location()),
                     written_plane_count);
      download(result, out, written_plane_count, is_whole_frame ? result.get_bounds() : region.roi);
    }
  }
  for (int plane = written_plane_count; is_out_of_place && plane < plane_count; ++plane)
    copy_unmodified_plane(in, out, plane);
}

// Returns at most 1 if strips would not be faster. The bus is idle in one direction for one strip, and each
// strip adds a fixed delay, so the best count grows as the square root of the size.
int Transfers::get_strip_count(const MappedFrame& in, const MappedFrame& out,
                               const AccessRegion& region) const {
  // What the bus transfers in that delay, which is longer if each strip is staged.
  const double bytes_per_delay = in.get_location() == MemoryLocation::kPinned ? 250e3 : 400e3;
  const FrameView& frame = in.get_view();
  const bool is_input_usable = region.samples_frame
                                   ? in.get_location() == MemoryLocation::kPinned && in.is_aligned()
                                   : in.is_on_host();
  // Concurrent streams already use both directions.
  if (region.strip_halo < 0 || !is_input_usable || out.get_location() != MemoryLocation::kPinned ||
      frame.format.packing == Packing::kBitFields || out.get_view().format.packing == Packing::kBitFields ||
      executor_.get_concurrent_stream_count() > 1)
    return 1;
  const auto byte_count = static_cast<double>(min(frame.get_byte_count(), out.get_view().get_byte_count()));
  return min(static_cast<int>(std::sqrt(byte_count / bytes_per_delay)),
             frame.height / max(2 * region.strip_halo, 2 * Strip::kRowAlignment));
}

void Transfers::process_strips(const MappedFrame& in, const MappedFrame& out, int halo, int strip_count,
                               const ProcessFunction& process) {
  const FrameView& frame = in.get_view();
  const FrameView source = uploader_.allocate_device_frame(frame);
  // The operation also writes a strip's halo, so the strips of the result do not overlap.
  FrameView result = out.get_view();
  result.height += 2 * halo * (strip_count - 1);
  result = result_.allocate_like(result);
  upload_executor_->wait_for_executor(executor_);

  const auto get_first_row = [&](int index) {
    return min(round_up(frame.height * index / strip_count, Strip::kRowAlignment), frame.height);
  };
  int uploaded_row_count = 0;
  for (int index = 0; index < strip_count; ++index) {
    const IndexRange rows{get_first_row(index), get_first_row(index + 1) - get_first_row(index)};
    const int top = max(rows.first - halo, 0);
    const int bottom = min(rows.get_end() + halo, frame.height);
    uploader_.upload_planes(*upload_executor_, in, source, {0, frame.format.get_plane_count()},
                            {0, uploaded_row_count, frame.width, bottom - uploaded_row_count});
    uploaded_row_count = bottom;

    executor_.wait_for_executor(*upload_executor_);
    const Strip strip{.frame = frame, .is_first = index == 0};
    const int result_offset = 2 * halo * index;
    process(source.crop_rows({top, bottom - top}), result.crop_rows({top + result_offset, bottom - top}),
            &strip);

    download_executor_->wait_for_executor(executor_);
    copy_frame(*download_executor_, result.crop_rows({rows.first + result_offset, rows.count}),
               out.get_view().crop_rows(rows));
  }
  executor_.wait_for_executor(*download_executor_);
}

void Transfers::download(const FrameView& result, const MappedFrame& out, int plane_count, const Rect& area) {
  // Staging in pinned memory is several times faster than a 2D CUDA copy into pageable memory.
  const bool is_staged = out.get_location() == MemoryLocation::kPageable;
  const FrameView destination = is_staged ? download_staging_.allocate_like(result) : out.get_view();
  for (int plane = 0; plane < plane_count; ++plane) copy_plane(executor_, result, destination, plane, area);
  if (!is_staged) return;
  executor_.synchronize();
  CpuExecutor host_executor;
  for (int plane = 0; plane < plane_count; ++plane)
    copy_plane(host_executor, destination, out.get_view(), plane, area);
}

void Transfers::copy_unmodified_plane(const MappedFrame& in, const MappedFrame& out, int plane) {
  const Rect frame_rect = in.get_view().get_bounds();
  if (in.is_on_host() != out.is_on_host())
    GST_LOG_OBJECT(element_, "copy of unmodified plane %d between host and device", plane);
  if (!out.is_on_host())
    return uploader_.upload_planes(executor_, in, out.get_view(), {plane, 1}, frame_rect);
  CpuExecutor host_executor;
  copy_plane(in.is_on_host() ? host_executor : executor_, in.get_view(), out.get_view(), plane, frame_rect);
}

}  // namespace cudafilters
