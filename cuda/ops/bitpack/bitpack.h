// Converts between Packing::kBitFields and the 16-bit samples that the other operations access.
#pragma once

#include "runtime/executor.h"

namespace cudafilters {

class BitPacker {
 public:
  virtual ~BitPacker() = default;

  // The format of `unpacked` is get_unpacked_format(packed.format). Both calls access only `area`.
  virtual void unpack(const ImageView& packed, const ImageView& unpacked, const Rect& area) = 0;
  virtual void pack(const ImageView& unpacked, const ImageView& packed, const Rect& area) = 0;
};

}  // namespace cudafilters
