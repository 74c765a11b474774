#include "short_tracks.h"

namespace transcode {
namespace {

// The size and type of mvhd and mdhd boxes, in versions 0 and 1.
constexpr std::string_view kBoxHeaders[] = {
    {"\0\0\0\x6cmvhd", 8}, {"\0\0\0\x78mvhd", 8}, {"\0\0\0\x20mdhd", 8}, {"\0\0\0\x2cmdhd", 8}};
constexpr size_t kMaxHeaderSize = 40;  // Up to the end of the duration field

class DurationPatcher {
 public:
  GstPadProbeReturn operator()(GstPadProbeInfo* probe) {
    GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(probe);
    // A box may start in the previous buffer.
    data_.erase(0, data_.size() - std::min(data_.size(), kMaxHeaderSize));
    const size_t start = data_.size();
    data_.resize(start + gst_buffer_get_size(buffer));
    gst_buffer_extract(buffer, 0, &data_[start], data_.size() - start);

    for (const std::string_view header : kBoxHeaders) {
      for (size_t box = data_.find(header); box != std::string::npos; box = data_.find(header, box + 1)) {
        // In both versions the duration ends in the 32 bits at `low_word`.
        const bool is_64_bit = header[3] == '\x78' || header[3] == '\x2c';
        const size_t low_word = box + (is_64_bit ? 36 : 24);
        if (low_word + 4 > data_.size()) break;
        const double timescale = read_big_endian(box + (is_64_bit ? 28 : 20), 4);
        const double duration = is_64_bit ? read_big_endian(low_word - 4, 8) : read_big_endian(low_word, 4);
        if (header.ends_with("mvhd")) movie_seconds_ = duration / timescale;
        const double min_duration = 0.21 * movie_seconds_ * timescale;
        if (duration >= min_duration || !(min_duration < G_MAXINT32) || low_word < start) continue;
        const guint32 patched = GUINT32_TO_BE(static_cast<guint32>(min_duration) + 1);
        probe->data = buffer = gst_buffer_make_writable(buffer);
        gst_buffer_fill(buffer, low_word - start, &patched, sizeof patched);
      }
    }
    return GST_PAD_PROBE_OK;
  }

 private:
  double read_big_endian(size_t offset, size_t byte_count) const {
    double value = 0;
    for (size_t i = 0; i < byte_count; ++i)
      value = 256 * value + static_cast<unsigned char>(data_[offset + i]);
    return value;
  }

  std::string data_;
  double movie_seconds_ = 0;
};

}  // namespace

void keep_short_tracks(GstElement* qtdemux) {
  add_probe(get_pad(qtdemux, "sink"), GST_PAD_PROBE_TYPE_BUFFER,
            [qtdemux, patch = DurationPatcher()](GstPadProbeInfo* probe) mutable {
              return qtdemux->numsrcpads > 0 ? GST_PAD_PROBE_REMOVE : patch(probe);
            });
}

}  // namespace transcode
