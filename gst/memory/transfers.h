// Copies frames between their buffers and the executor's memory.
#pragma once

#include <functional>

#include "memory/uploader.h"

namespace cudafilters {

class Transfers {
 public:
  // `strip` is null if the views hold the whole frame.
  using ProcessFunction = std::function<void(const FrameView& in, const FrameView& out, const Strip* strip)>;

  Transfers(GstElement* element, const Device& device) : element_(element), device_(device) {}

  // Enqueues the upload of `region`, calls `process` with views in device memory, then enqueues the download
  // and copies the remaining pixels. If `region` allows it, the three overlap in strips. `out` may be `in`.
  void process_on_device(const MappedFrame& in, const MappedFrame& out, const AccessRegion& region,
                         const ProcessFunction& process);

 private:
  int get_strip_count(const MappedFrame& in, const MappedFrame& out, const AccessRegion& region) const;
  void process_strips(const MappedFrame& in, const MappedFrame& out, int halo, int strip_count,
                      const ProcessFunction& process);
  void download(const FrameView& result, const MappedFrame& out, int plane_count, const Rect& area);
  void copy_unmodified_plane(const MappedFrame& in, const MappedFrame& out, int plane);

  GstElement* element_;
  const Device& device_;
  Executor& executor_ = device_.get_executor();
  Uploader uploader_{executor_};
  FrameBuffer result_{executor_};
  std::unique_ptr<BitPacker> bit_packer_ = create<BitPacker>(executor_);
  FrameBuffer unpacked_result_{executor_};
  FrameBuffer download_staging_{executor_, MemorySpace::kPinnedHost};
  std::unique_ptr<Executor> upload_executor_, download_executor_;  // Created for the first frame in strips
};

}  // namespace cudafilters
