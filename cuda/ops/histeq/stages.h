// The operations that HistEq runs before, after or in place of equalisation. Each has its own source file.
#pragma once

#include "ops/histeq/histeq.h"

namespace cudafilters {

// Subtracts each column's fixed offset. `in` and `out` have the same grey format.
class StripeRemover {
 public:
  virtual ~StripeRemover() = default;
  virtual void process(const FrameView& in, const FrameView& out, float history_weight) = 0;
};

// Amplifies small, faint structures. `in` and `out` have the same grey format, and must not alias.
class DetailEnhancer {
 public:
  virtual ~DetailEnhancer() = default;
  virtual void process(const FrameView& in, const FrameView& out, float amount) = 0;
};

// HistEq::Method::kLowLight. `in` and `out` have the same format and range.
class LowLightEnhancer {
 public:
  virtual ~LowLightEnhancer() = default;
  virtual void process(const FrameView& in, const FrameView& out, const HistEq::Settings& settings,
                       float history_weight) = 0;
};

// Maps a grey frame through a palette to any format.
class PaletteMapper {
 public:
  virtual ~PaletteMapper() = default;
  virtual void process(const FrameView& in, const FrameView& out, HistEq::Palette palette) = 0;
};

}  // namespace cudafilters
