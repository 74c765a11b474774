#include "support/picture.h"

#include <algorithm>
#include <numeric>

#include "reference/color.h"

namespace cudafilters::test {

Channel Channel::generate(int column_count, int row_count, const std::function<double(int, int)>& get_value) {
  Channel channel(column_count, row_count);
  for (int y = 0; y < row_count; ++y) {
    for (int x = 0; x < column_count; ++x) channel.at(x, y) = get_value(x, y);
  }
  return channel;
}

double Channel::get_mean() const {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}
double Channel::get_min() const { return *std::min_element(values.begin(), values.end()); }
double Channel::get_max() const { return *std::max_element(values.begin(), values.end()); }

Colorimetry get_sdr_colorimetry(std::string_view format) {
  if (get_pixel_format(format).model == ColorModel::kYuv) return {};
  return {.full_range = true, .transfer = TransferFunction::kSrgb};
}

Colorimetry get_hdr_colorimetry(std::string_view format, TransferFunction transfer) {
  return {get_sdr_colorimetry(format).full_range, 0.2627, 0.0593, transfer, kBt2020Primaries};
}

Picture::Picture(std::string_view format, int width, int height, const Colorimetry& color,
                 int padding_samples) {
  layout_.format = get_unpacked_format(get_pixel_format(format));
  layout_.width = width;
  layout_.height = height;
  layout_.color = color;
  const int padding_bytes = padding_samples * layout_.format.get_sample_bytes();
  size_t size = 0;
  for (int i = 0; i < layout_.format.get_plane_count(); ++i) {
    const Rect extent = layout_.get_byte_rect(i, layout_.get_bounds());
    layout_.plane[i].stride =
        padding_samples == 0 ? round_up(extent.width, 64) : extent.width + padding_bytes;
    offsets_[i] = (padding_samples == 0 ? round_up<size_t>(size, 64) : size) + padding_bytes;
    size = offsets_[i] + static_cast<size_t>(layout_.plane[i].stride) * (extent.height - 1) + extent.width;
  }
  bytes_.assign(size, kPadding);
}

FrameView Picture::make_view(uint8_t* data) const {
  FrameView view = layout_;
  for (int i = 0; i < format().get_plane_count(); ++i) view.plane[i].data = data + offsets_[i];
  return view;
}

void Picture::set_rounded_sample(int component, int x, int y, double value) {
  set_sample(component, x, y,
             static_cast<int>(std::lround(clamp<double>(value, 0, format().get_max_code()))));
}

Channel Picture::get_channel(int component) const {
  return Channel::generate(layout_.get_column_count(component), layout_.get_row_count(component),
                           [&](int x, int y) { return get_sample(component, x, y); });
}

ComponentSamples Picture::get_samples() const {
  ComponentSamples samples;
  for (int c = 0; c < format().components; ++c) samples.push_back(get_channel(c));
  return samples;
}

Picture& Picture::set_samples(const ComponentSamples& samples) {
  for (int c = 0; c < format().components; ++c) {
    for (int y = 0; y < samples[c].height; ++y) {
      for (int x = 0; x < samples[c].width; ++x) set_rounded_sample(c, x, y, samples[c].at(x, y));
    }
  }
  return *this;
}

Picture& Picture::fill_rgb(const std::function<Rgb(int, int)>& get_color,
                           const std::function<double(int, int)>& get_alpha) {
  return set_samples(reference::encode(layout_, get_color, get_alpha));
}

bool Picture::is_padding_intact() const {
  std::vector<uint8_t> masked_bytes = bytes_;
  const FrameView view = make_view(masked_bytes.data());
  for (int i = 0; i < format().get_plane_count(); ++i) {
    const Rect extent = view.get_byte_rect(i, view.get_bounds());
    for (int y = 0; y < extent.height; ++y) std::fill_n(view.plane[i].at(0, y), extent.width, kPadding);
  }
  return std::all_of(masked_bytes.begin(), masked_bytes.end(), [](uint8_t byte) { return byte == kPadding; });
}

Picture Picture::make_aligned_copy() const {
  Picture copy(format().name, width(), height(), color());
  copy.layout_.interlaced = layout_.interlaced;
  for (int i = 0; i < format().get_plane_count(); ++i) {
    const Rect extent = layout_.get_byte_rect(i, layout_.get_bounds());
    for (size_t y = 0; y < static_cast<size_t>(extent.height); ++y) {
      std::copy_n(&bytes_[offsets_[i] + y * layout_.plane[i].stride], extent.width,
                  &copy.bytes_[copy.offsets_[i] + y * copy.layout_.plane[i].stride]);
    }
  }
  return copy;
}

ErrorStats compute_error_stats(const Picture& picture, const ComponentSamples& expected) {
  const double max_code = picture.format().get_max_code();
  const double step = 1 << (picture.format().depth - 8);
  ErrorStats result;
  double sample_count = 0;
  for (int c = 0; c < static_cast<int>(expected.size()); ++c) {
    const Channel actual = picture.get_channel(c);
    for (size_t i = 0; i < actual.values.size(); ++i, ++sample_count) {
      const double expected_value = expected[c].values.at(i);
      const double error = std::isnan(expected_value)
                               ? INFINITY
                               : (actual.values[i] - clamp(expected_value, 0.0, max_code)) / step;
      result.max_error = max(result.max_error, std::abs(error));
      result.mean_error += std::abs(error);
      result.bias += error;
      result.fraction_over_one += std::abs(error) > 1 ? 1 : 0;
    }
  }
  return {result.max_error, result.mean_error / sample_count, result.bias / sample_count,
          result.fraction_over_one / sample_count};
}

bool samples_equal(const Picture& a, const Picture& b) {
  return compute_error_stats(a, b.get_samples()).max_error == 0;
}

}  // namespace cudafilters::test
