// The libFuzzer target for the RPU parser and the HEVC color reader. tools/fuzz builds and runs it.
#include <cstdlib>

#include "hevc/color_reader.h"
#include "hevc/rbsp.h"

namespace cudafilters {
namespace {

// Wraps `body` as an RPU's payload, since a mutation would almost never have the right checksum.
std::vector<uint8_t> make_rpu_payload(std::span<const uint8_t> body) {
  std::vector<uint8_t> rbsp(body.begin(), body.end());
  for (const int shift : {24, 16, 8, 0}) rbsp.push_back(compute_crc(body) >> shift);
  rbsp.push_back(0x80);
  std::vector<uint8_t> payload{25};
  for (const uint8_t byte : rbsp) {
    if (payload.size() > 2 && payload.back() == 0 && payload[payload.size() - 2] == 0) payload.push_back(3);
    payload.push_back(byte);
  }
  return payload;
}

// Aborts unless `mapping` has the properties that keep the kernels within their tables.
void check_invariants(const DolbyVision& mapping) {
  for (const ReshapingCurve& curve : mapping.curves) {
    if (curve.piece_count < 1 || curve.piece_count > ReshapingCurve::kMaxPieceCount) std::abort();
    for (const ReshapingCurve::Piece& piece : curve.pieces) {
      float sum = piece.constant;
      for (int i = 0; i < 21; ++i) sum += piece.coefficients[i / 7][i % 7];
      if (!std::isfinite(sum)) std::abort();
    }
  }
}

}  // namespace
}  // namespace cudafilters

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cudafilters;
  if (size == 0) return 0;
  gst_init(nullptr, nullptr);
  const std::span input(data, size);
  // The second RPU may refer to the first.
  RpuParser parser;
  for (const auto body : {input, input.subspan(size / 2)}) {
    try {
      check_invariants(parser.parse(make_rpu_payload(body)));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): most inputs are invalid
    }
  }
  HevcColorReader reader;
  reader.read_access_unit(input);
  GstBuffer* record = gst_buffer_new_memdup(data, size);
  GstCaps* caps = gst_caps_new_simple("video/x-h265", "codec_data", GST_TYPE_BUFFER, record, nullptr);
  reader.set_caps(caps);
  reader.read_access_unit(input.subspan(size / 2));
  gst_caps_unref(caps);
  gst_buffer_unref(record);
  return 0;
}
