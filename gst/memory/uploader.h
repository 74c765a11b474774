#pragma once

#include "memory/mapped_frame.h"
#include "ops/bitpack/bitpack.h"
#include "runtime/buffer.h"

namespace cudafilters {

// Makes mapped frames accessible to kernels.
class Uploader {
 public:
  explicit Uploader(Executor& executor) : executor_(executor) {}

  // Returns the view of `frame` if it is in device memory. Otherwise returns a copy of `region`, valid until
  // the next call. Unpacks formats with bit fields.
  FrameView ensure_on_device(const MappedFrame& frame, const AccessRegion& region);
  // Returns the device memory that ensure_on_device() would copy `frame` to.
  FrameView allocate_device_frame(const FrameView& frame) { return device_frame_.allocate_like(frame); }
  // Enqueues on `executor` a copy of `area` of `planes` to `destination`, which is in device memory.
  void upload_planes(Executor& executor, const MappedFrame& frame, const ImageView& destination,
                     IndexRange planes, const Rect& area);

 private:
  void upload_via_staging(Executor& executor, const FrameView& source, const ImageView& destination,
                          IndexRange planes, const Rect& area);

  Executor& executor_;
  FrameBuffer device_frame_{executor_};
  std::unique_ptr<BitPacker> bit_packer_ = create<BitPacker>(executor_);
  FrameBuffer unpacked_{executor_};
  FrameBuffer staging_{executor_, MemorySpace::kPinnedHost};
};

}  // namespace cudafilters
