// Finds the colour information in an HEVC stream that GStreamer's parser and decoders omit.
#pragma once

#include <gst/codecparsers/gsth265parser.h>
#include <gst/video/video.h>

#include <memory>

#include "hevc/rpu_parser.h"
#include "meta/color_meta.h"

namespace cudafilters {

// No method throws Error, whatever the data.
class HevcColorReader {
 public:
  void set_caps(const GstCaps* caps);
  FrameColor read_access_unit(std::span<const uint8_t> data);

  // These describe the stream as of the last access unit.
  BaseLayer get_base_layer() const;
  GstVideoColorimetry correct_colorimetry(GstVideoColorimetry stated) const;

 private:
  void read_decoder_configuration(std::span<const uint8_t> record);
  void read_nal_unit(GstH265NalUnit& unit, FrameColor& frame);
  void read_sei(std::span<const uint8_t> payload);

  std::unique_ptr<GstH265Parser, decltype(&gst_h265_parser_free)> parser_{gst_h265_parser_new(),
                                                                          gst_h265_parser_free};
  RpuParser rpu_parser_;
  guint8 length_size_ = 0;  // Of each NAL unit's length prefix, or 0 for start codes
  // From the SPS. The code points are those of ITU-T H.273.
  guint transfer_ = 2, matrix_ = 2;
  bool is_full_range_ = false;
  std::optional<guint> preferred_transfer_;
  bool has_rpus_ = false;
};

}  // namespace cudafilters
