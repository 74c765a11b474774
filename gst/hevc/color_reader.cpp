#include "hevc/color_reader.h"

#include "caps/colorimetry.h"
#include "hevc/rbsp.h"

namespace cudafilters {
namespace {

constexpr guint kRpuNalType = 62, kAlternativeTransferSeiType = 147;
constexpr guint kUnspecified = 2, kIctcpMatrix = 14;  // ITU-T H.273

}  // namespace

void HevcColorReader::set_caps(const GstCaps* caps) {
  length_size_ = 0;
  const GValue* value = gst_structure_get_value(gst_caps_get_structure(caps, 0), "codec_data");
  GstMapInfo map;
  if (value == nullptr || !GST_VALUE_HOLDS_BUFFER(value) ||
      !gst_buffer_map(gst_value_get_buffer(value), &map, GST_MAP_READ))
    return;
  read_decoder_configuration({map.data, map.size});
  gst_buffer_unmap(gst_value_get_buffer(value), &map);
}

// ISO/IEC 14496-15: a header, then arrays of NAL units that each have a 16-bit length.
void HevcColorReader::read_decoder_configuration(std::span<const uint8_t> record) {
  constexpr guint kHeaderSize = 23, kArrayHeaderSize = 3;
  if (record.size() < kHeaderSize) return;
  length_size_ = (record[kHeaderSize - 2] & 3) + 1;
  FrameColor unused;
  for (guint offset = kHeaderSize; offset + kArrayHeaderSize <= record.size();) {
    const int unit_count = record[offset + 1] << 8 | record[offset + 2];
    offset += kArrayHeaderSize;
    for (int i = 0; i < unit_count; ++i) {
      GstH265NalUnit unit;
      if (gst_h265_parser_identify_nalu_hevc(parser_.get(), record.data(), offset, record.size(), 2, &unit) !=
          GST_H265_PARSER_OK)
        return;
      read_nal_unit(unit, unused);
      offset = unit.offset + unit.size;
    }
  }
}

FrameColor HevcColorReader::read_access_unit(std::span<const uint8_t> data) {
  FrameColor frame;
  GstH265NalUnit unit;
  for (guint offset = 0; offset < data.size(); offset = unit.offset + unit.size) {
    const GstH265ParserResult result =
        length_size_ == 0
            ? gst_h265_parser_identify_nalu(parser_.get(), data.data(), offset, data.size(), &unit)
            : gst_h265_parser_identify_nalu_hevc(parser_.get(), data.data(), offset, data.size(),
                                                 length_size_, &unit);
    // No start code follows the last unit.
    if (length_size_ == 0 && result == GST_H265_PARSER_NO_NAL_END) {
      unit.size = data.size() - unit.offset;
    } else if (result != GST_H265_PARSER_OK) {
      break;
    }
    read_nal_unit(unit, frame);
  }
  return frame;
}

void HevcColorReader::read_nal_unit(GstH265NalUnit& unit, FrameColor& frame) {
  if (unit.layer_id != 0 || unit.size <= unit.header_bytes) return;
  const std::span<const uint8_t> payload(unit.data + unit.offset + unit.header_bytes,
                                         unit.size - unit.header_bytes);
  if (unit.type == GST_H265_NAL_VPS) {
    GstH265VPS vps;
    gst_h265_parser_parse_vps(parser_.get(), &unit, &vps);
  } else if (unit.type == GST_H265_NAL_SPS) {
    GstH265SPS sps;
    if (gst_h265_parser_parse_sps(parser_.get(), &unit, &sps, TRUE) != GST_H265_PARSER_OK) return;
    const GstH265VUIParams& vui = sps.vui_params;
    const guint transfer = vui.colour_description_present_flag ? vui.transfer_characteristics : kUnspecified;
    if (transfer != transfer_) preferred_transfer_.reset();
    transfer_ = transfer;
    matrix_ = vui.matrix_coefficients;
    is_full_range_ = vui.video_full_range_flag != 0;
  } else if (unit.type == GST_H265_NAL_PREFIX_SEI) {
    read_sei(payload);
  } else if (unit.type == kRpuNalType) {
    has_rpus_ = true;
    try {
      frame.dolby_vision = std::make_shared<DolbyVision>(rpu_parser_.parse(payload));
    } catch (const Error& error) {
      frame.rpu_error = error.what();
    }
  }
}

// libgstcodecparsers skips the alternative transfer characteristics message.
void HevcColorReader::read_sei(std::span<const uint8_t> payload) {
  const std::vector<uint8_t> rbsp = extract_rbsp(payload);
  size_t offset = 0;
  const auto read_number = [&] {
    size_t sum = 0;
    while (offset < rbsp.size() && rbsp[offset] == 0xff) sum += rbsp[offset++];
    return offset < rbsp.size() ? sum + rbsp[offset++] : sum;
  };
  while (offset < rbsp.size()) {
    const size_t type = read_number();
    const size_t size = read_number();
    if (type == kAlternativeTransferSeiType && offset < rbsp.size()) preferred_transfer_ = rbsp[offset];
    offset += size;
  }
}

BaseLayer HevcColorReader::get_base_layer() const {
  // Until an RPU is readable, the SPS is the only evidence of the profile.
  if (rpu_parser_.is_profile_5().value_or(has_rpus_ && is_full_range_ && transfer_ == kUnspecified))
    return BaseLayer::kDolbyVision5;
  const bool is_hdr_signal =
      is_hdr(gst_video_transfer_function_from_iso(preferred_transfer_.value_or(transfer_)));
  return matrix_ == kIctcpMatrix && is_hdr_signal ? BaseLayer::kIctcp : BaseLayer::kYCbCr;
}

GstVideoColorimetry HevcColorReader::correct_colorimetry(GstVideoColorimetry stated) const {
  if (get_base_layer() == BaseLayer::kDolbyVision5) {
    return {GST_VIDEO_COLOR_RANGE_0_255, GST_VIDEO_COLOR_MATRIX_BT2020, GST_VIDEO_TRANSFER_SMPTE2084,
            GST_VIDEO_COLOR_PRIMARIES_BT2020};
  }
  const GstVideoTransferFunction preferred =
      gst_video_transfer_function_from_iso(preferred_transfer_.value_or(kUnspecified));
  if (is_hdr(preferred)) stated.transfer = preferred;
  // GstVideoInfo may discard a colorimetry that has no matrix.
  if (get_base_layer() == BaseLayer::kIctcp) stated.matrix = GST_VIDEO_COLOR_MATRIX_BT2020;
  return stated;
}

}  // namespace cudafilters
