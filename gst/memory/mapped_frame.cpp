#include "memory/mapped_frame.h"

#include <format>
#include <string>

#include "core/error.h"
#include "meta/crop_meta.h"

namespace cudafilters {
namespace {

std::string format_frame_description(const ImageView& frame) {
  return std::format("{}x{} {}", frame.width, frame.height, frame.format.name);
}

[[noreturn]] void throw_buffer_too_small(GstBuffer* buffer, const ImageView& frame) {
  throw Error(std::format("A buffer of {} bytes is too short for a frame of {}", gst_buffer_get_size(buffer),
                          format_frame_description(frame)));
}

}  // namespace

MappedFrame::MappedFrame(GstBuffer* buffer, const StreamFormat& format, GstMapFlags access,
                         const Device& device)
    : view_(format.get_descriptor(buffer)) {
  const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer);
  if (meta != nullptr && (meta->format != GST_VIDEO_INFO_FORMAT(&format.info) ||
                          static_cast<int>(meta->width) < format.info.width ||
                          static_cast<int>(meta->height) < format.info.height)) {
    throw Error("A buffer's video meta does not match its caps, " + format_frame_description(view_));
  }
  const gsize min_size = meta != nullptr ? meta->offset[meta->n_planes - 1] + 1 : format.info.size;
  if (gst_buffer_get_size(buffer) < min_size) throw_buffer_too_small(buffer, view_);

  // CUDAMemory of another context maps as system memory.
  const CudaContext* cuda_context = device.get_cuda_context().get();
  const bool is_gpu_memory = cuda_context != nullptr && cuda_context->is_same_context_memory(buffer);
  const int flags =
      static_cast<int>(access) | GST_VIDEO_FRAME_MAP_FLAG_NO_REF | (is_gpu_memory ? kMapCudaFlag : 0);
  if (!gst_video_frame_map(&frame_, &format.info, buffer, static_cast<GstMapFlags>(flags))) {
    throw Error("Could not map a frame of " + format_frame_description(view_));
  }
  mapping_.reset(&frame_);

  const Rect frame_rect = get_frame_rect(buffer, format);
  bool is_pinned = cuda_context != nullptr && !is_gpu_memory;
  for (int i = 0; i < view_.format.get_plane_count(); ++i) {
    const Rect offset = view_.get_byte_rect(i, frame_rect);
    const Plane plane =
        Plane{static_cast<uint8_t*>(frame_.data[i]), frame_.info.stride[i]}.from(offset.x, offset.y);
    const Rect extent = view_.get_byte_rect(i, view_.get_bounds());
    const GstMapInfo& map = frame_.map[meta != nullptr ? i : 0];
    if (plane.stride < offset.x + extent.width) {
      throw Error(std::format("A stride of {} bytes is too short for a frame of {}", plane.stride,
                              format_frame_description(view_)));
    }
    // A custom GstVideoMeta map function may leave map.data and map.size unset.
    if (map.data != nullptr && plane.at(extent.width, extent.height - 1) > map.data + map.size)
      throw_buffer_too_small(buffer, view_);
    view_.plane[i] = plane;
    is_aligned_ =
        is_aligned_ && (reinterpret_cast<uintptr_t>(plane.data) | plane.stride) % kGpuAlignment == 0;
    is_pinned = is_pinned && cuda_context->is_pinned(plane.data);
  }
  if (is_gpu_memory) {
    cuda_context->wait_for_buffer_stream(buffer, device.get_executor());
    if (!is_aligned_) location_ = MemoryLocation::kUnaligned;
  } else if (cuda_context != nullptr) {
    location_ = is_pinned ? MemoryLocation::kPinned : MemoryLocation::kPageable;
  }
}

}  // namespace cudafilters
