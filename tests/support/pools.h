// Buffer pools, as an upstream element uses them.
#pragma once

#include <gst/check/gstharness.h>

#include <algorithm>

#include "core/error.h"
#include "support/media.h"

namespace cudafilters::test {

inline std::string to_cuda_memory_caps(const std::string& caps) {
  return "video/x-raw(memory:CUDAMemory)" + caps.substr(caps.find(','));
}

inline Owned<GstBufferPool> activate_pool(GstBufferPool* pool) {
  Owned<GstBufferPool> owned(pool);
  if (!owned || !gst_buffer_pool_set_active(pool, TRUE)) throw Error("Could not activate the buffer pool");
  return owned;
}

// Returns the active pool that the element proposes for the harness's source caps.
inline Owned<GstBufferPool> query_proposed_pool(GstHarness* harness) {
  const Owned<GstQuery> query(
      gst_query_new_allocation(Owned<GstCaps>(gst_pad_get_current_caps(harness->srcpad)).get(), TRUE));
  GstBufferPool* pool = nullptr;
  if (gst_pad_peer_query(harness->srcpad, query.get()))
    gst_query_parse_nth_allocation_pool(query.get(), 0, &pool, nullptr, nullptr, nullptr);
  return activate_pool(pool);
}

inline Owned<GstBufferPool> create_system_memory_pool(const Picture& picture) {
  GstBufferPool* pool = gst_video_buffer_pool_new();
  GstStructure* config = gst_buffer_pool_get_config(pool);
  const Owned<GstCaps> caps(gst_caps_from_string(make_caps_string(picture).c_str()));
  GstVideoInfo info;
  gst_video_info_from_caps(&info, caps.get());
  gst_buffer_pool_config_set_params(config, caps.get(), info.size, 0, 0);
  gst_buffer_pool_set_config(pool, config);
  return activate_pool(pool);
}

inline Owned<GstBuffer> acquire_buffer(GstBufferPool* pool) {
  GstBuffer* buffer = nullptr;
  if (gst_buffer_pool_acquire_buffer(pool, &buffer, nullptr) != GST_FLOW_OK)
    throw Error("Could not acquire a buffer from the pool");
  return Owned<GstBuffer>(buffer);
}

// Copies `picture` into `buffer` by rows, which is much faster than to_buffer().
inline Owned<GstBuffer> fill_buffer(Owned<GstBuffer> buffer, const Picture& picture) {
  GstVideoInfo info;
  gst_video_info_set_format(&info, gst_video_format_from_string(picture.format().name), picture.width(),
                            picture.height());
  GstVideoFrame frame;
  if (!gst_video_frame_map(&frame, &info, buffer.get(), GST_MAP_WRITE)) throw Error("Could not map a frame");
  FrameView source = picture.make_view(const_cast<uint8_t*>(picture.bytes().data()));
  source.format = get_pixel_format(source.format.name);
  std::vector<uint8_t> packed;
  if (source.format.packing == Packing::kBitFields) {
    packed.resize(info.size);
    gst_buffer_extract(to_buffer(picture).get(), 0, packed.data(), packed.size());
    source.plane[0] = {packed.data(), info.stride[0]};
  }
  for (int i = 0; i < source.format.get_plane_count(); ++i) {
    const Rect extent = source.get_byte_rect(i, source.get_bounds());
    const Plane destination{static_cast<uint8_t*>(frame.data[i]), frame.info.stride[i]};
    for (int y = 0; y < extent.height; ++y)
      std::copy_n(source.plane[i].at(0, y), extent.width, destination.at(0, y));
  }
  gst_video_frame_unmap(&frame);
  return buffer;
}

}  // namespace cudafilters::test
