// Reads the payload of an HEVC NAL unit.
#pragma once

#include <gst/base/gstbitreader.h>

#include <span>
#include <vector>

#include "core/error.h"

namespace cudafilters {

// Removes the emulation prevention bytes and the trailing zero bytes.
inline std::vector<uint8_t> extract_rbsp(std::span<const uint8_t> payload) {
  std::vector<uint8_t> rbsp;
  int zero_count = 0;
  for (const uint8_t byte : payload) {
    if (zero_count < 2 || byte != 3) rbsp.push_back(byte);
    zero_count = byte == 0 ? zero_count + 1 : 0;
  }
  while (!rbsp.empty() && rbsp.back() == 0) rbsp.pop_back();
  return rbsp;
}

// CRC-32/MPEG-2, which is 0 for data that ends in its own checksum.
inline uint32_t compute_crc(std::span<const uint8_t> bytes) {
  uint32_t crc = UINT32_MAX;
  for (const uint32_t byte : bytes) {
    crc ^= byte << 24;
    for (int i = 0; i < 8; ++i) crc = (crc << 1) ^ ((crc >> 31) * 0x04c11db7);
  }
  return crc;
}

// Each method throws Error at the end of the data.
class RbspReader {
 public:
  explicit RbspReader(std::span<const uint8_t> rbsp) {
    gst_bit_reader_init(&reader_, rbsp.data(), static_cast<guint>(rbsp.size()));
  }

  guint get_remaining_bit_count() const { return gst_bit_reader_get_remaining(&reader_); }

  // `count` is at most 32.
  uint32_t read_bits(guint count) {
    guint32 value = 0;
    if (!gst_bit_reader_get_bits_uint32(&reader_, &value, count)) throw Error("it is truncated");
    return value;
  }

  bool read_flag() { return read_bits(1) != 0; }

  // Reads ue(v). Throws Error if it exceeds `max_value`.
  uint32_t read_unsigned_golomb(uint32_t max_value = UINT32_MAX) {
    guint zero_count = 0;
    while (zero_count < 32 && !read_flag()) ++zero_count;
    const uint64_t value = (uint64_t{1} << zero_count) - 1 + read_bits(zero_count);
    if (zero_count == 32 || value > max_value) throw Error("a field is out of range");
    return static_cast<uint32_t>(value);
  }

  // Reads se(v).
  int64_t read_signed_golomb() {
    const int64_t code = read_unsigned_golomb();
    return code % 2 == 1 ? (code + 1) / 2 : -code / 2;
  }

 private:
  GstBitReader reader_{};
};

}  // namespace cudafilters
