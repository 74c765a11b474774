// Frames in host memory, their components as doubles, and error statistics.
#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "core/frame.h"

namespace cudafilters::test {

using Rgb = std::array<double, 3>;

struct Channel {
  int width = 0, height = 0;
  std::vector<double> values;

  Channel() = default;
  Channel(int column_count, int row_count, double value = 0)
      : width(column_count),
        height(row_count),
        values(static_cast<size_t>(column_count) * row_count, value) {}
  static Channel generate(int column_count, int row_count, const std::function<double(int, int)>& get_value);

  double& at(int x, int y) { return values[static_cast<size_t>(y) * width + x]; }
  double at(int x, int y) const { return values[static_cast<size_t>(y) * width + x]; }
  double at_clamped(int x, int y) const { return at(clamp(x, 0, width - 1), clamp(y, 0, height - 1)); }
  double get_mean() const;
  double get_min() const;
  double get_max() const;
};

// Unrounded code values: one Channel per component, at that component's resolution.
using ComponentSamples = std::vector<Channel>;

// Returns limited-range BT.709 for a YCbCr format, and sRGB for any other.
Colorimetry get_sdr_colorimetry(std::string_view format);
Colorimetry get_hdr_colorimetry(std::string_view format, TransferFunction transfer = TransferFunction::kPq);

// A frame that owns its memory. Bit-field formats are stored unpacked, as the operations receive them.
class Picture {
 public:
  static constexpr uint8_t kPadding = 0xa5;

  // Inserts `padding_samples` samples before each plane and after each row, to misalign them. With 0, planes
  // and rows are aligned to 64 bytes.
  Picture(std::string_view format, int width, int height, int padding_samples = 0)
      : Picture(format, width, height, get_sdr_colorimetry(format), padding_samples) {}
  Picture(std::string_view format, int width, int height, const Colorimetry& color, int padding_samples = 0);

  const PixelFormat& format() const { return layout_.format; }
  const Colorimetry& color() const { return layout_.color; }
  int width() const { return layout_.width; }
  int height() const { return layout_.height; }
  const FrameView& get_layout() const { return layout_; }
  void set_interlaced() { layout_.interlaced = true; }

  std::vector<uint8_t>& bytes() { return bytes_; }
  const std::vector<uint8_t>& bytes() const { return bytes_; }
  // Returns a view with this layout of `data`, which must hold a copy of bytes().
  FrameView make_view(uint8_t* data) const;
  FrameView view() { return make_view(bytes_.data()); }

  int get_sample(int component, int x, int y) const {
    const uint8_t* sample = &bytes_[get_byte_offset(component, x, y)];
    if (format().depth == 8) return sample[0];
    return (format().big_endian ? sample[0] * 256 + sample[1] : sample[1] * 256 + sample[0]) >>
           format().shift;
  }
  void set_sample(int component, int x, int y, int code) {
    uint8_t* sample = &bytes_[get_byte_offset(component, x, y)];
    const int word = min(code, format().get_max_code()) << format().shift;
    sample[format().big_endian ? 1 : 0] = word % 256;
    if (format().depth > 8) sample[format().big_endian ? 0 : 1] = word / 256;
  }
  void set_rounded_sample(int component, int x, int y, double value);  // Clamps `value` to the code range
  Channel get_channel(int component) const;
  ComponentSamples get_samples() const;
  Picture& set_samples(const ComponentSamples& samples);
  // Encodes get_color(x, y), which is R'G'B', and get_alpha(x, y). Both are in [0, 1].
  Picture& fill_rgb(const std::function<Rgb(int, int)>& get_color,
                    const std::function<double(int, int)>& get_alpha = {});
  bool is_padding_intact() const;
  Picture make_aligned_copy() const;  // Has padding_samples = 0

 private:
  size_t get_byte_offset(int component, int x, int y) const {
    const ComponentFormat& layout = format().component[component];
    return offsets_[layout.plane] + static_cast<size_t>(y) * layout_.plane[layout.plane].stride +
           static_cast<size_t>(x) * layout.step + layout.offset;
  }

  FrameView layout_{};
  size_t offsets_[kMaxPlanes] = {};
  std::vector<uint8_t> bytes_;
};

struct ErrorStats {
  double max_error = 0, mean_error = 0, bias = 0;  // In 8-bit code values
  double fraction_over_one = 0;
};

// Compares `picture` with `expected`, after clamping `expected` to the format's code range.
ErrorStats compute_error_stats(const Picture& picture, const ComponentSamples& expected);
bool samples_equal(const Picture& a, const Picture& b);

}  // namespace cudafilters::test
