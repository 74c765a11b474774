#include "memory/uploader.h"

#include <atomic>
#include <cstring>
#include <deque>
#include <thread>

#include "runtime/threads.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace cudafilters {
namespace {

// Copies with non-temporal stores: the GPU reads DRAM faster than a core's cache, and the core need not load
// the destination's cache lines.
void copy_non_temporal(const uint8_t* source, uint8_t* destination, int byte_count) {
  int copied_bytes = 0;
#ifdef __SSE2__
  for (; reinterpret_cast<uintptr_t>(destination) % 16 == 0 && copied_bytes + 16 <= byte_count;
       copied_bytes += 16) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(destination + copied_bytes),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + copied_bytes)));
  }
#endif
  std::memcpy(destination + copied_bytes, source + copied_bytes, byte_count - copied_bytes);
}

}  // namespace

FrameView Uploader::ensure_on_device(const MappedFrame& frame, const AccessRegion& region) {
  FrameView view = frame.get_view();
  if (!frame.is_on_device()) {
    view = allocate_device_frame(view);
    upload_planes(executor_, frame, view, {0, region.plane_count}, region.roi);
  }
  if (view.format.packing != Packing::kBitFields) return view;
  const FrameView unpacked = unpacked_.allocate_like(view.with_unpacked_format());
  bit_packer_->unpack(view, unpacked, region.roi);
  return unpacked;
}

void Uploader::upload_planes(Executor& executor, const MappedFrame& frame, const ImageView& destination,
                             IndexRange planes, const Rect& area) {
  if (frame.get_location() == MemoryLocation::kPageable)
    return upload_via_staging(executor, frame.get_view(), destination, planes, area);
  for (int i = 0; i < planes.count; ++i)
    copy_plane(executor, frame.get_view(), destination, planes.first + i, area);
}

// Worker threads copy chunks to pinned memory in order. The calling thread enqueues the upload of each run of
// staged chunks.
void Uploader::upload_via_staging(Executor& executor, const FrameView& source, const ImageView& destination,
                                  IndexRange planes, const Rect& area) {
  constexpr int kChunkBytes = 64 << 10, kMinUploadBytes = 512 << 10, kMaxThreadCount = 16;
  struct Chunk {
    int plane;
    Rect bytes;
    std::atomic<bool> is_staged = false;

    Chunk(int plane_index, const Rect& area) : plane(plane_index), bytes(area) {}

    Plane get_origin(const ImageView& frame) const { return frame.plane[plane].from(bytes.x, bytes.y); }
  };
  const FrameView staging = staging_.allocate_like(source);
  std::deque<Chunk> chunks;
  for (int plane = planes.first; plane < planes.first + planes.count; ++plane) {
    const Rect plane_rect = source.get_byte_rect(plane, area);
    const int row_count = ceil_div(kChunkBytes, plane_rect.width);
    for (int y = plane_rect.y; y < plane_rect.bottom(); y += row_count)
      chunks.emplace_back(plane, Rect{plane_rect.x, y, plane_rect.width, row_count}.intersect(plane_rect));
  }

  size_t uploaded_chunk_count = 0;
  const auto upload_staged_chunks = [&](int min_bytes) {
    while (uploaded_chunk_count < chunks.size()) {
      const Chunk& first = chunks[uploaded_chunk_count];
      size_t end = uploaded_chunk_count;
      int row_count = 0;
      for (; end < chunks.size() && chunks[end].plane == first.plane && chunks[end].is_staged; ++end)
        row_count += chunks[end].bytes.height;
      const bool is_end_of_plane = end == chunks.size() || chunks[end].plane != first.plane;
      if (row_count * first.bytes.width < min_bytes && !is_end_of_plane) return;
      executor.copy_2d_async(first.get_origin(staging), first.get_origin(destination), first.bytes.width,
                             row_count);
      uploaded_chunk_count = end;
    }
  };
  std::atomic<size_t> next_chunk_index = 0;
  parallel_for(min(ceil_div(static_cast<int>(chunks.size()), 3), kMaxThreadCount),
               [&, caller_id = std::this_thread::get_id()](int /*task*/) {
                 for (size_t i = next_chunk_index++; i < chunks.size(); i = next_chunk_index++) {
                   Chunk& chunk = chunks[i];
                   for (int y = 0; y < chunk.bytes.height; ++y)
                     copy_non_temporal(chunk.get_origin(source).at(0, y), chunk.get_origin(staging).at(0, y),
                                       chunk.bytes.width);
                   chunk.is_staged = true;  // Its full fence also orders the non-temporal stores
                   if (std::this_thread::get_id() == caller_id) upload_staged_chunks(kMinUploadBytes);
                 }
               });
  upload_staged_chunks(0);
}

}  // namespace cudafilters
